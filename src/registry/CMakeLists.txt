weir_module(registry
  PUBLIC weir::schema weir::streams
  PRIVATE weir::avro weir::json_schema weir::protobuf Boost::headers)
