cmake_minimum_required(VERSION 4.0)
project(Weir VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/dependencies.cmake)
include(cmake/modules.cmake)
enable_testing()

# Each folder of src/ is one library. What it may include is what it links.
file(GLOB module_lists CONFIGURE_DEPENDS src/*/CMakeLists.txt tests/*/CMakeLists.txt)
foreach(module_list IN LISTS module_lists)
  cmake_path(GET module_list PARENT_PATH module_directory)
  add_subdirectory(${module_directory})
endforeach()
