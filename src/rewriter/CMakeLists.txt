weir_module(rewriter PUBLIC weir::catalog weir::shard)
