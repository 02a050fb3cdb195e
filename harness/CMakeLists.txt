# Both ends of the worker's protocol.
add_library(ulpgate_wire STATIC worker/guarded.cpp worker/protocol.cpp)
target_include_directories(ulpgate_wire PUBLIC .)
target_link_libraries(ulpgate_wire PUBLIC ulpgate_sdk nlohmann_json::nlohmann_json)

# Objects, not an archive: ops register themselves, and nothing refers to their files.
file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
list(FILTER sources EXCLUDE REGEX "/(cli/[^/]*|worker/guarded.cpp|worker/protocol.cpp)$")
# `repro --in-process` needs the child's session too.
add_library(ulpgate_core OBJECT ${sources}
  worker/child/abi_problem.cpp worker/child/machine.cpp worker/child/session.cpp)
target_link_libraries(ulpgate_core PUBLIC ulpgate_wire fmt::fmt Threads::Threads ${CMAKE_DL_LIBS}
  PkgConfig::highway PkgConfig::pugixml PkgConfig::sleef PkgConfig::xxhash)
target_compile_options(ulpgate_core PUBLIC -fopenmp-simd
  $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)

ulpgate_embed(report/html.cpp report/page page.html page.css page.js charts.js)

# The judge for other programs. It exports embed/ulpgate/judge.hpp and nothing else.
set_target_properties(ulpgate_wire ulpgate_core PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
add_library(ulpgate_judge SHARED)
target_link_libraries(ulpgate_judge PRIVATE ulpgate_core PUBLIC ulpgate_sdk)
target_include_directories(ulpgate_judge INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/embed>)
set_target_properties(ulpgate_judge PROPERTIES OUTPUT_NAME ulpgate-judge
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(ULPGATE_SANITIZERS)
  target_link_options(ulpgate_judge INTERFACE -fsanitize=${ULPGATE_SANITIZERS})
endif()

file(GLOB hot_sources CONFIGURE_DEPENDS tensor/*.cpp noise/*.cpp)
set_source_files_properties(${hot_sources} reference/loop_nest.cpp reference/projection.cpp reference/tile.cpp
  judge/score.cpp judge/assess.cpp worker/kernel_buffers.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(ulpgate ${cli_sources})
target_link_libraries(ulpgate PRIVATE ulpgate_core CLI11::CLI11)
target_compile_definitions(ulpgate PRIVATE ULPGATE_VERSION="${PROJECT_VERSION}")
set_target_properties(ulpgate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
ulpgate_embed(cli/init.cpp cli/starter
  CMakeLists.txt kernels.cpp ulpgate.json cases/softmax.json)

file(GLOB worker_sources CONFIGURE_DEPENDS worker/child/*.cpp)
add_executable(ulpgate-worker ${worker_sources})
target_link_libraries(ulpgate-worker PRIVATE ulpgate_wire ${CMAKE_DL_LIBS})
set_target_properties(ulpgate-worker PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ulpgate)
if(NOT ULPGATE_SANITIZERS)
  # The worker loads no C++ runtime of its own, so a plugin can bring the one it was built for.
  target_link_options(ulpgate-worker PRIVATE -static-libstdc++ -static-libgcc)
  set_target_properties(ulpgate-worker PROPERTIES SKIP_BUILD_RPATH ON)
endif()
add_dependencies(ulpgate ulpgate-worker)
