weir_module(files PUBLIC weir::base
            PRIVATE weir::json_schema weir::schema absl::strings absl::flat_hash_map external::duckdb
                    external::iconv external::z nlohmann_json::nlohmann_json simdjson::simdjson)
target_include_directories(weir_files SYSTEM PUBLIC ${prefix}/duckdb/third_party/utf8proc/include)
