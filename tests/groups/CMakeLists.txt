weir_test(groups weir::groups)
