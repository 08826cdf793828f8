# Other programs' file formats. They are compiled for upb, Protobuf's small static runtime, since
# loading the C++ one would slow the start of `rung` and of rung-script.
set(plugin $<PATH:GET_PARENT_PATH,${RUNG_PROTOC}>/protoc-gen-upb)
foreach(format onnx tensorboard)
  set(stem ${generated_folder}/proto/formats/${format})
  list(APPEND tables ${stem}.upb_minitable.c)
  add_custom_command(
    OUTPUT ${stem}.upb.h ${stem}.upb_minitable.h ${stem}.upb_minitable.c
    COMMAND ${RUNG_PROTOC} --proto_path=${PROJECT_SOURCE_DIR}
            --plugin=${plugin} --upb_out=${generated_folder}
            --plugin=${plugin}_minitable --upb_minitable_out=${generated_folder}
            ${CMAKE_CURRENT_SOURCE_DIR}/${format}.proto
    DEPENDS ${format}.proto)
endforeach()

add_library(rung_formats STATIC ${CMAKE_CURRENT_SOURCE_DIR}/message_arena.h ${tables})
target_include_directories(rung_formats SYSTEM PUBLIC ${generated_folder})
target_link_libraries(rung_formats PUBLIC protobuf::libupb)
target_compile_options(rung_formats PRIVATE -w)
set_target_properties(rung_formats PROPERTIES UNITY_BUILD OFF)
add_dependencies(generated rung_formats)
