# The calls into the library stand apart from the device, so that tests can put stand-ins under them.
ulpgate_kernel_library(ulpgate_cublas_calls gemm_ex.cpp lt.cpp)
target_link_libraries(ulpgate_cublas_calls PUBLIC CUDA::cublas CUDA::cublasLt)

ulpgate_cuda_plugin(cublas lib/ulpgate "ulpgate_cublas_calls;ulpgate_cuda_kernels" plugin.cpp mixed.cpp)
