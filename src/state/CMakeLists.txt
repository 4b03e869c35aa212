weir_module(state PUBLIC weir::base
            PRIVATE absl::btree absl::flat_hash_map absl::flat_hash_set absl::function_ref Boost::headers
                    external::rocksdb)
# Abseil's own assertions compare a key with every other in a small table. Ours stay on.
target_compile_definitions(weir_state PRIVATE NDEBUG)
