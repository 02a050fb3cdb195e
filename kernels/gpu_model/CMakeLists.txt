# An archive, because a benchmark times it.
ulpgate_kernel_library(ulpgate_gpu_model_products multiply.cpp)
target_compile_options(ulpgate_gpu_model_products PRIVATE $<$<CONFIG:Release>:-O3>)

ulpgate_plugin(gpu-model lib/ulpgate/on-request array.cpp attention.cpp conv.cpp matmul.cpp plugin.cpp)
target_link_libraries(ulpgate_gpu-model PRIVATE ulpgate_gpu_model_products)
target_compile_definitions(ulpgate_gpu-model PRIVATE ULPGATE_VERSION="${PROJECT_VERSION}")
