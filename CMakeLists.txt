cmake_minimum_required(VERSION 3.22)
project(ulpgate VERSION 0.1.0 LANGUAGES C CXX)

option(ULPGATE_TESTS "Offer the tests and benchmarks, as the target `tests`" ${PROJECT_IS_TOP_LEVEL})
option(ULPGATE_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)
set(ULPGATE_SANITIZERS "" CACHE STRING "A list for -fsanitize, such as address,undefined")

include(cmake/settings.cmake)
include(cmake/embed.cmake)
include(cmake/ulpgate-functions.cmake)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
pkg_check_modules(highway REQUIRED IMPORTED_TARGET libhwy)
pkg_check_modules(pugixml REQUIRED IMPORTED_TARGET pugixml)
pkg_check_modules(sleef REQUIRED IMPORTED_TARGET sleef)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

add_subdirectory(harness)
add_subdirectory(kernels)
include(cmake/install.cmake)

# The build folder has the layout of an installation.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/ulpgate)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/cases ${PROJECT_BINARY_DIR}/share/ulpgate/cases SYMBOLIC)

if(ULPGATE_TESTS AND NOT (TARGET ulpgate_onednn AND TARGET ulpgate_openblas))
  message(WARNING "The tests and benchmarks need oneDNN and OpenBLAS, so they are left out")
elseif(ULPGATE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(kernels/example EXCLUDE_FROM_ALL)
  add_subdirectory(tests/adoption)
  add_subdirectory(benchmarks)
endif()
