weir_test(kafka_wire weir::kafka_wire)
