weir_module(server PUBLIC weir::base
            PRIVATE weir::http weir::kafka weir::pgwire weir::sql weir::streams absl::strings
                    nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
set_source_files_properties(status_routes.cpp
                            PROPERTIES COMPILE_DEFINITIONS WEIR_VERSION="${PROJECT_VERSION}")
