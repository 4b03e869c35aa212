weir_module(record PUBLIC weir::base PRIVATE external::lz4 external::z external::zstd Snappy::snappy)
