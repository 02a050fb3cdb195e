# The sources of ../cuda, compiled as C++. A source's language holds for a whole folder.
set_source_files_properties(${cuda_kernel_sources} PROPERTIES LANGUAGE CXX)
ulpgate_kernel_library(ulpgate_cuda_host_kernels ${cuda_kernel_sources}
  ${PROJECT_SOURCE_DIR}/harness/sdk/ulpgate/cuda_host/launch.cpp)
target_compile_definitions(ulpgate_cuda_host_kernels PUBLIC
  ULPGATE_CUDA_HOST ULPGATE_CUDA_HOST_LINKED)
set_source_files_properties(../cuda/contraction.cu PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

ulpgate_cuda_plugin(cuda-host lib/ulpgate/on-request ulpgate_cuda_host_kernels
  ${cuda_plugin_sources})
