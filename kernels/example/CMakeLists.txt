# Also a project of its own, against an installed ulpgate. See docs/plugins.md.
cmake_minimum_required(VERSION 3.22)
if(NOT TARGET ulpgate::sdk)
  project(ulpgate_example LANGUAGES CXX)
  find_package(ulpgate REQUIRED)
  include(CheckLanguage)
  check_language(CUDA)
  enable_testing()
  ulpgate_add_tests(BACKENDS example example-emulated)
endif()

ulpgate_add_plugin(example cpu.cpp)

# The CUDA kernel as plain C++, for machines without a GPU.
ulpgate_add_plugin(example-emulated emulated.cpp)

if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
  # CMake before 3.25.2 does not know that nvcc has C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  ulpgate_add_plugin(example-cuda gpu.cu)
  # clang-tidy cannot read nvcc's commands, so they are not exported.
  set_target_properties(example-cuda PROPERTIES
    CUDA_STANDARD 20 CUDA_EXTENSIONS OFF CUDA_ARCHITECTURES "80;90" EXPORT_COMPILE_COMMANDS OFF)
endif()
