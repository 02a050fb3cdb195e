# A user's plugin, as docs/gpu.md shows it.
set_source_files_properties(example.cu PROPERTIES LANGUAGE CXX)
ulpgate_plugin(example_host tests/plugins EXCLUDE_FROM_ALL example.cu)
target_compile_definitions(ulpgate_example_host PRIVATE ULPGATE_CUDA_HOST)
add_dependencies(tests ulpgate_example_host)

# The real plugins on cuda-host's device, with plain loops for the functions that need a GPU.
foreach(library cublas cudnn)
  if(NOT TARGET ulpgate_${library})
    continue()
  endif()
  file(GLOB stand_ins CONFIGURE_DEPENDS stand_ins/${library}*.cpp)
  ulpgate_cuda_plugin(${library}_stand_in tests/plugins
    "ulpgate_${library}_calls;ulpgate_cuda_host_kernels;${CMAKE_DL_LIBS}"
    EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/kernels/${library}/plugin.cpp ${stand_ins})
  add_dependencies(tests ulpgate_${library}_stand_in)
endforeach()
