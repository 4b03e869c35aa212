weir_test(lake weir::lake weir::sim)
