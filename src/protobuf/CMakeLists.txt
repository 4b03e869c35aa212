weir_module(protobuf
  PUBLIC weir::schema
  PRIVATE absl::strings absl::status absl::time protobuf::libprotobuf nlohmann_json::nlohmann_json)
