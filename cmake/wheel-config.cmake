# A wheel puts this where CMake looks beside bin/ulpgate. The installation is in the Python package.
file(GLOB ulpgate_installed
  ${CMAKE_CURRENT_LIST_DIR}/../../../lib*/python*/*-packages/ulpgate/native/lib/cmake/ulpgate)
list(GET ulpgate_installed 0 ulpgate_installed)
include(${ulpgate_installed}/ulpgate-config.cmake)
