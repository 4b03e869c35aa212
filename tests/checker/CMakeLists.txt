add_library(weir_checker STATIC history.cpp)
target_include_directories(weir_checker PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(weir_checker PUBLIC fmt::fmt absl::flat_hash_map absl::flat_hash_set)

add_executable(check_history main.cpp)
target_link_libraries(check_history PRIVATE weir_checker)

add_subdirectory(self_test)
