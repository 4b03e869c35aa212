weir_module(rows PUBLIC weir::dialect external::duckdb
            PRIVATE weir::json_schema weir::schema absl::hash absl::strings)
