weir_module(state PUBLIC weir::base
            PRIVATE absl::btree absl::flat_hash_map absl::flat_hash_set absl::function_ref Boost::headers
                    external::rocksdb)
