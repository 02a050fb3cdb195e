include(${CMAKE_CURRENT_LIST_DIR}/ulpgate-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/ulpgate-functions.cmake)
