# The ordinary build compiles the harnesses, so that they are linted and keep up with the code.
# `make fuzz` has Clang compile them again, with the sources that each one exercises. All else that
# they link comes from the ordinary build, uninstrumented.
# Every harness defines the same two functions.
set(CMAKE_UNITY_BUILD OFF)
set(generated ${PROJECT_BINARY_DIR}/generated)
set(includes_of_all ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests ${generated})
set(headers_of_all $<COMPILE_ONLY:external::duckdb> $<COMPILE_ONLY:fmt::fmt>
                   $<COMPILE_ONLY:protobuf::libprotobuf> $<COMPILE_ONLY:simdjson::simdjson>)

file(GLOB headers ${generated}/kafka_wire/*.hpp)
foreach(header IN LISTS headers)
  file(READ ${header} text)
  if(text MATCHES "struct ([A-Za-z]+Request) {")
    list(APPEND requests ${CMAKE_MATCH_1})
    string(APPEND includes "#include \"${header}\"\n")
  endif()
endforeach()
list(JOIN requests ", " requests)
file(CONFIGURE OUTPUT ${generated}/fuzz/kafka_requests.hpp CONTENT
     "${includes}#include <tuple>\nnamespace weir::kafka_wire { using Requests = std::tuple<${requests}>; }\n")

file(GLOB harnesses CONFIGURE_DEPENDS *.cpp)
add_library(fuzz_harnesses OBJECT ${harnesses})
target_include_directories(fuzz_harnesses PRIVATE ${includes_of_all})
target_link_libraries(fuzz_harnesses PRIVATE ${headers_of_all})
target_compile_options(fuzz_harnesses PRIVATE -O0)

function(use_clang target)
  set(launcher ${CMAKE_CURRENT_SOURCE_DIR}/with_clang)
  set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF
                        CXX_COMPILER_LAUNCHER ${launcher} CXX_LINKER_LAUNCHER ${launcher})
  target_include_directories(${target} PRIVATE ${includes_of_all})
  target_link_libraries(${target} PRIVATE ${headers_of_all})
endfunction()

# instrument(NAME patterns...): the objects `fuzzed_NAME`, of sources under src/ taken as one unit.
function(instrument name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/src/ OUTPUT_VARIABLE patterns)
  list(TRANSFORM patterns APPEND .cpp)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  add_library(fuzzed_${name} OBJECT ${sources})
  set_target_properties(fuzzed_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  weir_prepare_unit(fuzzed_${name})
  use_clang(fuzzed_${name})
endfunction()

instrument(avro avro/*)
instrument(copy sql/copy_rows sql/copy_splitter sql/text_input)
instrument(json_schema json_schema/*)
instrument(kafka_wire kafka_wire/*)
target_sources(fuzzed_kafka_wire PRIVATE ${generated}/kafka_wire/codecs.cpp)
instrument(parameters pgwire/types)
instrument(pgwire pgwire/channel pgwire/conversation pgwire/copy pgwire/portal pgwire/startup)
instrument(protobuf protobuf/*)
instrument(record record/*)
instrument(schema schema/decimal schema/iso8601 schema/json_number schema/json_text schema/sink)
instrument(statements sql/command sql/copy_statement sql/cursor_statement sql/insert_statement
           sql/lexer sql/stream_grammar sql/stream_statement)
foreach(shared driver payloads)
  add_library(fuzzed_${shared} OBJECT ${shared}.cpp)
  use_clang(fuzzed_${shared})
endforeach()

# fuzzer(NAME OBJECTS names... LIBRARIES libraries...): the program `NAME_fuzzer`.
function(fuzzer name)
  add_executable(${name}_fuzzer ${name}.cpp)
  cmake_parse_arguments(its "" "" "OBJECTS;LIBRARIES" ${ARGN})
  list(TRANSFORM its_OBJECTS PREPEND fuzzed_)
  target_link_libraries(${name}_fuzzer PRIVATE fuzzed_driver ${its_OBJECTS} ${its_LIBRARIES})
  use_clang(${name}_fuzzer)
endfunction()

fuzzer(avro OBJECTS avro payloads schema LIBRARIES weir::avro)
fuzzer(json OBJECTS json_schema payloads schema LIBRARIES weir::json_schema)
fuzzer(kafka OBJECTS kafka_wire record LIBRARIES weir::record)
fuzzer(postgres OBJECTS copy parameters pgwire statements
       LIBRARIES weir::ingest weir::pgwire weir::txn)
fuzzer(postgres_values OBJECTS copy parameters LIBRARIES weir::pgwire)
fuzzer(protobuf OBJECTS protobuf payloads schema LIBRARIES weir::protobuf)
fuzzer(statements OBJECTS statements LIBRARIES weir::sql)
