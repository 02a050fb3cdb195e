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

# One CUDA file, for the CPU and for a GPU.
ulpgate_add_plugin(example-emulated CUDA_HOST gpu.cu)
if(CMAKE_CUDA_COMPILER)
  ulpgate_add_plugin(example-cuda CUDA gpu.cu)
endif()
