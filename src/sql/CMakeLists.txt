weir_module(sql PUBLIC weir::dialect weir::rows weir::streams
            PRIVATE weir::ingest weir::json_schema weir::sql_streams weir::typing absl::strings
                    Boost::headers external::duckdb simdjson::simdjson)
