weir_module(row_writes PUBLIC weir::row_plans PRIVATE weir::sql_streams absl::cleanup absl::flat_hash_set absl::strings)
