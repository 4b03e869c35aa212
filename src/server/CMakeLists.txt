weir_module(server PUBLIC weir::base
            PRIVATE weir::api weir::ddl weir::groups weir::http weir::iceberg weir::ingest weir::kafka weir::lake_builder
                    weir::pgwire weir::queues weir::s3 weir::sql
                    weir::streams weir::tables weir::txn weir::views weir::workflows absl::strings
                    nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
set_source_files_properties(status_routes.cpp
                            PROPERTIES COMPILE_DEFINITIONS WEIR_VERSION="${PROJECT_VERSION}")
