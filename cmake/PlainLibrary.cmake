include(FindPackageHandleStandardArgs)

# For a Find module: makes PACKAGE::PACKAGE of a shared library that Debian 12 ships without a file for CMake.
macro(find_plain_library package header name)
  find_path(${package}_INCLUDE_DIR ${header})
  find_library(${package}_LIBRARY ${name})
  find_package_handle_standard_args(${package} REQUIRED_VARS ${package}_LIBRARY ${package}_INCLUDE_DIR)
  if(${package}_FOUND AND NOT TARGET ${package}::${package})
    file(REAL_PATH ${${package}_LIBRARY} ${package}_FILE)
    string(REGEX MATCH "lib${name}[.]so[.][0-9]+" ${package}_SONAME ${${package}_FILE})
    add_library(${package}::${package} SHARED IMPORTED)
    set_target_properties(${package}::${package} PROPERTIES IMPORTED_LOCATION ${${package}_FILE}
                          IMPORTED_SONAME "${${package}_SONAME}" INTERFACE_INCLUDE_DIRECTORIES ${${package}_INCLUDE_DIR})
  endif()
endmacro()
