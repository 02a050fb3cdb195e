# The comparison stands apart from the device, so that tests can give it another GPU's model.
ulpgate_kernel_library(ulpgate_tensor_cores_comparison comparison.cpp)

if(ULPGATE_HAS_CUDA)
  add_executable(ulpgate-tensor-cores main.cu)
  target_link_libraries(ulpgate-tensor-cores PRIVATE ulpgate_tensor_cores_comparison CUDA::cudart_static)
  # clang-tidy cannot read nvcc's commands.
  set_target_properties(ulpgate-tensor-cores PROPERTIES EXPORT_COMPILE_COMMANDS OFF
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin BUILD_RPATH $ORIGIN/../lib)
endif()
