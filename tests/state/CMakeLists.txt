weir_test(state weir::state absl::btree absl::flat_hash_map Boost::headers)
