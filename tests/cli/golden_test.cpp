#include "common/catch.h"
#include "common/project.h"

namespace ulpgate::test {
namespace {

const std::string own =
    R"({"name": "g", "op": "stretch", "golden": true, "attrs": {"factor": 1.5}, "tolerance": {"atol": 1e-3},
    "inputs": {"x": {"shape": [4, 5]}}, "outputs": {"y": {"shape": [4, 5]}}})";
const std::string flags = " --platform here --backend " + test_plugin("own_op");
const std::string run = "ulpgate run" + flags;
const std::string update = "ulpgate baseline update" + flags;
const std::string count_files = "find baselines -name '*.npy' | wc -l";

TEST_CASE("a plugin's own op is compared with its golden output, under the case's tolerance") {
  const Project project(own);
  CHECK(project.run(run).verdict("g") == "inconclusive");
  CHECK(project.shell(update).status == 0);
  CHECK(project.shell(run + " --strict").status == 0);
  const Ran near = project.run("OFFSET=1e-4 " + run);
  CHECK(near.verdict("g") == "pass");
  CHECK(near.change("g") == "drift");
  const Ran far = project.run("OFFSET=0.1 " + run);
  CHECK(far.verdict("g") == "fail");
  CHECK_THAT(far.message("g"), says("against the golden y, 20 of 20 values are outside"));

  CHECK(project.shell("ulpgate baseline accept results.json").status == 1);
  CHECK(project.shell("ulpgate baseline accept results.json --accept-regressions").status == 0);
  CHECK(project.shell("OFFSET=0.1 " + run + " --strict").status == 0);
  CHECK(project.shell(count_files).output == "1\n");
  project.write_cases(matmul_case("other"));
  CHECK(project.shell("ulpgate baseline prune > /dev/null; ls baselines").output.empty());
}

TEST_CASE("a golden case keeps its own op when a built-in one takes the name") {
  const Project project(std::string(own).replace(own.find("stretch"), 7, "attention_grad"));
  CHECK(project.shell(update).status == 0);
  CHECK(project.run(run).verdict("g") == "pass");
  CHECK(project.run("OFFSET=0.1 " + run).verdict("g") == "fail");
  const Ran beside_ours =
      project.run("ulpgate run --backend faulty --backend " + test_plugin("own_op"));
  CHECK(beside_ours.count(Verdict::skip) == 1);
}

TEST_CASE("a golden failure replays from its results and its bundle, with no baseline at hand") {
  const Project project(own);
  project.shell(update);
  const std::string bundle = project.run("OFFSET=0.1 " + run + " --artifacts kept").of("g").bundle;
  project.shell("rm -r baselines cases");
  for (const std::string& source : Words{"results.json", bundle}) {
    const std::string repro = "ulpgate repro " + source + " --backend " + test_plugin("own_op");
    CHECK(project.shell("OFFSET=0.1 " + repro).status == 1);
    CHECK(project.shell(repro + " --strict").status == 0);
  }
}

TEST_CASE("a hunt says that it could not judge an own op's values") {
  CHECK_THAT(Project(own).shell("ulpgate hunt --seeds 3 --backend " + test_plugin("own_op")).output,
             says("3 trials said nothing of the values"));
}

TEST_CASE("a lost golden file is a clear error") {
  const Project project(own);
  const Ran ran = project.shell(update + "; rm baselines/here/main.json.golden/*; " + run);
  CHECK(ran.status == 2);
  CHECK_THAT(ran.output, says(".y.npy: cannot read it"));
}

TEST_CASE("a known op is held to its budget and to its golden output") {
  const Project project(matmul_case("m", R"("golden": true)"));
  const std::string here = " --backend faulty --platform here";
  CHECK(
      project.shell("ULPGATE_FAULT=tf32_inputs ulpgate baseline update --accept-regressions" + here)
          .status == 1);
  project.shell("ulpgate baseline update" + here);
  CHECK(project.run("ulpgate run" + here).verdict("m") == "pass");
  CHECK(project.run("ULPGATE_FAULT=batch_variant ulpgate run" + here).verdict("m") == "fail");
}

}  // namespace
}  // namespace ulpgate::test
