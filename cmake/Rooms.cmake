set(ONNXSCOPE_ROOMS "")
set(ONNXSCOPE_COMMON_HEADERS
    <algorithm> <array> <atomic> <cmath> <cstring> <filesystem> <functional> <map> <memory> <mutex> <numeric>
    <optional> <span> <string> <unordered_map> <unordered_set> <variant> <vector> <fmt/format.h>)

# Every .cpp below `folder`.
function(sources_in result folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

function(use_house_flags target)
  target_compile_options(${target} PRIVATE ${ONNXSCOPE_WARNINGS})
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
endfunction()

# add_room(NAME [PUBLIC libraries...] [PRIVATE libraries...]): src/onnxscope/NAME, on top of the rooms before it.
function(add_room name)
  cmake_parse_arguments(ROOM "" "" "PUBLIC;PRIVATE" ${ARGN})
  set(target onnxscope_${name})
  sources_in(sources ${PROJECT_SOURCE_DIR}/src/onnxscope/${name})
  if(NOT sources)
    return()
  endif()
  add_library(${target} STATIC ${sources})
  use_house_flags(${target})
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_link_libraries(${target} PUBLIC ${ONNXSCOPE_ROOMS} ${ROOM_PUBLIC} PRIVATE ${ROOM_PRIVATE})
  target_precompile_headers(${target} PRIVATE ${ONNXSCOPE_COMMON_HEADERS})
  set(ONNXSCOPE_ROOMS ${target} ${ONNXSCOPE_ROOMS} PARENT_SCOPE)
endfunction()

# Makes the text of `file` available to `target` as a string literal: #include "embedded/<file's name>.inc".
function(embed_text target file)
  get_filename_component(name ${file} NAME)
  file(READ ${file} text)
  set(literal "R\"embedded(${text})embedded\"")
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/embedded/${name}.inc CONTENT "@literal@" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/generated)
endfunction()
