sources_in(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_executable(onnxscope_tests ${sources})
use_house_flags(onnxscope_tests)
# Test bodies are long and run once: optimising them would only lengthen the build.
target_compile_options(onnxscope_tests PRIVATE -O0)
target_link_libraries(onnxscope_tests PRIVATE onnxscope hwy::hwy GTest::gmock GTest::gtest_main)
compile_quickly(onnxscope_tests <gmock/gmock.h>)
set_target_properties(onnxscope_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_test(NAME onnxscope_tests COMMAND onnxscope_tests)

# The pool's tests alone, so that a build for ThreadSanitizer takes seconds.
if(ONNXSCOPE_SANITIZE STREQUAL "thread")
  add_executable(onnxscope_pool_tests parallel_test.cpp regions_test.cpp)
  target_link_libraries(onnxscope_pool_tests PRIVATE onnxscope_parallel GTest::gmock GTest::gtest_main)
  set_target_properties(onnxscope_pool_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()

# Never built: it tells clang-tidy how these programs are compiled. The tests build them against the installed library.
file(GLOB programs ${PROJECT_SOURCE_DIR}/examples/cpp/*.cpp ${PROJECT_SOURCE_DIR}/tests/cpp_interface/*.cpp)
add_library(onnxscope_programs OBJECT EXCLUDE_FROM_ALL ${programs})
target_link_libraries(onnxscope_programs PRIVATE onnxscope)
target_include_directories(onnxscope_programs PRIVATE ${PROJECT_BINARY_DIR}/forwarding)
