weir_test(queues weir::queues weir::sim)
