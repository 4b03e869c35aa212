weir_module(server PUBLIC weir::base
            PRIVATE weir::http weir::streams absl::strings
                    nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
set_source_files_properties(status_routes.cpp
                            PROPERTIES COMPILE_DEFINITIONS WEIR_VERSION="${PROJECT_VERSION}")

# A protocol is served as soon as its library is in the tree.
foreach(protocol kafka pgwire)
  if(EXISTS ${PROJECT_SOURCE_DIR}/src/${protocol}/CMakeLists.txt)
    string(TOUPPER ${protocol} name)
    target_link_libraries(weir_server PRIVATE weir::${protocol})
    set_property(SOURCE serve.cpp APPEND PROPERTY COMPILE_DEFINITIONS WITH_${name})
  endif()
endforeach()
set_property(SOURCE serve.cpp APPEND PROPERTY COMPILE_OPTIONS -Wno-unused-variable)
