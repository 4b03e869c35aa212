file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(weir ${sources})
target_link_libraries(weir PRIVATE weir::api weir::backup weir::commits weir::files weir::kafka_wire weir::load weir::server weir::sql absl::flat_hash_set absl::strings absl::time
                      CLI11::CLI11 external::curl external::duckdb external::edit external::pq external::rdkafka
                      nlohmann_json::nlohmann_json simdjson::simdjson)
weir_prepare_unit(weir)
