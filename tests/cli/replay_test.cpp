#include "common/catch.h"
#include "common/project.h"

namespace ulpgate::test {
namespace {

TEST_CASE("a results file restores the variant, and gives the same wrong bits") {
  const Project project(matmul_case("m", planted("two_threads")) + "," + matmul_case("sound"));
  project.shell("ulpgate run --backend faulty --threads 3 --isa " + lowest_isa() +
                " --json ci.json; rm -r cases");
  const Ran ran = project.run("ulpgate repro ci.json");
  CHECK(ran.status == 1);
  CHECK_THAT(ran.of("m").platform, says(lowest_isa() + "-t3"));
  CHECK_THAT(ran.output, says("the inputs are the same bits") && says("with the same wrong bits") &&
                             !says("not restored"));
  const Ran other = project.shell("ulpgate repro ci.json --threads 1");
  CHECK(other.status == 0);
  CHECK_THAT(other.output, says("not restored  threads 3 -> 1") && says("it did not fail here"));
}

TEST_CASE("a bundle alone replays with another build folder, and `check` reads it") {
  const Project origin(R"({"name": "m", "op": "mul", )" + planted("tf32_inputs") + R"(,
      "inputs": {"a": {"values": [0.1, 0.7, "nan"]}, "b": {"shape": [50, 3]}}})");
  const Path bundle =
      origin.path(origin.run("ulpgate run --backend faulty --artifacts out").of("m").bundle);
  const Project elsewhere;
  std::filesystem::copy(bundle, elsewhere.path("bundle"), std::filesystem::copy_options::recursive);
  origin.shell("rm -r cases out");
  const std::string build = shell_word(build_folder().string());
  const Ran ran =
      elsewhere.shell("mkdir -p other/bin && cp " + build + "/bin/ulpgate other/bin && cp -r " +
                      build + "/lib other && other/bin/ulpgate repro bundle");
  CHECK_THAT(ran.output, says("the inputs are the same bits") && says("with the same wrong bits"));
  CHECK(elsewhere.has("bundle/inputs/b.npy"));
  CHECK(elsewhere.shell("ulpgate check bundle/case.json").status == 1);
}

TEST_CASE("a replay runs no launcher and loads no plugin that only its source names") {
  const Project project(matmul_case("m", planted("overrun")));
  project.write(
      "ulpgate.json",
      R"({"variants": {"wrapped": {"launcher": ["sh", "-c", "touch launched; exec \"$@\"", "sh"]}}})");
  project.shell(
      "ulpgate run --backend faulty --variant wrapped --artifacts out; mv out/* bundle; mv "
      "ulpgate.json cases bundle");
  CHECK(project.shell("rm launched").status == 0);
  CHECK_THAT(project.shell("ulpgate repro bundle").output,
             says(R"(the variant "wrapped" is not in this project's)"));
  CHECK_FALSE(project.has("launched"));
  project.shell("cp " + test_plugin("own_op") +
                R"( own.so; sed -i 's/"backend":"faulty"/"backend":"own.so"/' bundle/result.json)");
  CHECK_THAT(project.shell("ulpgate repro bundle").output, says("is no back end's name"));
}

TEST_CASE("in process, the same bits come out, and a crash is the program's own") {
  const Project project(matmul_case("m", planted("tf32_inputs")) + "," +
                        matmul_case("c", planted("crash")));
  project.run("ulpgate run --backend faulty");
  CHECK_THAT(project.shell("ulpgate repro results.json --filter m --in-process").output,
             says("the same wrong bits"));
  CHECK(project
            .shell("ulimit -c 0; ASAN_OPTIONS=handle_segv=0 TSAN_OPTIONS=handle_segv=0 "
                   "ulpgate repro results.json --filter c --in-process; exit $?")
            .status == 128 + 11);
  CHECK(project.shell("ulpgate repro results.json --in-process").status == 2);
}

TEST_CASE("an id may name a seed that its case does not list") {
  const Project project(matmul_case("m"));
  CHECK(project.run("ulpgate repro m:f32:seed=77 --backend faulty").verdict("m:f32:seed=77") ==
        "pass");
  CHECK_THAT(project.shell("ulpgate repro n:f32:seed=1").output,
             says(R"(did you mean "m:f32:seed=1"?)"));
}

TEST_CASE("shrink writes the smallest case, which fails the same way") {
  const Project project(matmul_case(
      "m",
      planted("repeated_term") + R"(, "dtypes": "bf16", "outputs": {"y": {"strides": [30, 1]}})"));
  project.run("ulpgate run --backend faulty");
  CHECK(project.shell("ulpgate shrink results.json --output small.json").status == 0);
  CHECK_THAT(project.read("small.json"), says(R"("a":{"shape":[17]})") && says("--threads 1") &&
                                             !says("strides") && !says("bf16"));
  CHECK(project.run("ulpgate run small.json --backend faulty").verdict("m/shrunk") == "fail");
  const std::string into_cases = "ulpgate shrink results.json --output cases/bug.json";
  CHECK(project.shell(into_cases + " && " + into_cases).status == 0);
  project.write_cases(matmul_case("m"));
  CHECK(project.shell("ulpgate shrink m:f32:seed=1 --backend faulty").status == 2);
}

TEST_CASE("audit says what is wrong with each tolerance and expectation, and what to write") {
  const auto audited = [](const std::string& keys) {
    return Project(matmul_case("m", keys)).shell("ulpgate audit --backend faulty");
  };
  CHECK_THAT(audited(R"("tolerance": {"atol": 1e-3})").output,
             says("no longer needed") && says(R"(remove "tolerance")") && !says("too loose"));
  CHECK_THAT(audited(R"("tolerance": {"atol": 100})").output, says("all zeros would pass"));
  CHECK_THAT(audited(R"("tolerance": {"atol": 5})").output,
             says("a dropped term would pass") && !says("all zeros"));
  CHECK_THAT(audited(R"("tolerance": {"rtol": 1e-7})").output, says("tighter than the budget"));
  CHECK_THAT(audited(planted("tf32_inputs") + R"(, "tolerance": {"atol": 0.05})").output,
             says(R"(write "arithmetic": {"inputs": "tf32"})"));
  const std::string rule = R"("platforms": {"expect": "fail", "reason": "old"})";
  CHECK_THAT(audited(rule).output,
             says("rule 1's expected failure") && says("no longer needed on faulty"));
  CHECK(audited(rule).status == 1);
  CHECK(audited(planted("overrun") + "," + rule).status == 0);
}

}  // namespace
}  // namespace ulpgate::test
