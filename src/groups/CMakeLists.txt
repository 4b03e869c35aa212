weir_module(groups PUBLIC weir::kafka_wire weir::streams PRIVATE re2::re2)
