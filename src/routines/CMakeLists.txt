weir_module(routines PUBLIC weir::row_plans PRIVATE weir::plpgsql weir::row_writes absl::flat_hash_map)
