cmake_minimum_required(VERSION 3.24)
project(interface LANGUAGES CXX)

find_package(onnxscope REQUIRED)

file(GLOB programs *.cpp)
foreach(program IN LISTS programs)
  cmake_path(GET program STEM name)
  add_executable(${name} ${program})
  target_link_libraries(${name} PRIVATE onnxscope::onnxscope)
endforeach()
