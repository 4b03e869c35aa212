weir_module(lake_builder PUBLIC weir::lake PRIVATE weir::sql_streams absl::hash absl::strings external::duckdb)
