weir_module(ddl PUBLIC weir::dialect
            PRIVATE weir::reactions weir::routines weir::row_plans weir::row_writes weir::sql_streams
                    weir::tables weir::workflows external::duckdb)
