weir_module(lake PUBLIC weir::typing PRIVATE absl::strings external::duckdb nlohmann_json::nlohmann_json)
set(duckdb $ENV{WEIR_PREFIX}/duckdb)
target_include_directories(weir_lake SYSTEM PRIVATE ${duckdb}/extension/parquet/include
                           ${duckdb}/third_party/parquet ${duckdb}/third_party/thrift)
