add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers -pthread)
add_link_options(-pthread -Wl,--as-needed)
add_custom_target(unit_tests)

# Most of a file's compile time goes on its headers. So the presets take each folder as one unit,
# and a name must be unique in its folder.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
# So that clones share the caches.
set(CMAKE_UNITY_BUILD_RELOCATABLE ON)

# fmt's formatters for strings must be seen before any file of the unit has formatted one.
function(weir_prepare_unit target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_CODE_BEFORE_INCLUDE "#include <fmt/format.h>")
endfunction()

# weir_module(NAME [PUBLIC libraries...] [PRIVATE libraries...])
# Builds the current folder's sources as the library `weir::NAME`.
function(weir_module name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(weir_${name} STATIC ${sources})
  add_library(weir::${name} ALIAS weir_${name})
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR PARENT_PATH include_root)
  target_include_directories(weir_${name} PUBLIC ${include_root})
  target_link_libraries(weir_${name} ${ARGN})
  weir_prepare_unit(weir_${name})
endfunction()

# weir_test(NAME libraries...)
# Builds the current folder's sources as the GoogleTest program `NAME_test`.
function(weir_test name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_test ${sources})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE GTest::gtest_main GTest::gmock ${ARGN})
  # Test bodies are long and run once; optimising them only slows the build.
  target_compile_options(${name}_test PRIVATE -O0 -Wno-subobject-linkage)
  set_target_properties(${name}_test PROPERTIES UNITY_BUILD ON)
  weir_prepare_unit(${name}_test)
  add_dependencies(unit_tests ${name}_test)
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endfunction()
