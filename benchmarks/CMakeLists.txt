pkg_check_modules(openblas REQUIRED IMPORTED_TARGET openblas)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_executable(ulpgate-gemm-benchmark EXCLUDE_FROM_ALL gemm.cpp)
target_link_libraries(ulpgate-gemm-benchmark PRIVATE ulpgate_core PkgConfig::openblas)

add_library(ulpgate_benchmark_parts OBJECT EXCLUDE_FROM_ALL plain_formulas.cpp workload.cpp)
target_link_libraries(ulpgate_benchmark_parts PRIVATE ulpgate_judge_layer)

foreach(name types formulas)
  add_executable(ulpgate-${name}-benchmark EXCLUDE_FROM_ALL ${name}.cpp)
  target_link_libraries(ulpgate-${name}-benchmark PRIVATE ulpgate_benchmark_parts ulpgate_core)
endforeach()

add_executable(ulpgate-gpu-model-benchmark EXCLUDE_FROM_ALL gpu_model.cpp)
target_link_libraries(ulpgate-gpu-model-benchmark PRIVATE ulpgate_gpu_model_products fmt::fmt)

add_subdirectory(fused EXCLUDE_FROM_ALL)

add_executable(ulpgate-scoreboard EXCLUDE_FROM_ALL scoreboard.cpp advice.cpp fused_board.cpp
  generated_boards.cpp gpu_board.cpp onednn_bugs.cpp peers.cpp referee.cpp score.cpp)
target_link_libraries(ulpgate-scoreboard PRIVATE ulpgate_benchmark_parts ulpgate_fused_families ulpgate_core)
add_dependencies(ulpgate-scoreboard ulpgate-worker ulpgate_faulty ulpgate_fused ulpgate_gpu-model
  ulpgate_onednn ulpgate_openblas)

add_executable(ulpgate-kernel-alone EXCLUDE_FROM_ALL speed/kernel_alone.cpp)
target_link_libraries(ulpgate-kernel-alone PRIVATE ulpgate_core)
# oneDNN has no fused add + RMSNorm, so that workload runs the kernel that `ulpgate init` writes.
ulpgate_plugin(starter lib/ulpgate/benchmarks EXCLUDE_FROM_ALL ../harness/cli/starter/kernels.cpp)
add_dependencies(ulpgate-kernel-alone ulpgate ulpgate_onednn ulpgate_starter)

add_dependencies(tests ulpgate-gemm-benchmark ulpgate-types-benchmark ulpgate-formulas-benchmark
  ulpgate-gpu-model-benchmark ulpgate-kernel-alone ulpgate-scoreboard)
add_test(NAME scoreboard COMMAND ulpgate-scoreboard 4)
