weir_module(catalog
  PUBLIC weir::record absl::btree
  PRIVATE absl::flat_hash_set absl::strings absl::time)
