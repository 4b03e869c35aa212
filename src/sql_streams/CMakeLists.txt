add_library(weir_sql_streams INTERFACE)
add_library(weir::sql_streams ALIAS weir_sql_streams)
target_link_libraries(weir_sql_streams INTERFACE weir::streams)
