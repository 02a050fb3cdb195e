add_dependencies(tests ulpgate_judge example example-emulated)
if(TARGET example-cuda)
  add_dependencies(tests example-cuda)
  # clang-tidy cannot read nvcc's commands.
  set_target_properties(example-cuda PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endif()

# The first two skip themselves, with status 77, where Chromium or jsonschema is missing.
find_program(ULPGATE_PYTHON python3 HINTS /usr/bin)
if(ULPGATE_PYTHON)
  foreach(name browser_test schema_test tutorial_test)
    add_test(NAME ${name}
      COMMAND ${ULPGATE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/${name}.py $<TARGET_FILE:ulpgate>)
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
  endforeach()
endif()
