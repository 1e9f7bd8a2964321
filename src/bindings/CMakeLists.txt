find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

sources_in(sources ${CMAKE_CURRENT_SOURCE_DIR})
nanobind_add_module(_core STABLE_ABI NB_STATIC NB_SUPPRESS_WARNINGS NB_DOMAIN onnxscope ${sources})
use_house_flags(_core)
target_link_libraries(_core PRIVATE onnxscope)
compile_quickly(_core <nanobind/nanobind.h>)
