# Finds the CUDA toolkit, if there is one, and holds the recipes that the GPU back ends share.
option(ULPGATE_CUDA "Build the GPU back ends if the CUDA toolkit is found" ON)

if(ULPGATE_CUDA)
  find_package(CUDAToolkit 12 QUIET)
endif()
if(CUDAToolkit_FOUND)
  if(NOT DEFINED ENV{CUDACXX})
    set(ENV{CUDACXX} ${CUDAToolkit_NVCC_EXECUTABLE})
  endif()
  # An nvcc that refuses this machine's g++ must not stop the rest of the build.
  include(CheckLanguage)
  check_language(CUDA)
endif()

if(CUDAToolkit_FOUND AND CMAKE_CUDA_COMPILER)
  if(NOT DEFINED ENV{CUDAARCHS})
    # Machine code for each, and the last one's PTX, so that later GPUs run it too.
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90 CACHE STRING "Compute capabilities to build for")
  endif()
  enable_language(CUDA)
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
  set(CMAKE_CUDA_FLAGS_RELEASE "-O1 -DNDEBUG")
  # CMake before 3.25.2 does not know that nvcc has C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_EXTENSIONS OFF)
  add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>"
    "$<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<BOOL:${ULPGATE_WARNINGS_AS_ERRORS}>>:-Werror=all-warnings>")
  set(ULPGATE_HAS_CUDA ON)
  # This header is new in cuDNN 9.
  find_path(ULPGATE_CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  find_library(ULPGATE_CUDNN_LIBRARY cudnn HINTS ${CUDAToolkit_LIBRARY_DIR})
else()
  message(STATUS "No working CUDA 12 or later: of the GPU back ends, only cuda-host is built")
endif()

# ulpgate_kernel_library(TARGET SOURCES...) is an archive for plugins to link.
function(ulpgate_kernel_library target)
  add_library(${target} STATIC ${ARGN})
  ulpgate_unite(${target})
  target_link_libraries(${target} PUBLIC ulpgate_sdk)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/kernels)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)
endfunction()

# ulpgate_cuda_plugin(NAME FOLDER LIBRARIES SOURCES...)
function(ulpgate_cuda_plugin name folder libraries)
  ulpgate_plugin(${name} ${folder} ${ARGN})
  target_link_libraries(ulpgate_${name} PRIVATE ${libraries})
  target_compile_definitions(ulpgate_${name} PRIVATE
    ULPGATE_BACKEND_NAME="${name}" ULPGATE_VERSION="${PROJECT_VERSION}")
  # Only the kernels are hot.
  target_compile_options(ulpgate_${name} PRIVATE $<$<CONFIG:Release>:-O1>)
  # In a bundle, the C++ runtime lies in lib/.
  file(RELATIVE_PATH to_lib /${folder} /lib)
  set_property(TARGET ulpgate_${name} APPEND PROPERTY BUILD_RPATH $ORIGIN/${to_lib})
endfunction()
