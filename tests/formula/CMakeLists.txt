# It skips itself, with status 77, where NumPy is missing.
find_program(ULPGATE_PYTHON python3 HINTS /usr/bin)
if(ULPGATE_PYTHON)
  add_test(NAME numpy_test
    COMMAND ${ULPGATE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/numpy_test.py $<TARGET_FILE:ulpgate>)
  set_tests_properties(numpy_test PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
endif()
