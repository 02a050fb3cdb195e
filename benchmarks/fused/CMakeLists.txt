# Objects, not an archive: the families register themselves. The scoreboard reads them too.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/plugin.cpp$")
add_library(ulpgate_fused_families OBJECT ${sources})
target_link_libraries(ulpgate_fused_families PUBLIC ulpgate_sdk)
set_target_properties(ulpgate_fused_families PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
# Only the array operations are hot, and the tables take long to optimise.
list(FILTER sources EXCLUDE REGEX "/(array|sums|family).cpp$")
set_source_files_properties(${sources} plugin.cpp PROPERTIES COMPILE_OPTIONS -O0)

ulpgate_plugin(fused benchmarks plugin.cpp)
target_link_libraries(ulpgate_fused PRIVATE ulpgate_fused_families)
