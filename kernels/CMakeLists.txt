# Each library's back end is built if the library is found.
option(ULPGATE_ONEDNN "Build the oneDNN back end, if oneDNN is found" ON)
option(ULPGATE_OPENBLAS "Build the OpenBLAS back end, if OpenBLAS is found" ON)
if(ULPGATE_ONEDNN)
  add_subdirectory(onednn)
endif()
if(ULPGATE_OPENBLAS)
  add_subdirectory(openblas)
endif()
add_subdirectory(faulty)

include(${PROJECT_SOURCE_DIR}/cmake/cuda.cmake)
file(GLOB_RECURSE cuda_kernel_sources CONFIGURE_DEPENDS cuda/*.cu)
file(GLOB_RECURSE cuda_plugin_sources CONFIGURE_DEPENDS cuda/*.cpp)
add_subdirectory(cuda_host)
add_subdirectory(gpu_model)

# What scripts/ulpgate makes where no GPU can be used. nvcc takes longer than all of this.
get_property(plugins GLOBAL PROPERTY ULPGATE_PLUGINS)
add_custom_target(without-nvcc)
add_dependencies(without-nvcc ulpgate ulpgate_judge ${plugins})

add_subdirectory(tensor_cores)
if(ULPGATE_HAS_CUDA)
  add_subdirectory(cuda)
  if(TARGET CUDA::cublasLt)
    add_subdirectory(cublas)
  endif()
  if(ULPGATE_CUDNN_INCLUDE_DIR AND ULPGATE_CUDNN_LIBRARY)
    add_subdirectory(cudnn)
  endif()
endif()

# What scripts/cross-build makes: enough to run kernels, and to build a user's plugin.
get_property(plugins GLOBAL PROPERTY ULPGATE_PLUGINS)
add_custom_target(back-ends)
add_dependencies(back-ends ulpgate-worker ulpgate-translator ${plugins})

# scripts/gpu-bundle puts the program's libraries in lib/.
set_property(TARGET ulpgate APPEND PROPERTY BUILD_RPATH $ORIGIN/../lib)
