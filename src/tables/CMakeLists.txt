weir_module(tables PUBLIC weir::commits weir::dialect weir::ingest weir::rows weir::state external::duckdb
            PRIVATE weir::registry weir::typing absl::cleanup absl::flat_hash_map absl::strings Crc32c::crc32c)
