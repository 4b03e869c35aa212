weir_module(catalog
  PUBLIC weir::record absl::btree absl::flat_hash_map
  PRIVATE absl::strings absl::time)
