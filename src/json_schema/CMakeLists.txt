weir_module(json_schema PUBLIC weir::schema PRIVATE absl::strings re2::re2)
