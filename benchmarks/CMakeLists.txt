pkg_check_modules(openblas REQUIRED IMPORTED_TARGET openblas)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_executable(ulpgate-gemm-benchmark EXCLUDE_FROM_ALL gemm.cpp)
target_link_libraries(ulpgate-gemm-benchmark PRIVATE ulpgate_core PkgConfig::openblas)

add_executable(ulpgate-types-benchmark EXCLUDE_FROM_ALL types.cpp)
target_link_libraries(ulpgate-types-benchmark PRIVATE ulpgate_core)

add_executable(ulpgate-scoreboard EXCLUDE_FROM_ALL scoreboard.cpp onednn_bugs.cpp peers.cpp)
target_link_libraries(ulpgate-scoreboard PRIVATE ulpgate_core)
add_dependencies(ulpgate-scoreboard ulpgate-worker ulpgate_faulty ulpgate_onednn ulpgate_openblas)

add_executable(ulpgate-kernel-alone EXCLUDE_FROM_ALL speed/kernel_alone.cpp)
target_link_libraries(ulpgate-kernel-alone PRIVATE ulpgate_core)
add_dependencies(ulpgate-kernel-alone ulpgate ulpgate_onednn)

add_dependencies(tests ulpgate-gemm-benchmark ulpgate-types-benchmark ulpgate-kernel-alone ulpgate-scoreboard)
add_test(NAME scoreboard COMMAND ulpgate-scoreboard 4)
