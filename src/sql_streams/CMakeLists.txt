weir_module(sql_streams PUBLIC weir::streams PRIVATE weir::dialect weir::ingest weir::lake weir::registry weir::schema
            weir::tables weir::typing absl::flat_hash_map absl::strings external::duckdb)
# One file drives DuckDB's Parquet reader, whose headers are not among the usual ones.
foreach(folder extension/parquet/include third_party/fastpforlib third_party/parquet
               third_party/thrift)
  set_property(SOURCE group_reader.cpp APPEND PROPERTY COMPILE_OPTIONS
               -isystem$ENV{WEIR_PREFIX}/duckdb/${folder})
endforeach()
