add_library(weir_streams INTERFACE)
add_library(weir::streams ALIAS weir_streams)
target_link_libraries(weir_streams INTERFACE weir::record)
