set(generated_folder ${PROJECT_BINARY_DIR}/generated)
set(RUNG_PROTOC $<TARGET_FILE:protobuf::protoc> CACHE STRING "The host's protoc, to cross-compile")
set(RUNG_GRPC_PLUGIN $<TARGET_FILE:gRPC::grpc_cpp_plugin> CACHE STRING "And its grpc_cpp_plugin")
file(MAKE_DIRECTORY ${generated_folder})
foreach(service scheduler file_server)
  set(stem ${generated_folder}/proto/${service})
  list(APPEND generated_sources ${stem}.pb.cc ${stem}.grpc.pb.cc)
  add_custom_command(
    OUTPUT ${stem}.pb.cc ${stem}.grpc.pb.cc ${stem}.pb.h ${stem}.grpc.pb.h
    COMMAND ${RUNG_PROTOC} --proto_path=${PROJECT_SOURCE_DIR} --cpp_out=${generated_folder}
            --grpc_out=${generated_folder} --plugin=protoc-gen-grpc=${RUNG_GRPC_PLUGIN}
            ${CMAKE_CURRENT_SOURCE_DIR}/${service}.proto
    DEPENDS ${service}.proto scheduler.proto)  # The other imports it.
endforeach()
add_custom_target(rung_proto_sources DEPENDS ${generated_sources})
add_dependencies(generated rung_proto_sources)

rung_library(rung_proto PUBLIC rung_base protobuf::libprotobuf
  PRIVATE gRPC::grpc++ absl::log_globals OpenSSL::Crypto)
add_dependencies(rung_proto rung_proto_sources)
target_sources(rung_proto PRIVATE ${generated_sources})
target_include_directories(rung_proto SYSTEM PUBLIC ${generated_folder})
target_compile_definitions(rung_proto PUBLIC RUNG_VERSION="${PROJECT_VERSION}")
set_source_files_properties(${generated_sources} PROPERTIES COMPILE_OPTIONS -w)

add_subdirectory(formats)
rung_library(rung_trial_client SOURCES trial/*.cc PUBLIC rung_base)
