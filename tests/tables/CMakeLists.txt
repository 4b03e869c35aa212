weir_test(tables weir::tables absl::btree absl::flat_hash_map absl::strings Boost::headers)
