weir_module(shard PUBLIC weir::journal weir::record weir::tier2 absl::btree absl::flat_hash_map absl::flat_hash_set absl::inlined_vector
            PRIVATE external::zstd)
