cmake_minimum_required(VERSION 3.22)
# Test the kernels as they are shipped: optimisation changes their bits.
set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release, RelWithDebInfo or MinSizeRel")
project(my_kernels LANGUAGES CXX)

# An ulpgate on PATH or in CMAKE_PREFIX_PATH comes before the one that wrote this file.
find_package(ulpgate REQUIRED PATHS [==[@PREFIX@]==])

ulpgate_add_plugin(mine kernels.cpp)

enable_testing()
ulpgate_add_tests(CASES cases BACKENDS mine)
