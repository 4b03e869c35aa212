weir_module(lake PUBLIC weir::typing
            PRIVATE absl::strings external::duckdb_parquet nlohmann_json::nlohmann_json)
