weir_test(sql_streams weir::sql_streams)
