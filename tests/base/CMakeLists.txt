weir_test(base weir::base)
