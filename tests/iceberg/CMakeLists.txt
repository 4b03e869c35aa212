weir_test(iceberg weir::iceberg)
