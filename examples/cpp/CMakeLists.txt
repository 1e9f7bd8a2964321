cmake_minimum_required(VERSION 3.24)
project(softclip LANGUAGES CXX)

find_package(onnxscope REQUIRED)

add_executable(softclip softclip.cpp)
target_link_libraries(softclip PRIVATE onnxscope::onnxscope)
