weir_module(registry
  PUBLIC weir::schema weir::streams
  PRIVATE weir::protobuf Boost::headers)
