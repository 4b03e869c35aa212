weir_module(dialect PUBLIC weir::base
            PRIVATE weir::schema absl::strings Boost::headers external::duckdb re2::re2
                    simdjson::simdjson)
set_source_files_properties(functions.cpp PROPERTIES COMPILE_DEFINITIONS
                            WEIR_RELEASE="${PROJECT_VERSION}")
# The header of DuckDB's case folding includes one of its bundled libraries.
set_source_files_properties(recursion_guards.cpp PROPERTIES COMPILE_OPTIONS
                            "-isystem${prefix}/duckdb/third_party/utf8proc/include")
