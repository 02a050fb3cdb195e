#include "common/catch.h"
#include "common/project.h"

namespace ulpgate::test {
namespace {

TEST_CASE("the five incidents are caught and explained") {
  const Ran ran = Project().shell("ULPGATE=$(command -v ulpgate) " +
                                  shell_word((source_folder() / "scripts/incidents").string()));
  INFO(ran.output);
  CHECK(ran.status == 0);
  CHECK_THAT(ran.output, says("all five were caught"));
}

}  // namespace
}  // namespace ulpgate::test
