# Plugins as a user would write them, for cuda-host.
foreach(name example faults)
  set_source_files_properties(${name}.cu PROPERTIES LANGUAGE CXX)
  ulpgate_plugin(${name}_host tests/plugins EXCLUDE_FROM_ALL ${name}.cu)
  target_compile_definitions(ulpgate_${name}_host PRIVATE ULPGATE_CUDA_HOST)
  add_dependencies(tests ulpgate_${name}_host)
endforeach()

# The real plugins on cuda-host's device, with plain loops for the functions that need a GPU.
foreach(library cublas cudnn)
  if(NOT TARGET ulpgate_${library})
    continue()
  endif()
  file(GLOB stand_ins CONFIGURE_DEPENDS stand_ins/${library}*.cpp stand_ins/capability.cpp
    ${PROJECT_SOURCE_DIR}/kernels/${library}/mixed.cpp)
  ulpgate_cuda_plugin(${library}_stand_in tests/plugins
    "ulpgate_${library}_calls;ulpgate_cuda_host_kernels;${CMAKE_DL_LIBS}"
    EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/kernels/${library}/plugin.cpp ${stand_ins})
  add_dependencies(tests ulpgate_${library}_stand_in)
endforeach()
set_source_files_properties(stand_ins/cudnn_described_gpu.cpp PROPERTIES
  COMPILE_DEFINITIONS ULPGATE_CUDA_DRIVER="${CUDA_cuda_driver_LIBRARY}")

# The real opening of a GPU, over a runtime that pretends to have one.
if(TARGET ulpgate_cuda)
  include(${PROJECT_SOURCE_DIR}/cmake/cuda.cmake)
  ulpgate_plugin(runtime_stand_in tests/plugins EXCLUDE_FROM_ALL
    stand_ins/runtime.cpp stand_ins/runtime_plugin.cu)
  target_link_libraries(ulpgate_runtime_stand_in PRIVATE CUDA::cudart)
  set_target_properties(ulpgate_runtime_stand_in PROPERTIES
    CUDA_RUNTIME_LIBRARY None CUDA_ARCHITECTURES 80-virtual EXPORT_COMPILE_COMMANDS OFF)
  add_dependencies(tests ulpgate_runtime_stand_in)
endif()
