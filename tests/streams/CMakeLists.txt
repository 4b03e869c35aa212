weir_test(streams weir::sim)
