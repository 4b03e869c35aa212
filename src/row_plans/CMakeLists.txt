weir_module(row_plans PUBLIC weir::tables
            PRIVATE weir::registry weir::sql_streams weir::typing absl::cleanup absl::flat_hash_map
                    absl::function_ref absl::strings)
