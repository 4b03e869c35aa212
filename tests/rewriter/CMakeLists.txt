weir_test(rewriter weir::sim)
