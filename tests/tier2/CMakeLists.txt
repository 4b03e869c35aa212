weir_test(tier2 weir::sim)
