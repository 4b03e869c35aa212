weir_module(protobuf
  PUBLIC weir::schema
  PRIVATE absl::log_globals absl::strings absl::status absl::time protobuf::libprotobuf nlohmann_json::nlohmann_json)
