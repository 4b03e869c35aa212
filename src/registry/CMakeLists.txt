weir_module(registry
  PUBLIC weir::schema weir::streams
  PRIVATE Boost::headers)
