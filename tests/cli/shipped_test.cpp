#include "common/catch.h"
#include "common/project.h"

namespace ulpgate::test {
namespace {

TEST_CASE("the shipped cases pass on the real libraries, and each known bug is still caught") {
  const Ran ran = Project().run("ulpgate run --rejudge --backend onednn --backend openblas " +
                                shell_word((source_folder() / "cases").string()));
  INFO(ran.output);
  CHECK(ran.status == 0);
  CHECK(ran.count(Verdict::pass) > 150);
  CHECK(ran.count(Verdict::inconclusive) == 0);
  CHECK(ran.count(Verdict::xfail) > 0);
}

}  // namespace
}  // namespace ulpgate::test
