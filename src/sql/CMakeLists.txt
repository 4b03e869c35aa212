weir_module(sql PUBLIC weir::streams PRIVATE weir::sql_streams Boost::headers external::duckdb)
set_source_files_properties(functions.cpp PROPERTIES COMPILE_DEFINITIONS
                            WEIR_RELEASE="${PROJECT_VERSION}")
