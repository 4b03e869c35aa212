weir_test(http weir::http)
