weir_test(txn weir::sim weir::txn)
