weir_module(txn PUBLIC weir::groups weir::kafka_wire weir::streams)
