# The calls into the library stand apart from the device, so that tests can put stand-ins under them.
ulpgate_kernel_library(ulpgate_cudnn_calls attention.cpp conv.cpp graph.cpp layers.cpp library.cpp
  plan.cpp)
target_include_directories(ulpgate_cudnn_calls SYSTEM PUBLIC
  ${ULPGATE_CUDNN_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(ulpgate_cudnn_calls PUBLIC ${ULPGATE_CUDNN_LIBRARY})

ulpgate_cuda_plugin(cudnn lib/ulpgate "ulpgate_cudnn_calls;ulpgate_cuda_kernels" plugin.cpp)
