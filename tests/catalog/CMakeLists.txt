weir_test(catalog weir::catalog)
