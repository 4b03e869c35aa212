weir_module(schema
  PUBLIC weir::record absl::flat_hash_map absl::flat_hash_set external::duckdb
  PRIVATE absl::strings simdjson::simdjson)
