weir_module(sql_streams PUBLIC weir::streams PRIVATE weir::ingest weir::registry weir::schema weir::typing
            absl::flat_hash_map absl::strings external::duckdb)
