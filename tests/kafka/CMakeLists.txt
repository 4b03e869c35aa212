weir_test(kafka weir::kafka weir::kafka_wire)
