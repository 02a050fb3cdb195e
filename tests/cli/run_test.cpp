#include <set>

#include "common/catch.h"
#include "common/project.h"

namespace ulpgate::test {
namespace {

const std::string many =
    matmul_case("m", R"("seeds": [1, 2, 3], "batch_sizes": [0, 1, 12], "dtypes": ["f32", "bf16"])",
                R"("batch")");

TEST_CASE("the results file holds the keys of the contract") {
  const Project project(matmul_case("m", planted("tf32_inputs")));
  project.run("ulpgate run --backend faulty");
  const JsonNode root = JsonNode::parse(project.read("results.json"), "results");
  CHECK(root.at("format").integer() == 1);
  CHECK(root.at("platforms").members().size() == 1);
  const JsonNode result = root.at("results").items().at(0);
  const std::map<std::string, std::string> texts = {{"id", "m:f32:seed=1"}, {"case", "m"},
                                                    {"backend", "faulty"},  {"variant", "default"},
                                                    {"verdict", "fail"},    {"baseline", "new"}};
  for (const auto& [key, text] : texts) CHECK(result.at(key).text() == text);
  for (const char* key : {"message", "input_digest", "output_digest", "repro"}) {
    CHECK_FALSE(result.at(key).text().empty());
  }
  CHECK_FALSE(result.at("sampled").flag());
  CHECK(result.at("line").integer() == 2);
  CHECK(result.at("picture").at("histogram").items().size() == 10);
}

TEST_CASE("results do not depend on the number of jobs") {
  const Project project(many);
  CHECK(project.run("ulpgate run --backend faulty --jobs 1").count(Verdict::pass) == 18);
  const auto without_times = [&] {
    return project.shell(R"(grep -v '^"seconds"' results.json)").output;
  };
  const std::string alone = without_times();
  project.run("ulpgate run --backend faulty --jobs 5");
  CHECK(without_times() == alone);
}

TEST_CASE("inputs do not depend on the case's name, its place or the back end") {
  const Project project(matmul_case("one") + "," + matmul_case("two"));
  std::set<std::string> digests;
  const Ran ran = project.run("ulpgate run --backend onednn --backend openblas --threads 1,3");
  for (const Result& result : ran.results) digests.insert(result.record.input_digest);
  CHECK(ran.count(Verdict::pass) == 8);
  CHECK(digests.size() == 1);
}

TEST_CASE("list prints the ids that a filter selects") {
  const Project project(many);
  CHECK(project.shell("ulpgate list --filter '*bf16:batch=1?:*[12]'").output ==
        "m:bf16:batch=12:seed=1\nm:bf16:batch=12:seed=2\n");
}

TEST_CASE("a name is only ever text") {
  const std::string name = "-x ../é $(touch hit) '*\x1b[31m";
  const Project project;
  project.write_cases(matmul_case(R"(-x ../é $(touch hit) '*\u001b[31m)", planted("overrun")),
                      "cases/it's.json");
  const Ran ran = project.run("ulpgate run --backend faulty");
  CHECK_THAT(ran.output, !says("\x1b"));
  CHECK(project.run(ran.of(name).repro).verdict(name) == "fail");
  CHECK_FALSE(project.has("hit"));
}

TEST_CASE("an instance too large for memory is a skip that says so") {
  const Project project(matmul_case("vast", "", "10000000000") + "," + matmul_case("small"));
  const Ran ran = project.run("ulpgate run --backend faulty");
  CHECK(ran.status == 0);
  CHECK(ran.verdict("vast") == "skip");
  CHECK_THAT(ran.output, says("too large for this machine's memory"));
}

TEST_CASE("a run in which everything is skipped has run nothing") {
  const Project project(matmul_case("m", R"("dtypes": "f16")"));
  const Ran ran = project.shell("ulpgate run --backend openblas");
  CHECK(ran.status == 2);
  CHECK_THAT(ran.output, says("openblas: no f16 kernel"));
}

TEST_CASE("a requested ISA takes effect, or the status is 3") {
  const Project project(matmul_case("m"));
  CHECK_THAT(project.run("ulpgate run --backend onednn --isa " + lowest_isa()).of("m").platform,
             says(lowest_isa()));
  CHECK(project.shell("ulpgate run --backend onednn --isa avx10_2_amx").status == 3);
}

TEST_CASE("Ctrl-C stops the workers, and the results so far are written") {
  const Project project(matmul_case("first", planted("overrun")) + "," +
                        matmul_case("hangs", planted("hang")));
  const Ran ran = project.shell(R"(
      ulpgate run --backend faulty --jobs 1 --json results.json > log & harness=$!
      until grep -qs FAIL log && workers=$(cat /proc/$harness/task/*/children) && [ -n "$workers" ]
      do sleep 0.05; done
      kill -INT $harness; wait $harness; status=$?
      kill -0 $workers 2> /dev/null && exit 99; exit $status)");
  CHECK(ran.status == 130);
  const Results results = read_results(project.path("results.json"));
  CHECK(results.interrupted);
  CHECK(results.results.size() == 1);
}

TEST_CASE("colour and progress need a terminal, and colour respects NO_COLOR") {
  const Project project(matmul_case("m"));
  const std::string command = "ulpgate run --backend faulty";
  const std::string in_terminal = "TERM=xterm script -qec '" + command + "' /dev/null < /dev/null";
  CHECK_THAT(project.shell(command).output, !says("\x1b") && !says("[0/1]"));
  CHECK_THAT(project.shell("NO_COLOR= " + in_terminal).output, says("\x1b[32mOK") && says("[0/1]"));
  CHECK_THAT(project.shell("NO_COLOR=1 " + in_terminal).output, !says("\x1b[32m") && says("[0/1]"));
}

}  // namespace
}  // namespace ulpgate::test
