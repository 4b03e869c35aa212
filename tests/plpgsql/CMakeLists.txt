weir_test(plpgsql weir::plpgsql)
