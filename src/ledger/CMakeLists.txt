weir_module(ledger PUBLIC weir::journal)
