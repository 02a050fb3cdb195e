# Also a project of its own, so that scripts/onednn-plugin can build it against another version.
cmake_minimum_required(VERSION 3.22)
if(NOT COMMAND ulpgate_plugin)
  project(ulpgate_onednn LANGUAGES CXX)
  include(../../cmake/settings.cmake)
endif()

# Debian's CMake package for oneDNN insists on OpenCL, which the CPU engine does not need.
find_path(ULPGATE_ONEDNN_INCLUDE_DIR oneapi/dnnl/dnnl.hpp)
find_library(ULPGATE_ONEDNN_LIBRARY dnnl)
if(NOT ULPGATE_ONEDNN_INCLUDE_DIR OR NOT ULPGATE_ONEDNN_LIBRARY)
  message(WARNING "oneDNN was not found, so its back end is left out")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
ulpgate_plugin(onednn lib/ulpgate ${sources})
target_include_directories(ulpgate_onednn PRIVATE ../../harness)  # for architecture/
target_include_directories(ulpgate_onednn SYSTEM PRIVATE ${ULPGATE_ONEDNN_INCLUDE_DIR})
target_link_libraries(ulpgate_onednn PRIVATE ${ULPGATE_ONEDNN_LIBRARY} ${CMAKE_DL_LIBS})
# Nothing here is hot, and oneDNN's header is slow to optimise.
target_compile_options(ulpgate_onednn PRIVATE -O1)
