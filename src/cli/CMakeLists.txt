file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(weir ${sources})
target_link_libraries(weir PRIVATE weir::kafka_wire weir::load weir::server absl::strings absl::time
                      CLI11::CLI11 external::curl external::edit external::pq external::rdkafka
                      nlohmann_json::nlohmann_json simdjson::simdjson)
