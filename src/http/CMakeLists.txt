weir_module(http PUBLIC weir::net PRIVATE nlohmann_json::nlohmann_json)
