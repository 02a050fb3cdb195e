# How ulpgate_add_plugin builds .cu files: for the CPU, and with nvcc. See docs/cuda.md.

# Gives the target these sources, with each .cu file going through the translator.
function(ulpgate_add_cuda_host_sources name)
  # A launcher may not be a generator expression before CMake 3.25.
  get_target_property(imported ulpgate::translator IMPORTED)
  if(imported)
    get_target_property(translator ulpgate::translator LOCATION)
  else()
    get_target_property(folder ulpgate::translator RUNTIME_OUTPUT_DIRECTORY)
    set(translator ${folder}/ulpgate-translator)
    add_dependencies(${name} ulpgate-translator)
  endif()
  get_target_property(launcher ${name} CXX_COMPILER_LAUNCHER)
  if(NOT launcher)
    set(launcher "")
  endif()
  set_property(TARGET ${name} PROPERTY CXX_COMPILER_LAUNCHER
    ${CMAKE_CROSSCOMPILING_EMULATOR} ${translator} ${launcher})
  set_property(TARGET ${name} PROPERTY UNITY_BUILD OFF)
  target_link_libraries(${name} PRIVATE ulpgate::cuda_host)
  # nvcc optimises kernels even without a build type.
  target_compile_options(${name} PRIVATE $<$<CONFIG:>:-O2>)
  # Ahead of a real toolkit's headers, which the project may name for all its targets.
  target_include_directories(${name} BEFORE PRIVATE
    $<TARGET_PROPERTY:ulpgate::cuda_host_headers,INTERFACE_INCLUDE_DIRECTORIES>)

  foreach(source IN LISTS ARGN)
    if(source MATCHES "\\.cu$")
      # A source's language holds for a whole folder, where nvcc may build the same file. So a
      # C++ file includes it, and the hash keeps files of one name apart.
      cmake_path(ABSOLUTE_PATH source NORMALIZE OUTPUT_VARIABLE cuda_file)
      cmake_path(GET cuda_file FILENAME file_name)
      string(MD5 hash "${cuda_file}")
      string(SUBSTRING ${hash} 0 8 hash)
      set(source ${CMAKE_CURRENT_BINARY_DIR}/cuda-host/${hash}-${file_name}.cpp)
      file(CONFIGURE OUTPUT ${source} @ONLY
        CONTENT "#include <ulpgate/cuda_host/translated.hpp>\n#include \"@cuda_file@\"\n")
      # Kernels pun types freely. translated.hpp answers the alignment check.
      set_property(SOURCE ${source} PROPERTY COMPILE_OPTIONS
        -fno-strict-aliasing -fsanitize=alignment -fsanitize-recover=alignment
        $<$<CXX_COMPILER_ID:Clang>:-Qunused-arguments>)
      set_property(SOURCE ${source} PROPERTY OBJECT_DEPENDS ${cuda_file} ${translator})
    endif()
    target_sources(${name} PRIVATE ${source})
  endforeach()
endfunction()

# A macro, since CMake cannot enable a language in a function.
macro(ulpgate_enable_cuda)
  if(NOT CMAKE_CUDA_COMPILER_LOADED)
    if(DEFINED CMAKE_CURRENT_FUNCTION)
      message(FATAL_ERROR "ulpgate_add_plugin: CMake cannot enable CUDA inside the function "
        "${CMAKE_CURRENT_FUNCTION}. Call enable_language(CUDA) before it.")
    endif()
    if(NOT DEFINED ENV{CUDACXX})
      find_program(CMAKE_CUDA_COMPILER nvcc
        HINTS ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT ENV CUDA_PATH ENV CUDA_HOME
        PATHS /usr/local/cuda PATH_SUFFIXES bin)
      if(NOT CMAKE_CUDA_COMPILER)
        message(FATAL_ERROR "ulpgate_add_plugin: CUDA needs nvcc, and none was found. Put it on "
          "PATH or in CMAKE_CUDA_COMPILER, or build for the CPU with CUDA_HOST.")
      endif()
    endif()
    enable_language(CUDA)
  endif()
  # CMake before 3.25.2 does not know that nvcc has C++20.
  if(NOT CMAKE_CUDA20_STANDARD_COMPILE_OPTION)
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  endif()
endmacro()

function(ulpgate_add_cuda_sources name)
  target_sources(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES CUDA_STANDARD 20 CUDA_EXTENSIONS OFF)
  target_compile_options(${name} PRIVATE
    "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:--expt-relaxed-constexpr;--extended-lambda>")
  # For the C++ files beside them.
  target_include_directories(${name} SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})

  # Where nobody chose, CMake caches nvcc's default, 52 or 75, under this help text.
  get_property(help CACHE CMAKE_CUDA_ARCHITECTURES PROPERTY HELPSTRING)
  if(NOT CMAKE_CUDA_ARCHITECTURES MATCHES "." OR
     (help STREQUAL "CUDA architectures" AND NOT DEFINED ENV{CUDAARCHS} AND
      CMAKE_CUDA_ARCHITECTURES MATCHES "^(52|75)$" AND
      CMAKE_CUDA_ARCHITECTURES STREQUAL "$CACHE{CMAKE_CUDA_ARCHITECTURES}"))
    set_property(TARGET ${name} PROPERTY CUDA_ARCHITECTURES 75 80 90)
  endif()
endfunction()
