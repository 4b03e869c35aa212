weir_module(kafka
  PUBLIC weir::net weir::streams
  PRIVATE weir::groups weir::kafka_wire weir::queues weir::txn
          absl::flat_hash_map absl::flat_hash_set absl::strings Boost::headers re2::re2)
