weir_module(registry
  PUBLIC weir::schema weir::streams
  PRIVATE weir::avro weir::protobuf Boost::headers)
