weir_module(typing
  PUBLIC weir::registry weir::schema weir::streams
  PRIVATE weir::json_schema absl::strings)
