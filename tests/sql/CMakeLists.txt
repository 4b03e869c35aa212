weir_test(sql weir::ingest weir::sql weir::txn)
