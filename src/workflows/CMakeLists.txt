weir_module(workflows PUBLIC weir::reactions weir::tables
            PRIVATE weir::json_schema weir::routines weir::row_plans weir::schema weir::sql_streams
                    weir::typing absl::flat_hash_map absl::inlined_vector absl::strings)
