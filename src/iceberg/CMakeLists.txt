weir_module(iceberg PUBLIC weir::http weir::streams
            PRIVATE weir::avro weir::lake weir::lake_builder weir::sql weir::sql_streams weir::tier2
                    absl::flat_hash_map absl::strings external::duckdb_parquet)
target_include_directories(weir_iceberg SYSTEM PRIVATE $ENV{WEIR_PREFIX}/duckdb/third_party/fastpforlib)
