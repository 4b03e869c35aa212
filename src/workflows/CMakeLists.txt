weir_module(workflows PUBLIC weir::reactions weir::tables
            PRIVATE weir::ingest weir::json_schema weir::routines weir::row_plans weir::schema weir::sql_streams
                    weir::typing absl::cleanup)
