weir_module(schema
  PUBLIC weir::record absl::flat_hash_map
  PRIVATE absl::flat_hash_set absl::strings external::duckdb simdjson::simdjson)
