weir_test(shard weir::shard weir::sim)
