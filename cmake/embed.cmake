# ulpgate_embed(SOURCE FOLDER FILES...) gives SOURCE the header "embedded.h", whose map `embedded`
# holds the text of each of the FILES in FOLDER, by name.
function(ulpgate_embed source folder)
  set(entries "")
  foreach(name IN LISTS ARGN)
    file(READ ${folder}/${name} text)
    string(APPEND entries "    {\"${name}\", R\"embedded(${text})embedded\"},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${name})
  endforeach()
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  file(CONFIGURE OUTPUT ${generated}/embedded.h @ONLY CONTENT [[
#include <map>
#include <string>

const std::map<std::string, std::string> embedded = {
@entries@};
]])
  set_property(SOURCE ${source} APPEND PROPERTY INCLUDE_DIRECTORIES ${generated})
endfunction()
