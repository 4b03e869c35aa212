weir_module(http PUBLIC weir::net PRIVATE absl::strings Boost::headers nlohmann_json::nlohmann_json)
