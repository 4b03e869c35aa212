weir_module(views PUBLIC weir::tables weir::row_plans
            PRIVATE weir::circuits weir::json_schema weir::reactions weir::row_writes weir::sql_streams
                    weir::typing weir::view_plans weir::workflows absl::cleanup)
