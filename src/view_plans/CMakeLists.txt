weir_module(view_plans PUBLIC weir::circuits PRIVATE weir::dialect)
