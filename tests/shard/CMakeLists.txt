weir_test(shard weir::shard)
