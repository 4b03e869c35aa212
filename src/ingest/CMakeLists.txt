weir_module(ingest PUBLIC weir::streams weir::typing PRIVATE weir::json_schema weir::txn)
