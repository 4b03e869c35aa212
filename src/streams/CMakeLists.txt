weir_module(streams PUBLIC weir::record PRIVATE weir::catalog weir::rewriter weir::shard)
