add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers -pthread)
add_link_options(-pthread -Wl,--as-needed)
add_custom_target(unit_tests)

# weir_module(NAME [PUBLIC libraries...] [PRIVATE libraries...])
# Builds the current folder's sources as the library `weir::NAME`.
function(weir_module name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(weir_${name} STATIC ${sources})
  add_library(weir::${name} ALIAS weir_${name})
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR PARENT_PATH include_root)
  target_include_directories(weir_${name} PUBLIC ${include_root})
  target_link_libraries(weir_${name} ${ARGN})
endfunction()

# weir_test(NAME libraries...)
# Builds the current folder's sources as the GoogleTest program `NAME_test`.
function(weir_test name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_test ${sources})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE GTest::gtest_main GTest::gmock ${ARGN})
  # Test bodies are long and run once; optimising them only slows the build.
  target_compile_options(${name}_test PRIVATE -O0)
  add_dependencies(unit_tests ${name}_test)
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endfunction()
