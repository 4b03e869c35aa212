weir_test(ledger weir::ledger weir::sim)
