weir_module(sql_streams PUBLIC weir::streams PRIVATE weir::schema absl::strings external::duckdb)
