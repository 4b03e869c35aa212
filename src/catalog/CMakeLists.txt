weir_module(catalog
  PUBLIC weir::record absl::btree absl::flat_hash_map
  PRIVATE absl::flat_hash_set absl::strings absl::time)
