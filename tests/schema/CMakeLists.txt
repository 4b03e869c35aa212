weir_test(schema weir::schema external::duckdb nlohmann_json::nlohmann_json)
