# ulpgate_layer(NAME FOLDERS...) makes the sources of these folders the target ulpgate_NAME_layer.
# Its include path has links to them alone, so an #include of a later layer does not compile.
# They are objects, not archives: ops register themselves, and nothing refers to their files.
function(ulpgate_layer name)
  set(view ${CMAKE_CURRENT_BINARY_DIR}/${name}_layer)
  file(MAKE_DIRECTORY ${view})
  foreach(folder IN LISTS ARGN)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${folder} ${view}/${folder} SYMBOLIC)
    file(GLOB_RECURSE found CONFIGURE_DEPENDS ${folder}/*.cpp)
    list(APPEND sources ${found})
  endforeach()
  list(FILTER sources EXCLUDE REGEX "/worker/child/main.cpp$")
  add_library(ulpgate_${name}_layer OBJECT ${sources})
  ulpgate_unite(ulpgate_${name}_layer)
  target_include_directories(ulpgate_${name}_layer PUBLIC ${view})
  set_target_properties(ulpgate_${name}_layer PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
endfunction()

ulpgate_layer(judge architecture support tensor noise problem reference ops formula judge platform cases)
target_link_libraries(ulpgate_judge_layer PUBLIC ulpgate_sdk fmt::fmt nlohmann_json::nlohmann_json
  Threads::Threads PkgConfig::highway PkgConfig::sleef PkgConfig::xxhash)
target_compile_options(ulpgate_judge_layer PUBLIC -fopenmp-simd
  $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed> $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)

# It has the child's side of the worker too, for `repro --in-process`.
ulpgate_layer(runner worker results baseline discovery graph second_inputs call bundle conclude schedule
  explore)
target_link_libraries(ulpgate_runner_layer PUBLIC ulpgate_judge_layer ${CMAKE_DL_LIBS})

ulpgate_layer(reports report)
target_link_libraries(ulpgate_reports_layer PUBLIC ulpgate_runner_layer PkgConfig::pugixml)
ulpgate_embed(report/html.cpp report/page page.html page.css page.js details.js charts.js)

# All three, for the program, the tests and the benchmarks.
add_library(ulpgate_core INTERFACE)
target_link_libraries(ulpgate_core INTERFACE ulpgate_reports_layer $<TARGET_OBJECTS:ulpgate_judge_layer>
  $<TARGET_OBJECTS:ulpgate_runner_layer> $<TARGET_OBJECTS:ulpgate_reports_layer>)

# The judge for other programs. It exports embed/ulpgate/judge.hpp and nothing else.
add_library(ulpgate_judge SHARED embed/judge.cpp report/causes.cpp report/values.cpp)
target_link_libraries(ulpgate_judge PRIVATE ulpgate_judge_layer PUBLIC ulpgate_sdk)
target_include_directories(ulpgate_judge PRIVATE .
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/embed>)
set_target_properties(ulpgate_judge PROPERTIES OUTPUT_NAME ulpgate-judge CXX_VISIBILITY_PRESET hidden
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(ULPGATE_SANITIZERS)
  target_link_options(ulpgate_judge INTERFACE -fsanitize=${ULPGATE_SANITIZERS})
else()
  target_link_options(ulpgate_judge PRIVATE LINKER:--no-undefined)
endif()

# What the Python package calls. It is plain C++, so it is built with or without Python.
set(python_folder ${PROJECT_BINARY_DIR}/lib/ulpgate/python)
file(GLOB python_sources CONFIGURE_DEPENDS python/*.cpp)
add_library(ulpgate_python MODULE ${python_sources})
ulpgate_unite(ulpgate_python)
target_include_directories(ulpgate_python PRIVATE .)
target_link_libraries(ulpgate_python PRIVATE ulpgate_core)
target_link_options(ulpgate_python PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/python/exports.map)
set_target_properties(ulpgate_python PROPERTIES OUTPUT_NAME ulpgate-python
  CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${python_folder})
file(MAKE_DIRECTORY ${python_folder} ${python_folder}/../on-request)
foreach(part ulpgate worker.py)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/${part} ${python_folder}/${part} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/on-request/torch_on_cpu.py
  ${python_folder}/../on-request/torch.py SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/on-request/torch_on_gpu.py
  ${python_folder}/../on-request/torch-gpu.py SYMBOLIC)

# Highway includes each of these once for each of its targets, so they are compiled alone.
set_source_files_properties(noise/functions.cpp noise/panels.cpp support/loops.cpp tensor/fill.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(ulpgate ${cli_sources})
ulpgate_unite(ulpgate)
target_include_directories(ulpgate PRIVATE .)
target_link_libraries(ulpgate PRIVATE ulpgate_core CLI11::CLI11)
target_compile_definitions(ulpgate PRIVATE ULPGATE_VERSION="${PROJECT_VERSION}")
set_target_properties(ulpgate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
ulpgate_embed(cli/init.cpp cli/starter
  CMakeLists.txt kernels.cpp ulpgate.json cases/add_rmsnorm.json cases/softmax.json .gitignore)

file(GLOB worker_sources CONFIGURE_DEPENDS worker/child/*.cpp)
add_executable(ulpgate-worker ${worker_sources} worker/guarded.cpp worker/protocol.cpp)
ulpgate_unite(ulpgate-worker)
target_include_directories(ulpgate-worker PRIVATE .)
target_link_libraries(ulpgate-worker PRIVATE
  ulpgate_sdk nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(ulpgate-worker PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ulpgate)
if(NOT ULPGATE_SANITIZERS)
  # The worker loads no C++ runtime of its own, so a plugin can bring the one it was built for.
  target_link_options(ulpgate-worker PRIVATE -static-libstdc++ -static-libgcc)
  set_target_properties(ulpgate-worker PROPERTIES SKIP_BUILD_RPATH ON)
endif()
add_dependencies(ulpgate ulpgate-worker ulpgate_python)
# A worker for another architecture is built apart, and may be of an older checkout.
file(MD5 ${CMAKE_CURRENT_SOURCE_DIR}/worker/protocol.h protocol)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS worker/protocol.h)
set_property(SOURCE worker/protocol.cpp PROPERTY COMPILE_DEFINITIONS ULPGATE_PROTOCOL="${protocol}")

# What CUDA_HOST plugins are built with.
file(GLOB translator_sources CONFIGURE_DEPENDS translator/*.cpp)
add_executable(ulpgate-translator ${translator_sources})
ulpgate_unite(ulpgate-translator)
target_include_directories(ulpgate-translator PRIVATE .)
set_target_properties(ulpgate-translator PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ulpgate)
if(NOT ULPGATE_SANITIZERS)
  # It runs in users' builds, whatever C++ runtime their environment names.
  target_link_options(ulpgate-translator PRIVATE -static-libstdc++ -static-libgcc)
endif()
add_dependencies(ulpgate ulpgate-translator)
add_library(ulpgate_cuda_host INTERFACE)
target_compile_definitions(ulpgate_cuda_host INTERFACE
  ULPGATE_CUDA_HOST ULPGATE_CUDA_HOST_TOOLKIT ULPGATE_CUDA_HOST_LINKED)
# Arm's compilers would fuse a * b + c, even across __fmul_rn and __fadd_rn.
target_compile_options(ulpgate_cuda_host INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>)
target_sources(ulpgate_cuda_host INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/sdk/ulpgate/cuda_host/launch.cpp>
  $<INSTALL_INTERFACE:include/ulpgate/cuda_host/launch.cpp>)
# Never linked: CMake would make its folder a system one, which comes after all others.
add_library(ulpgate_cuda_host_headers INTERFACE)
target_include_directories(ulpgate_cuda_host_headers INTERFACE
  $<INSTALL_INTERFACE:include/ulpgate/cuda_host/toolkit>
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/sdk/ulpgate/cuda_host/toolkit>)
