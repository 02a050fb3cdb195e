pkg_check_modules(openblas REQUIRED IMPORTED_TARGET openblas)

add_executable(ulpgate-gemm-benchmark EXCLUDE_FROM_ALL gemm.cpp)
target_link_libraries(ulpgate-gemm-benchmark PRIVATE ulpgate_core PkgConfig::openblas)
set_target_properties(ulpgate-gemm-benchmark PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_dependencies(tests ulpgate-gemm-benchmark)
