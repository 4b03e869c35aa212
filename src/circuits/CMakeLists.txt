weir_module(circuits PUBLIC weir::rows weir::state external::duckdb
            PRIVATE weir::dialect absl::flat_hash_map Crc32c::crc32c)
