#include "common/catch.h"
#include "common/project.h"

namespace ulpgate::test {
namespace {

const std::string here = " --backend faulty --platform here";
const std::string run = "ulpgate run" + here;
const std::string update = "ulpgate baseline update" + here;
const std::string file = "baselines/here/main.json";
const std::string sequential = R"("options": {"faulty": {"method": "sequential"}})";

TEST_CASE("results go from new to same, and to stale when the case is edited") {
  const Project project(matmul_case("m"));
  CHECK(project.run(run).change("m") == "new");
  CHECK(project.shell(run + " --strict").status == 1);
  CHECK(project.shell(update + " --dry-run").status == 0);
  CHECK_FALSE(project.has("baselines"));
  CHECK(project.shell(update).status == 0);
  const std::string first = project.read(file);
  CHECK(project.run(run).change("m") == "same");
  CHECK(project.shell("cd cases && " + run + " --strict").status == 0);
  project.shell(update);
  CHECK(project.read(file) == first);
  project.write_cases(matmul_case("m", "", "9"));
  CHECK(project.run(run).change("m") == "stale");
}

TEST_CASE("a stored pass saves the reference only while nothing else has changed") {
  const Project project(matmul_case("m"));
  project.shell(update);
  CHECK(project.run(run).of("m").reused);
  CHECK_FALSE(project.run(run + " --rejudge").of("m").reused);
  CHECK(project.run("ULPGATE_FAULT=overrun " + run).verdict("m") == "fail");
  project.write_cases(matmul_case("m", R"("tolerance": {"exact": true})"));
  CHECK(project.run(run).verdict("m") == "fail");
  project.write_cases(matmul_case("m"));
  project.shell(R"(sed -i 's/"digests"/"judge":0,&/' )" + file);
  CHECK_FALSE(project.run(run).of("m").reused);
}

TEST_CASE("a threefold loss of accuracy within budget is regressed, and can be accepted") {
  const Project project(matmul_case("m"));
  const std::string worse = "ULPGATE_FAULT=triple_error ";
  project.shell(update);
  const std::string before = project.read(file);
  const Ran ran = project.run(worse + run);
  CHECK(ran.status == 1);
  CHECK(ran.verdict("m") == "regressed");
  CHECK(ran.change("m") == "worse");
  CHECK_THAT(ran.output, says("baseline  error 0."));
  CHECK(project.shell(ran.of("m").repro).status == 1);
  CHECK(project.shell("ulpgate baseline accept results.json").status == 1);
  CHECK(project.shell(worse + update).status == 1);
  CHECK(project.read(file) == before);
  CHECK(project.shell("ulpgate baseline accept results.json --accept-regressions").status == 0);
  CHECK(project.shell(worse + run + " --strict").status == 0);
  CHECK(project.run(run).change("m") == "drift");
}

TEST_CASE("on other hardware a loss is only reported") {
  const Project project(matmul_case("m"));
  project.shell(update + R"( && sed -i 's/"cpu":"/"cpu":"other /' )" + file);
  const Ran ran = project.run("ULPGATE_FAULT=triple_error " + run);
  CHECK(ran.status == 0);
  CHECK(ran.change("m") == "worse");
  CHECK_THAT(ran.of("m").explanation, says("cpu other "));
}

TEST_CASE("looser arithmetic and a new skip are regressions") {
  const Project project(matmul_case("loose") + "," + matmul_case("skipped"));
  project.shell(update);
  project.write_cases(matmul_case("loose", R"("arithmetic": {"inputs": "tf32"})") + "," +
                      matmul_case("skipped", R"("platforms": {"skip": true, "reason": "why"})"));
  CHECK(project.run(run).count(Verdict::regressed) == 2);
}

TEST_CASE("an update refuses wrong results, and touches nothing outside its selection") {
  const Project project(matmul_case("a") + "," + matmul_case("b"));
  project.shell(update + " && cp -r baselines/here baselines/there");
  const std::string before = project.read(file);
  CHECK(project.shell("ULPGATE_FAULT=tf32_inputs " + update + " --accept-regressions").status == 1);
  CHECK(project.read(file) == before);
  project.write_cases(matmul_case("a", sequential) + "," + matmul_case("b", sequential));
  CHECK(project.shell(update + " --filter a").status == 0);
  const Ran ran = project.run(run);
  CHECK(ran.change("a") == "same");
  CHECK(ran.change("b") == "stale");
  CHECK(project.read("baselines/there/main.json") == before);
  CHECK_THAT(project.shell("ulpgate baseline diff there here").output, says("1 same, 1 stale"));
}

TEST_CASE("concurrent updates keep each other's lines") {
  const Project project(matmul_case("m", R"("seeds": [1, 2, 3, 4, 5, 6, 7, 8])"));
  project.shell("for i in $(seq 8); do " + update + " --filter \"*seed=$i\" & done; wait");
  CHECK(project.shell(run + " --strict").status == 0);
}

TEST_CASE("a write that fails or is killed leaves the old file whole") {
  const Project project(matmul_case("m"));
  project.shell(update);
  const std::string before = project.read(file);
  project.write_cases(matmul_case("m", R"("seeds": [1, 2, 3, 4, 5, 6, 7, 8])"));
  project.run(run);
  const std::string accept = "ulpgate baseline accept results.json";
  const Ran full = project.shell("ulimit -f 1; " + accept);
  CHECK(full.status == 2);
  CHECK_THAT(full.output, says("cannot write"));
  CHECK(project.read(file) == before);

  CHECK(project
            .shell("cp " + test_plugin("killed_at_fsync") +
                   " kill.so; LD_PRELOAD=./kill.so ASAN_OPTIONS=verify_asan_link_order=0 " +
                   accept + "; exit $?")
            .status == 128 + 9);
  CHECK(project.read(file) == before);
  CHECK(project.shell(accept + " && " + run + " --strict").status == 0);
  CHECK(project.shell("ls -A baselines/here").output == "main.json\n");
}

TEST_CASE("a damaged baseline is an error, and is never overwritten") {
  const Project project(matmul_case("m"));
  project.shell(update);
  project.shell(run + " --json kept.json");
  const std::string whole = project.read(file);
  for (const std::string& damaged :
       {"<<<<<<< HEAD\n" + whole, whole.substr(0, 200), std::string()}) {
    project.write(file, damaged);
    for (const std::string& command :
         {run, update, std::string("ulpgate baseline accept kept.json"),
          std::string("ulpgate baseline prune")}) {
      const Ran ran = project.shell(command);
      CHECK(ran.status == 2);
      CHECK_THAT(ran.output, says(file) && says("damaged"));
    }
    CHECK(project.read(file) == damaged);
  }
}

TEST_CASE("a baseline checked out with Windows line ends is the same baseline") {
  const Project project(matmul_case("m"));
  CHECK(
      project.shell(update + " && sed -i 's/$/\\r/' " + file + " && " + run + " --strict").status ==
      0);
}

TEST_CASE("prune drops orphans, and keeps what another platform's rule can produce") {
  const std::string kept =
      matmul_case("kept", R"("platforms": {"when": {"threads": 1}, "seeds": 9})");
  const Project project(kept + "," + matmul_case("gone", "", "9"));
  project.write_cases(matmul_case("elsewhere", "", "10"), "cases/sub/other.json");
  project.shell(update + " --threads 1");
  CHECK(project.has("baselines/here/sub/other.json"));
  project.write_cases(kept);
  CHECK_THAT(project.shell("rm -r cases/sub; ulpgate baseline prune").output,
             says("1 unchanged, 2 removed"));
  CHECK_FALSE(project.has("baselines/here/sub"));
  CHECK_THAT(project.read(file), says("kept:f32:seed=9") && !says("gone"));
}

TEST_CASE("a results file cannot lead a write out of the baselines") {
  const Project project(matmul_case("m"));
  project.run(run);
  const Ran ran = project.shell(R"(sed -i 's|"baseline_file":"|&../../|' results.json
                                   ulpgate baseline accept results.json)");
  CHECK(ran.status == 2);
  CHECK_FALSE(project.has("main.json"));
}

}  // namespace
}  // namespace ulpgate::test
