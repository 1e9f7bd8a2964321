# Debian 12's utf8proc has no file for CMake.
include(FindPackageHandleStandardArgs)

find_path(Utf8proc_INCLUDE_DIR utf8proc.h)
find_library(Utf8proc_LIBRARY utf8proc)
find_package_handle_standard_args(Utf8proc REQUIRED_VARS Utf8proc_LIBRARY Utf8proc_INCLUDE_DIR)

if(Utf8proc_FOUND AND NOT TARGET Utf8proc::Utf8proc)
  file(REAL_PATH ${Utf8proc_LIBRARY} utf8proc_file)
  string(REGEX MATCH "libutf8proc\\.so\\.[0-9]+" utf8proc_soname ${utf8proc_file})
  add_library(Utf8proc::Utf8proc SHARED IMPORTED)
  set_target_properties(Utf8proc::Utf8proc PROPERTIES IMPORTED_LOCATION ${utf8proc_file}
                        IMPORTED_SONAME "${utf8proc_soname}" INTERFACE_INCLUDE_DIRECTORIES ${Utf8proc_INCLUDE_DIR})
endif()
