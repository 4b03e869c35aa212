weir_test(record weir::record external::lz4 external::z external::zstd Snappy::snappy)
