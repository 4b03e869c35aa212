weir_test(rows weir::rows)
