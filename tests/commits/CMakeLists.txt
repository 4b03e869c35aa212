weir_test(commits weir::commits weir::sim)
