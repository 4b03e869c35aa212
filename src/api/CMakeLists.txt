weir_module(api
  PUBLIC weir::http
  PRIVATE weir::registry absl::strings nlohmann_json::nlohmann_json simdjson::simdjson)
