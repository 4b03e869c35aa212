weir_module(sql PUBLIC weir::dialect weir::rows weir::streams absl::function_ref
            PRIVATE weir::ddl weir::ingest weir::json_schema weir::reactions weir::row_writes
                    weir::sql_streams weir::tables weir::typing weir::views weir::workflows absl::flat_hash_set
                    absl::strings Boost::headers external::duckdb simdjson::simdjson)
