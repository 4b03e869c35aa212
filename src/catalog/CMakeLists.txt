weir_module(catalog PUBLIC weir::base absl::btree absl::flat_hash_map)
