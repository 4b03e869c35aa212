weir_module(avro PUBLIC weir::schema PRIVATE absl::strings)
