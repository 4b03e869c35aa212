weir_module(kafka_wire PUBLIC weir::base)

# The codecs are generated while configuring, so that linters find them without a build.
set(generator ${PROJECT_SOURCE_DIR}/tools/kafka_codecs.py)
set(table ${CMAKE_CURRENT_SOURCE_DIR}/messages.txt)
set(generated ${PROJECT_BINARY_DIR}/generated)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${generator} ${table})
execute_process(COMMAND ${Python_EXECUTABLE} ${generator} ${table} ${generated}/kafka_wire
                COMMAND_ERROR_IS_FATAL ANY)
target_sources(weir_kafka_wire PRIVATE ${generated}/kafka_wire/codecs.cpp)
target_include_directories(weir_kafka_wire PUBLIC ${generated})
