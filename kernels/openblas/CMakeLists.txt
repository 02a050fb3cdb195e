find_library(ULPGATE_OPENBLAS_LIBRARY openblas)
if(NOT ULPGATE_OPENBLAS_LIBRARY)
  message(WARNING "OpenBLAS was not found, so its back end is left out")
  return()
endif()
cmake_path(GET ULPGATE_OPENBLAS_LIBRARY PARENT_PATH openblas_folder)

# The library is loaded at run time, once the settings that it reads on loading are in place.
ulpgate_plugin(openblas lib/ulpgate library.cpp plugin.cpp)
target_include_directories(ulpgate_openblas PRIVATE ../../harness)  # for architecture/
target_link_libraries(ulpgate_openblas PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(ulpgate_openblas PROPERTIES
  BUILD_RPATH ${openblas_folder} INSTALL_RPATH ${openblas_folder})
