weir_module(api
  PUBLIC weir::http
  PRIVATE weir::backup weir::ingest weir::json_schema weir::pgwire weir::registry weir::sql
          weir::workflows absl::strings absl::time nlohmann_json::nlohmann_json simdjson::simdjson)
