weir_module(catalog PUBLIC weir::record absl::btree absl::flat_hash_map)
