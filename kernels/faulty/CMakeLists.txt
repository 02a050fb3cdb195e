file(GLOB sources CONFIGURE_DEPENDS *.cpp)
ulpgate_plugin(faulty lib/ulpgate/on-request ${sources})
target_include_directories(ulpgate_faulty PRIVATE ../../harness)  # for architecture/
