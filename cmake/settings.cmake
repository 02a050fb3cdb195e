# Compiler settings, the SDK's target and the recipe for a plugin. A build of one plugin alone,
# such as scripts/onednn-plugin makes, includes this too.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

# Most of a file's time goes to the standard library's templates, which a folder then compiles once.
option(ULPGATE_UNITY "Compile the sources of a folder together" ON)

find_program(ULPGATE_CCACHE ccache)
if(ULPGATE_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${ULPGATE_CCACHE})
endif()

# A fused multiply-add that the compiler chose would make bits depend on the compiler.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-ffp-contract=off;-fno-math-errno;-fno-trapping-math>"
  "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${ULPGATE_WARNINGS_AS_ERRORS}>>:-Werror>")
# g++ 12 warns falsely about std::string's operator+ (its bug 105651).
add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict>")
if(ULPGATE_SANITIZERS)
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${ULPGATE_SANITIZERS};-fno-sanitize-recover=all>")
  add_link_options(-fsanitize=${ULPGATE_SANITIZERS})
endif()

# Libraries from conda-forge need the newer libstdc++ that lies beside them.
foreach(prefix IN LISTS CMAKE_PREFIX_PATH)
  if(EXISTS ${prefix}/lib/libstdc++.so)
    link_directories(${prefix}/lib)
  endif()
endforeach()

find_path(ULPGATE_DLPACK_DIR dlpack/dlpack.h REQUIRED)
add_library(ulpgate_sdk INTERFACE)
target_compile_features(ulpgate_sdk INTERFACE cxx_std_20)
target_include_directories(ulpgate_sdk INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_LIST_DIR}/../harness/sdk>)
target_include_directories(ulpgate_sdk SYSTEM INTERFACE $<BUILD_INTERFACE:${ULPGATE_DLPACK_DIR}>)

# ulpgate_unite(TARGET) leaves out the sources that have options of their own.
function(ulpgate_unite target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${ULPGATE_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# ulpgate_plugin(NAME FOLDER SOURCES...) builds FOLDER/NAME.so, as the target ulpgate_NAME.
function(ulpgate_plugin name folder)
  add_library(ulpgate_${name} MODULE ${ARGN})
  ulpgate_unite(ulpgate_${name})
  target_link_libraries(ulpgate_${name} PRIVATE ulpgate_sdk)
  target_include_directories(ulpgate_${name} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../kernels)
  set_property(GLOBAL APPEND PROPERTY ULPGATE_PLUGINS ulpgate_${name})
  set_target_properties(ulpgate_${name} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} CXX_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
endfunction()
