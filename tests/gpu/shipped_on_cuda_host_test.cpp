#include "gpu/cases.h"

namespace ulpgate::test {
namespace {

TEST_CASE("the shipped cases pass on cuda-host, each in all four types") {
  const Project project;
  for (const auto& entry : std::filesystem::directory_iterator(source_folder() / "cases")) {
    if (entry.path().extension() == ".json") add_in_all_types(project, entry.path());
  }
  Ran ran = project.run("ulpgate run --backend cuda-host");
  // Ops, epilogues and, of the fused ops, types for which there is no kernel.
  std::erase_if(ran.results, [](const Result& result) {
    return result.verdict == Verdict::skip && result.message.at(0).starts_with("no ");
  });
  check_passes(ran);
  CHECK(ran.results.size() > 500);
}

TEST_CASE("every formula of llm.json has a kernel") {
  const Ran ran = Project().run("ulpgate run --backend cuda-host " +
                                shell_word((source_folder() / "cases/llm.json").string()));
  check_passes(ran);
  CHECK(ran.results.size() > 100);
}

}  // namespace
}  // namespace ulpgate::test
