# The installation, the CMake package and the archive. The program finds its files relative to
# itself, so the folders' names are fixed.
include(CMakePackageConfigHelpers)

add_executable(ulpgate::ulpgate ALIAS ulpgate)
add_executable(ulpgate::translator ALIAS ulpgate-translator)
set_target_properties(ulpgate-translator PROPERTIES EXPORT_NAME translator)
foreach(name sdk judge cuda_host cuda_host_headers)
  add_library(ulpgate::${name} ALIAS ulpgate_${name})
  set_target_properties(ulpgate_${name} PROPERTIES EXPORT_NAME ${name})
endforeach()

set(runtime lib/ulpgate/runtime)

# Each binary keeps its place, and looks for libraries in the runtime folder.
function(ulpgate_install target)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL EXECUTABLE)
    get_target_property(folder ${target} RUNTIME_OUTPUT_DIRECTORY)
  else()
    get_target_property(folder ${target} LIBRARY_OUTPUT_DIRECTORY)
  endif()
  file(RELATIVE_PATH to_runtime ${folder} ${PROJECT_BINARY_DIR}/${runtime})
  file(RELATIVE_PATH folder ${PROJECT_BINARY_DIR} ${folder})
  set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN/${to_runtime})
  install(TARGETS ${target} ${ARGN} DESTINATION ${folder})
endfunction()

get_property(plugins GLOBAL PROPERTY ULPGATE_PLUGINS)
foreach(target IN LISTS plugins ITEMS ulpgate-worker)
  ulpgate_install(${target})
endforeach()
ulpgate_install(ulpgate_python)
ulpgate_install(ulpgate EXPORT ulpgate)
ulpgate_install(ulpgate-translator EXPORT ulpgate)
ulpgate_install(ulpgate_judge EXPORT ulpgate)

# NVIDIA's libraries are too large to copy, so the GPU back ends keep their way to the toolkit.
foreach(target ulpgate_cublas ulpgate_cudnn)
  if(TARGET ${target})
    set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  endif()
endforeach()

# The libraries, and the licences of those and of what is compiled in.
set(compiled_in ${ULPGATE_DLPACK_DIR}/dlpack/dlpack.h)
foreach(package CLI11 nlohmann_json)
  list(APPEND compiled_in ${${package}_CONFIG})
endforeach()
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.a
  OUTPUT_VARIABLE static_runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
list(APPEND compiled_in ${static_runtime})
if(TARGET ulpgate_onednn)
  set(onednn $<TARGET_FILE:ulpgate_onednn>)
endif()
if(TARGET ulpgate_openblas)
  set(openblas ${ULPGATE_OPENBLAS_LIBRARY}.0)
endif()
install(CODE "
  set(program [[$<TARGET_FILE:ulpgate>]])
  set(modules [[${onednn}]])
  set(loaded_at_run_time [[${openblas}]])
  set(compiled_in [[${compiled_in}]])
  set(runtime ${runtime})
  set(in_a_wheel ${SKBUILD})
  include([[${CMAKE_CURRENT_LIST_DIR}/bundle.cmake]])")

# A wheel has the Python package outside the installation.
install(FILES python/worker.py DESTINATION lib/ulpgate/python)
install(FILES python/on-request/torch_on_cpu.py DESTINATION lib/ulpgate/on-request RENAME torch.py)
install(FILES python/on-request/torch_on_gpu.py DESTINATION lib/ulpgate/on-request RENAME torch-gpu.py)
if(NOT SKBUILD)
  install(DIRECTORY python/ulpgate DESTINATION lib/ulpgate/python PATTERN __pycache__ EXCLUDE)
endif()
install(DIRECTORY python/cases python/example DESTINATION share/ulpgate/python
  PATTERN __pycache__ EXCLUDE PATTERN .pytest_cache EXCLUDE)

# DLPack has a folder of its own, so that it replaces nobody's copy.
install(TARGETS ulpgate_sdk EXPORT ulpgate INCLUDES DESTINATION include include/ulpgate/dlpack)
install(TARGETS ulpgate_cuda_host ulpgate_cuda_host_headers EXPORT ulpgate)
install(DIRECTORY harness/sdk/ulpgate harness/embed/ulpgate DESTINATION include)
install(FILES ${ULPGATE_DLPACK_DIR}/dlpack/dlpack.h DESTINATION include/ulpgate/dlpack/dlpack)
install(DIRECTORY baselines cases ci kernels/example DESTINATION share/ulpgate
  USE_SOURCE_PERMISSIONS PATTERN build EXCLUDE)
install(FILES cases.schema.json DESTINATION share/ulpgate)
install(FILES README.md DESTINATION share/doc/ulpgate)
install(DIRECTORY docs DESTINATION share/doc/ulpgate)

# The build folder is a CMake package too.
set(package lib/cmake/ulpgate)
export(EXPORT ulpgate NAMESPACE ulpgate:: FILE ${PROJECT_BINARY_DIR}/${package}/ulpgate-targets.cmake)
install(EXPORT ulpgate NAMESPACE ulpgate:: FILE ulpgate-targets.cmake DESTINATION ${package})
write_basic_package_version_file(${PROJECT_BINARY_DIR}/${package}/ulpgate-config-version.cmake
  COMPATIBILITY SameMajorVersion)
foreach(part config cuda functions)
  configure_file(cmake/ulpgate-${part}.cmake ${package}/ COPYONLY)
endforeach()
foreach(part config config-version cuda functions)
  install(FILES ${PROJECT_BINARY_DIR}/${package}/ulpgate-${part}.cmake DESTINATION ${package})
endforeach()

if(SKBUILD)
  install(FILES cmake/wheel-config.cmake RENAME ulpgate-config.cmake
    DESTINATION ${SKBUILD_DATA_DIR}/share/cmake/ulpgate)
  install(FILES ${PROJECT_BINARY_DIR}/${package}/ulpgate-config-version.cmake
    DESTINATION ${SKBUILD_DATA_DIR}/share/cmake/ulpgate)
elseif(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME ulpgate-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  include(CPack)
endif()
