weir_test(sql weir::sql)
