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

# Most of a small file's time goes into headers and their templates. A precompiled header saves the first, and a batch
# both. Batches stay within a folder, and a Highway source, which includes itself once per target, stands alone.
function(compile_quickly target)
  if(NOT ONNXSCOPE_UNITY)
    target_precompile_headers(${target} PRIVATE ${ARGN} ${ONNXSCOPE_COMMON_HEADERS})
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    file(STRINGS ${source} is_highway REGEX "HWY_TARGET_INCLUDE")
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    list(LENGTH sources_of_${folder} position)
    list(APPEND sources_of_${folder} ${source})
    math(EXPR batch "${position} / 16")
    if(NOT is_highway)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${batch})
    endif()
  endforeach()
endfunction()

# add_room(NAME [PUBLIC libraries...] [PRIVATE libraries...]): src/onnxscope/NAME, on top of the rooms before it.
function(add_room name)
  cmake_parse_arguments(ROOM "" "" "PUBLIC;PRIVATE" ${ARGN})
  set(target onnxscope_${name})
  sources_in(sources ${PROJECT_SOURCE_DIR}/src/onnxscope/${name})
  add_library(${target} STATIC ${sources})
  use_house_flags(${target})
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_link_libraries(${target} PUBLIC ${ONNXSCOPE_ROOMS} ${ROOM_PUBLIC} PRIVATE ${ROOM_PRIVATE})
  compile_quickly(${target})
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
