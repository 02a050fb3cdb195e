# Both ends of the worker's protocol.
add_library(ulpgate_wire STATIC worker/guarded.cpp worker/protocol.cpp)
target_include_directories(ulpgate_wire PUBLIC .)
target_link_libraries(ulpgate_wire PUBLIC ulpgate_sdk nlohmann_json::nlohmann_json)

# Objects, not an archive: ops register themselves, and nothing refers to their files.
file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
list(FILTER sources EXCLUDE REGEX "/(cli/[^/]*|worker/guarded.cpp|worker/protocol.cpp)$")
add_library(ulpgate_core OBJECT ${sources})
target_link_libraries(ulpgate_core PUBLIC ulpgate_wire fmt::fmt Threads::Threads
  PkgConfig::highway PkgConfig::sleef PkgConfig::xxhash)
target_compile_options(ulpgate_core PRIVATE -fopenmp-simd
  $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)

file(GLOB hot_sources CONFIGURE_DEPENDS tensor/*.cpp noise/*.cpp)
set_source_files_properties(${hot_sources} ops/contraction.cpp judge/score.cpp judge/assess.cpp
  worker/stage.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(ulpgate ${cli_sources})
target_link_libraries(ulpgate PRIVATE ulpgate_core CLI11::CLI11)
target_compile_definitions(ulpgate PRIVATE ULPGATE_VERSION="${PROJECT_VERSION}")
set_target_properties(ulpgate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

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
