weir_module(queues PUBLIC weir::groups weir::kafka_wire weir::streams)
