# Runs at installation. Libraries that are not the system's, such as conda-forge's, travel with it.
# install.cmake sets the variables.
cmake_policy(VERSION 3.22)
include(${CMAKE_CURRENT_LIST_DIR}/licences.cmake)

file(GET_RUNTIME_DEPENDENCIES RESOLVED_DEPENDENCIES_VAR libraries
  EXECUTABLES ${program} MODULES ${modules} LIBRARIES ${loaded_at_run_time}
  PRE_EXCLUDE_REGEXES "^(ld-linux.*|lib(c|m|dl|rt|pthread))\\.so" CONFLICTING_DEPENDENCIES_PREFIX twice)
list(APPEND libraries ${loaded_at_run_time})
# The system's too, since auditwheel copies those.
install_licences(${libraries} ${compiled_in})

# Each is one file under the name that it is loaded by, since a wheel holds no links.
set(folder ${CMAKE_INSTALL_PREFIX}/${runtime})
list(FILTER libraries EXCLUDE REGEX "^(/usr)?/lib(64)?/")
foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME name)
  file(REAL_PATH ${library} real)
  file(INSTALL ${real} DESTINATION ${folder} RENAME ${name})
endforeach()

# A wheel shares Python's process and must use the system's C++ runtime. conda-forge's oneDNN needs
# a newer one, which it gets under another name, in its worker alone.
if(in_a_wheel AND EXISTS ${folder}/libstdc++.so.6)
  set(own libstdc++-ulpgate.so.6)
  file(RENAME ${folder}/libstdc++.so.6 ${folder}/${own})
  file(REMOVE ${folder}/libgcc_s.so.1)
  execute_process(COMMAND patchelf --set-soname ${own} ${folder}/${own} COMMAND_ERROR_IS_FATAL ANY)
  file(GLOB users ${folder}/libdnnl.so* ${folder}/../onednn.so)
  foreach(user IN LISTS users)
    execute_process(COMMAND patchelf --replace-needed libstdc++.so.6 ${own} ${user}
      COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
endif()
