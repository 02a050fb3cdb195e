find_package(Catch2 REQUIRED)
pkg_check_modules(mpfr REQUIRED IMPORTED_TARGET mpfr)

file(GLOB common_sources CONFIGURE_DEPENDS common/*.cpp)
file(GLOB test_sources CONFIGURE_DEPENDS */*_test.cpp)
foreach(backend cuda cublas cudnn)
  if(NOT TARGET ulpgate_${backend})
    list(FILTER test_sources EXCLUDE REGEX "/gpu/${backend}(_heuristics)?_test.cpp$")
  endif()
endforeach()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  list(FILTER test_sources EXCLUDE REGEX "/(arm|incidents)_test.cpp$")
endif()
add_executable(ulpgate-tests EXCLUDE_FROM_ALL ${common_sources} ${test_sources})
target_include_directories(ulpgate-tests PRIVATE . ../kernels)
target_link_libraries(ulpgate-tests PRIVATE ulpgate_core ulpgate_judge Catch2::Catch2 PkgConfig::mpfr
  ulpgate_gpu_model_products ulpgate_tensor_cores_comparison)
# Tests take longer to optimise than to run.
target_compile_options(ulpgate-tests PRIVATE -O0)
set_source_files_properties(common/project.cpp PROPERTIES COMPILE_DEFINITIONS
  "ULPGATE_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";ULPGATE_BUILD_DIR=\"${PROJECT_BINARY_DIR}\"")

add_custom_target(tests)
get_property(plugins GLOBAL PROPERTY ULPGATE_PLUGINS)
add_dependencies(tests ulpgate ulpgate-tests ${plugins})
if(TARGET ulpgate-tensor-cores)
  add_dependencies(tests ulpgate-tensor-cores)
endif()

file(GLOB plugin_sources CONFIGURE_DEPENDS plugins/*.cpp)
foreach(source IN LISTS plugin_sources)
  get_filename_component(name ${source} NAME_WE)
  ulpgate_plugin(${name} tests/plugins EXCLUDE_FROM_ALL ${source})
  add_dependencies(tests ulpgate_${name})
endforeach()

# From the first release's headers, and not from ours.
add_library(ulpgate_released MODULE EXCLUDE_FROM_ALL compat/release/plugin.cpp)
target_include_directories(ulpgate_released SYSTEM PRIVATE compat/release/sdk ${ULPGATE_DLPACK_DIR})
set_target_properties(ulpgate_released PROPERTIES PREFIX "" OUTPUT_NAME released
  CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/plugins)
# Its stored bits are those of x86, where a compiler fuses nothing unasked.
target_compile_options(ulpgate_released PRIVATE -ffp-contract=off)
add_dependencies(tests ulpgate_released)

# The runtime alone: the plugin calls it as compiled OpenMP code does, so clang needs no libomp.
target_link_libraries(ulpgate_threaded PRIVATE gomp)

add_subdirectory(cuda_files)
add_subdirectory(formula)
add_subdirectory(gpu)

set(seconds_a_test 600)
if(ULPGATE_SANITIZERS)
  set(left_out "~[qemu]")
  set(seconds_a_test 3600)
endif()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  string(APPEND left_out "~[x86]")
endif()
if(CMAKE_CROSSCOMPILING)
  set(seconds_a_test 7200)
endif()

# One CTest test a file, labelled with its folder.
foreach(source IN LISTS test_sources)
  get_filename_component(name ${source} NAME_WE)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME folder)
  add_test(NAME ${name} COMMAND ulpgate-tests --filenames-as-tags --warn NoAssertions "[#${name}]${left_out}")
  set_tests_properties(${name} PROPERTIES TIMEOUT ${seconds_a_test} LABELS ${folder})
  if(name MATCHES "^(measured_gpus|arm)_test$")
    set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: there ")
  endif()
endforeach()

add_executable(ulpgate-digests EXCLUDE_FROM_ALL arm/digests.cpp common/sample.cpp)
target_include_directories(ulpgate-digests PRIVATE .)
target_link_libraries(ulpgate-digests PRIVATE ulpgate_core)
target_compile_options(ulpgate-digests PRIVATE -O0)
add_dependencies(tests ulpgate-digests)

# The fuzzers run by hand; this keeps them compiling.
add_library(ulpgate-fuzzer OBJECT EXCLUDE_FROM_ALL fuzz/formula.cpp fuzz/npy.cpp)
target_link_libraries(ulpgate-fuzzer PRIVATE ulpgate_core)
add_dependencies(tests ulpgate-fuzzer)
