include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)

include(cmake/Headers.cmake)

function(install_header file header)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${file} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/onnxscope/${folder})
endfunction()

function(install_library)
  foreach(header IN LISTS ONNXSCOPE_HEADERS)
    install_header(src/onnxscope/${header} ${header})
  endforeach()
  foreach(move IN LISTS ONNXSCOPE_MOVED_HEADERS)
    string(REPLACE ":" ";" move ${move})
    list(POP_FRONT move former present)
    set(forwarder ${PROJECT_BINARY_DIR}/forwarding/onnxscope/${former})
    file(CONFIGURE OUTPUT ${forwarder} CONTENT "#include \"onnxscope/${present}\"\n")
    install_header(${forwarder} ${former})
  endforeach()
  install(TARGETS onnxscope ${ONNXSCOPE_ROOMS} EXPORT onnxscope INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  set(folder ${CMAKE_INSTALL_LIBDIR}/cmake/onnxscope)
  install(EXPORT onnxscope NAMESPACE onnxscope:: DESTINATION ${folder} FILE onnxscope-targets.cmake)
  write_basic_package_version_file(onnxscope-config-version.cmake COMPATIBILITY AnyNewerVersion)
  install(FILES cmake/onnxscope-config.cmake cmake/FindUtf8proc.cmake cmake/FindMinizip.cmake cmake/PlainLibrary.cmake
          ${PROJECT_BINARY_DIR}/onnxscope-config-version.cmake DESTINATION ${folder})
endfunction()

# Puts a shared library of the system's into the wheel. The module and the command each get a copy, because the way
# from an environment's bin/ to its packages differs from one environment to the next.
function(bundle_in_wheel library debian_package)
  get_target_property(type ${library} TYPE)
  if(NOT type STREQUAL "SHARED_LIBRARY")
    return()
  endif()
  foreach(folder onnxscope/lib ${SKBUILD_DATA_DIR}/lib/onnxscope)
    install(FILES $<TARGET_FILE:${library}> RENAME $<TARGET_SONAME_FILE_NAME:${library}> DESTINATION ${folder}
            COMPONENT python)
  endforeach()
  install(FILES /usr/share/doc/${debian_package}/copyright RENAME ${debian_package}.copyright
          DESTINATION onnxscope/lib COMPONENT python OPTIONAL)
endfunction()

if(SKBUILD)
  set_target_properties(_core PROPERTIES INSTALL_RPATH $ORIGIN/lib)
  # The second folder is where the libraries lie before the wheel is installed. If auditwheel did not find them there,
  # it would replace the command by a Python script.
  set_target_properties(onnxscope_cli PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/onnxscope;$ORIGIN/../data/lib/onnxscope")
  install(TARGETS _core LIBRARY DESTINATION onnxscope COMPONENT python)
  install(TARGETS onnxscope_cli DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
  bundle_in_wheel(fmt::fmt libfmt-dev)
  bundle_in_wheel(simdjson::simdjson libsimdjson-dev)
  bundle_in_wheel(hwy::hwy libhwy-dev)
  bundle_in_wheel(Utf8proc::Utf8proc libutf8proc-dev)
  bundle_in_wheel(Minizip::Minizip libminizip-dev)
else()
  set_target_properties(onnxscope_cli PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS onnxscope_cli COMPONENT command)
endif()

# A program that links the library must find the same libraries, so downloaded ones will not do.
if(fmt_FOUND AND simdjson_FOUND AND hwy_FOUND AND Utf8proc_FOUND)
  install_library()
else()
  message(STATUS "Only the command will be installed: the library needs the system's fmt, simdjson, Highway and utf8proc")
endif()
