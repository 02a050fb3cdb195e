file(GLOB sources CONFIGURE_DEPENDS *.cpp)
ulpgate_plugin(faulty lib/ulpgate/on-request ${sources})
