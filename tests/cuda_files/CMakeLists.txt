# Plugins of ordinary CUDA files, built as a user's are.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/plugins)
file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cu)
ulpgate_add_plugin(styles CUDA_HOST EXCLUDE_FROM_ALL plugin.cpp ${kernels})
file(GLOB checks CONFIGURE_DEPENDS checks/*.cu)
ulpgate_add_plugin(checks CUDA_HOST EXCLUDE_FROM_ALL ${checks} checks/headers.cpp)
add_dependencies(tests styles checks)

# The same kernels without the lines that end in `// barrier`, or in `// bounds`. Each set is one
# file, which compiles sooner than five.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernels})
foreach(mark barrier bounds)
  set(mutant "#include \"plugin.cpp\"\n")
  foreach(kernel IN LISTS kernels)
    file(READ ${kernel} text)
    string(REGEX REPLACE "[^\n]*// ${mark}\n" "\n" text "${text}")
    string(APPEND mutant "#line 1 \"${kernel}\"\n${text}")
  endforeach()
  file(CONFIGURE OUTPUT without_${mark}.cu CONTENT "@mutant@" @ONLY)
  ulpgate_add_plugin(without_${mark} CUDA_HOST EXCLUDE_FROM_ALL
    ${CMAKE_CURRENT_BINARY_DIR}/without_${mark}.cu)
  target_include_directories(without_${mark} PRIVATE . kernels)
  add_dependencies(tests without_${mark})
endforeach()

# That nvcc takes the same files shows that they are CUDA. One architecture is enough for that.
if(TARGET ulpgate_cuda)
  ulpgate_add_plugin(styles_nvcc CUDA EXCLUDE_FROM_ALL plugin.cpp ${kernels})
  ulpgate_add_plugin(checks_nvcc CUDA EXCLUDE_FROM_ALL ${checks})
  set_target_properties(styles_nvcc checks_nvcc PROPERTIES CUDA_ARCHITECTURES 80-virtual
    CUDA_COMPILER_LAUNCHER "${CMAKE_CXX_COMPILER_LAUNCHER}" EXPORT_COMPILE_COMMANDS OFF)
  add_dependencies(tests styles_nvcc checks_nvcc)
endif()
