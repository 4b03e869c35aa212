weir_test(rewriter weir::sim external::zstd)
