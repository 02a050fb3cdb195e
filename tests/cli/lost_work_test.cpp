// Whatever goes wrong around a run, its work is kept and the right party is blamed.
#include <fmt/format.h>

#include "common/catch.h"
#include "common/project.h"

namespace ulpgate::test {
namespace {

const std::string here = " --backend faulty --platform here";
const std::string run = "ulpgate run" + here;
const std::string update = "ulpgate baseline update" + here;
const std::string sum =
    R"({"name": "sum", "op": "add", "inputs": {"a": {"shape": [16]}, "b": {"shape": [16]}}})";

// Starts the command, waits for the condition, sends the signal, and gives the command's status.
std::string signalled(const std::string& command, const std::string& condition,
                      const std::string& signal) {
  return fmt::format(
      "{} > log & harness=$!\nuntil {}; do sleep 0.05; done; kill -{} $harness; wait $harness",
      command, condition, signal);
}

TEST_CASE("a bundle that cannot be written costs only itself") {
  const Project project(matmul_case("bad", planted("overrun")) + "," + matmul_case("sound"));
  const std::string bundle = project.run(run + " --artifacts out").of("bad").bundle;
  const Ran ran =
      project.run(fmt::format("rm -r {0}; touch {0}; {1} --artifacts out", bundle, run));
  CHECK(ran.status == 1);
  CHECK(ran.verdict("sound") == "pass");
  CHECK_THAT(ran.output, says("no bundle: "));
}

TEST_CASE("an error in one job costs one result") {
  const Project project(matmul_case("sound") +
                        R"(, {"name": "m", "fallback": "gone", "inputs": {"x": {"shape": [4]}},
      "steps": {"op": "relu", "inputs": {"x": "x"}, "outputs": {"y": "y"}}},)" +
                        matmul_case("after"));
  // The fallback is there when the run is planned, and is removed as the second worker starts.
  project.write("ulpgate.json", R"({"plugins": ["gone.so"], "variants": {"v": {"launcher":
      ["sh", "-c", "[ -e started ] && rm -f gone.so; touch started; exec \"$@\"", "sh"]}}})");
  const Ran ran = project.run("cp " + test_plugin("misbehaving") +
                              " gone.so; ulpgate run --backend openblas --variant v --jobs 1");
  CHECK(ran.status == 1);
  CHECK(ran.count(Verdict::pass) == 2);
  CHECK_THAT(ran.message("m"), says("no fault of the kernel") && says("no such plugin file"));
}

TEST_CASE("a report on a full disk costs neither the others nor the update") {
  const Project project(matmul_case("m"));
  const Ran ran =
      project.shell(update + " --json /dev/full --junit junit.xml --markdown summary.md");
  CHECK(ran.status == 2);
  CHECK_THAT(ran.output, says("--json: cannot write /dev/full"));
  CHECK_THAT(project.read("summary.md"), says("OK: 1 result"));
  CHECK((project.has("junit.xml") && project.has("baselines/here/main.json")));
}

TEST_CASE("a killed run leaves the results that it had, and no report of an earlier run") {
  const Project project(matmul_case("sound"));
  const std::string command = run + " --jobs 2 --json results.json --markdown summary.md";
  project.shell("mkdir out; ln -s out/results.json out/summary.md .; " + command);
  project.write_cases(matmul_case("hangs", planted("hang")) + "," + matmul_case("one") + "," +
                      matmul_case("two"));
  for (const auto& [signal, status] : {std::pair("KILL", 137), std::pair("HUP", 129)}) {
    CHECK(project
              .shell(signalled("env --default-signal=HUP " + command, "grep -q two: results.json",
                               signal))
              .status == status);
    const Results results = read_results(project.path("results.json"));
    CHECK((results.interrupted && results.results.size() == 2));
    CHECK_THAT(project.read("summary.md"), says("INTERRUPTED"));
    project.shell("sed -i s/two/old/g out/results.json");
  }
}

TEST_CASE("a loss that falls below the smallest double passes") {
  const Project project(R"({"name": "m", "inputs": {"w": {"values": [1]}},
      "steps": [{"op": "mul", "inputs": {"a": "w", "b": "w"}, "outputs": {"y": "loss"}}],
      "train": {"loss": "loss", "parameters": "w", "iterations": 600, "rate": 0.25}})");
  CHECK(project.run(update).verdict("m") == "pass");
  CHECK(project.run(run + " --strict").status == 0);
}

TEST_CASE("a hunt keeps its findings if the search for causes is interrupted or runs out of time") {
  const Project project(matmul_case("a", planted("overrun")) + "," +
                        matmul_case("b", planted("crash")));
  // Once both have failed, no further worker starts.
  project.write(
      "ulpgate.json",
      R"({"variants": {"v": {"launcher": ["sh", "-c", "grep -qs cause log && sleep 100; exec \"$@\"", "sh"]}}})");
  const std::string hunt =
      "ulpgate hunt --backend faulty --variant v --seeds 1 --json results.json";
  for (const auto& [command, status] :
       {std::pair(signalled(hunt, "grep -qs 'seeking the cause' log", "INT"), 130),
        std::pair(hunt + " --time 0.1 > log", 1)}) {
    CHECK(project.shell("rm -f log\n" + command).status == status);
    const Results results = read_results(project.path("results.json"));
    REQUIRE(results.results.size() == 2);
    CHECK_THAT(results.results.at(1).message.back(), says("cut short"));
  }
}

TEST_CASE("no report overwrites a case file, a baseline or any other input") {
  const Project project(matmul_case("m"));
  project.write_cases(matmul_case("other"), "cases/other.json");
  project.write_cases(matmul_case("apart"), "more/apart.json");
  project.write("ulpgate.json", "{}");
  project.shell(update + "; ln -s cases/other.json link");
  const std::string contents = "cat ulpgate.json */*.json baselines/*/*";
  const std::string before = project.shell(contents).output;
  for (const char* command :
       {"run --json cases/main.json", "run cases/main.json --html cases/other.json",
        "run cases/main.json --json link", "run more --junit more/apart.json",
        "hunt --json cases/main.json", "run --json baselines/here/main.json",
        "run --json ulpgate.json", "repro m:f32:seed=1 --json cases/main.json",
        "platform --json cases/main.json", "shrink m:f32:seed=1 --output cases/main.json",
        "shrink m:f32:seed=1 --output cases/other.json",
        "shrink m:f32:seed=1 --output baselines/here/main.json"}) {
    CAPTURE(command);
    CHECK_THAT(project.shell(std::string("ulpgate ") + command + " --backend faulty").output,
               says("would overwrite"));
  }
  CHECK(project.shell(contents).output == before);
}

TEST_CASE("of runs that share a results file, the last one wins") {
  const Project project(matmul_case("m", R"("seeds": [1, 2, 3])"));
  CHECK(project
            .shell("for i in $(seq 12); do (" + run +
                   " --json results.json > /dev/null || echo failed) & done; wait")
            .output.empty());
  const Results results = read_results(project.path("results.json"));
  CHECK((!results.interrupted && results.results.size() == 3));
}

TEST_CASE("waiting for the baseline lock says so, and hears a signal") {
  const Project project(matmul_case("m"));
  project.run(update);
  for (const std::string& command : {update, std::string("ulpgate baseline accept results.json"),
                                     std::string("ulpgate baseline prune")}) {
    CHECK(project
              .shell("rm -f log; exec 9< baselines; flock 9\n" +
                     signalled(command + " 9<&-", "grep -qs 'waiting for the lock' log", "INT"))
              .status == 130);
  }
}

TEST_CASE("errors are kept by output, and each is compared with the baseline") {
  const Project project(R"({"name": "m", "op": "matmul_grad",
      "inputs": {"a": {"shape": [512, 4]}, "b": {"shape": [4, 8]}, "dy": {"shape": [512, 8]}}})");
  project.shell(update);
  const Record wrong = project.run("ULPGATE_FAULT=wrong_last_output " + run).of("m").record;
  CHECK(wrong.error.value().values == 32);
  CHECK((wrong.errors.at("db").rms > 10 && wrong.errors.at("da").rms < 1));
  project.shell(R"(sed -i 's/"db":\[[^,]*/"db":[0.01/' baselines/here/main.json)");
  const Ran ran = project.run(run + " --rejudge");
  CHECK(ran.verdict("m") == "regressed");
  CHECK_THAT(ran.message("m"), says("the rms error of db"));
}

TEST_CASE("a masked load at the end of an input passes under emulation", "[qemu]") {
  const Project project(sum);
  CHECK(project.run("ulpgate run --cpu " + emulated_cpu() + " --backend " + test_plugin("threaded"))
            .verdict("sum") == "pass");
}

TEST_CASE("what fails on every emulated CPU is not blamed on a cache size", "[qemu]") {
  const Project project(matmul_case("m", planted("emulated"), "1"));
  const Ran ran =
      project.run("ulpgate hunt --backend faulty --seeds 1 --cpu native," + emulated_cpu());
  CHECK(ran.of("m").depends_on.empty());
  CHECK_THAT(ran.message("m"), says("the emulator may be the cause"));
}

TEST_CASE("a kernel's threads may report and allocate at once") {
  const Project project(R"({"name": "m", "op": "relu", "inputs": {"x": {"shape": [1000]}}})");
  CHECK(project.run("ulpgate run --backend " + test_plugin("threaded")).verdict("m") == "pass");
}

TEST_CASE("a file size limit stops only what exceeds it, and is named") {
  const Project project(matmul_case("large", "", "100000") + "," + matmul_case("small"));
  const Ran ran = project.run("ulimit -f 4096; " + run);
  CHECK(ran.verdict("small") == "pass");
  CHECK_THAT(ran.message("large"), says("ulimit -f"));
}

TEST_CASE("closed standard streams change no verdict") {
  const Project project(matmul_case("bad", planted("overrun")) + "," + matmul_case("sound"));
  for (const char* streams : {" 2>&-", " <&- >&- 2>&-"}) {
    const Ran ran = project.run(run + streams);
    CHECK((ran.status == 1 && ran.count(Verdict::pass) == 1));
  }
}

TEST_CASE("a launcher or a kernel that forks hides no crash, and leaves no orphan") {
  const Project project(sum);
  project.write("ulpgate.json", R"({"defaults": {"backend": "./misbehaving.so"}, "variants": {
      "helper": {"launcher": ["sh", "-c", "sleep 1000 & \"$@\"", "sh"]}, "apart": {"launcher": ["setsid", "--wait"]}}})");
  project.shell("cp " + test_plugin("misbehaving") + " .");
  CHECK(project.run("MISBEHAVE=crash ulpgate run --variant helper --timeout 1000").verdict("sum") ==
        "crash");
  // Each process of the run holds the pipe, so `cat` ends only when the last of them has.
  for (const char* variant : {"default", "helper", "apart"}) {
    CAPTURE(variant);
    const std::string command =
        fmt::format("MISBEHAVE=hang_after_fork ulpgate run --variant {}", variant);
    CHECK(project.shell(fmt::format("{} --timeout 0.2 2>&1 | timeout 60 cat", command)).status ==
          0);
    CHECK(project
              .shell(fmt::format(
                  "rm -f log; {{ {}; }} 2>&1 | timeout 60 cat",
                  signalled(command + " 2> >(tee errors)", "grep -qs forked errors", "KILL") +
                      "; rm errors"))
              .status == 0);
  }
}

TEST_CASE("a damaged golden file is named, and no kernel is blamed") {
  const Project project(matmul_case("m", R"("golden": true)"));
  project.shell(update +
                "; printf abcd | dd of=$(ls baselines/here/*.golden/*) bs=1 seek=200 conv=notrunc");
  const Ran ran = project.shell(run);
  CHECK(ran.status == 2);
  CHECK_THAT(ran.output, says(".y.npy: the golden output is not the one that was recorded"));
}

TEST_CASE("a linked baseline is written through, and prune removes what a killed update left") {
  const Project project(matmul_case("m"));
  project.shell(
      update +
      "; mv baselines/here/main.json real.json; ln -s ../../real.json baselines/here/main.json");
  project.write_cases(matmul_case("m") + "," + matmul_case("more"));
  CHECK(project.shell(update + " && test -L baselines/here/main.json").status == 0);
  CHECK_THAT(project.read("real.json"), says("more:f32"));
  CHECK(project
            .shell("touch baselines/here/.old.json.tmp; ulpgate baseline prune > log; ls -A "
                   "baselines/here")
            .output == "main.json\n");
}

TEST_CASE("a word processor's characters are named, and shown whole") {
  const std::vector<std::pair<std::string, std::string>> texts = {
      {"{\u201cname\u201d: 1}", "a curly quote, \u201c"},
      {"{\"name\u201d: \"m\"}", "a curly quote, \u201d"},
      {"{\"name\":\u00a01}", "a no-break space"},
      {"{\"name\": \u00e9}", "\u00e9'"}};
  for (const auto& [text, cause] : texts) {
    const Project project(text);
    CHECK_THAT(project.shell("ulpgate list").output,
               says("main.json:2: not valid JSON") && says(cause));
    CHECK(project.shell("ulpgate list 2>&1 | iconv -f UTF-8 -t UTF-8").status == 0);
  }
}

}  // namespace
}  // namespace ulpgate::test
