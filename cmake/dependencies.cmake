# Every library comes from the environment that tools/env creates from environment.yml.
if(NOT DEFINED ENV{WEIR_PREFIX})
  message(FATAL_ERROR "Run CMake inside the toolchain: `make build`, or `tools/env cmake ...`.")
endif()
set(prefix $ENV{WEIR_PREFIX})
set(CMAKE_BUILD_RPATH ${prefix}/lib)
include_directories(SYSTEM ${prefix}/include)

find_package(Threads REQUIRED)
find_package(Python 3.12 REQUIRED COMPONENTS Interpreter)
foreach(package absl Boost CLI11 Crc32c fmt GTest nlohmann_json protobuf re2 simdjson Snappy spdlog
                tomlplusplus)
  find_package(${package} CONFIG REQUIRED)
endforeach()

# Libraries that ship no CMake package become `external::NAME`.
foreach(name aws-cpp-sdk-core aws-cpp-sdk-s3 aws-crt-cpp
             curl duckdb edit hdr_histogram iconv lz4 pq rdkafka rocksdb z zstd)
  find_library(${name}_library ${name} PATHS ${prefix}/lib NO_DEFAULT_PATH REQUIRED)
  add_library(external::${name} SHARED IMPORTED)
  set_target_properties(external::${name} PROPERTIES IMPORTED_LOCATION ${${name}_library})
endforeach()
target_include_directories(external::duckdb INTERFACE ${prefix}/duckdb/src/include)

# DuckDB's Parquet reader and writer are in its library, and their headers are elsewhere.
add_library(external::duckdb_parquet INTERFACE IMPORTED)
target_link_libraries(external::duckdb_parquet INTERFACE external::duckdb)
target_include_directories(external::duckdb_parquet INTERFACE
  ${prefix}/duckdb/extension/parquet/include ${prefix}/duckdb/third_party/parquet
  ${prefix}/duckdb/third_party/thrift)
