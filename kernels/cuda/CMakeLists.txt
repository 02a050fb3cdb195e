# An archive, because the cublas and cudnn plugins add biases and sum with these kernels too.
ulpgate_kernel_library(ulpgate_cuda_kernels ${cuda_kernel_sources})
target_link_libraries(ulpgate_cuda_kernels PUBLIC CUDA::cudart_static)
# clang-tidy cannot read nvcc's commands. It sees these sources through cuda-host.
set_target_properties(ulpgate_cuda_kernels PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

ulpgate_cuda_plugin(cuda lib/ulpgate ulpgate_cuda_kernels ${cuda_plugin_sources})
