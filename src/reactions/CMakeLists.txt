weir_module(reactions PUBLIC weir::routines PRIVATE weir::row_writes absl::flat_hash_map)
