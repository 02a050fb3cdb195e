// What users built and stored with the first release works in this one. Keep this test for good.
#include <nlohmann/json.hpp>

#include "architecture/architectures.h"
#include "baseline/baseline_text.h"
#include "baseline/store.h"
#include "common/catch.h"
#include "common/project.h"
#include "ops/op.h"

namespace ulpgate::test {
namespace {

class Released : public Project {
 public:
  Released() {
    std::filesystem::copy(source_folder() / "tests/compat/release/project", path(""),
                          std::filesystem::copy_options::recursive);
    shell("cp " + test_plugin("released") + " .; mv results.json stored.json");
  }
};

const std::string baseline = "baselines/released-x86_64-generic/kernels.json";
// On Arm the default folder is another, but what x86 recorded must serve there too.
const std::string kernels = own_architecture().name == "x86_64"
                                ? "cases/kernels.json"
                                : "cases/kernels.json --platform released-x86_64-generic";

TEST_CASE(
    "its plugin gives its baseline's bits, and its lines are judged in full until an update") {
  const Released project;
  const std::string before = project.read(baseline);
  const Ran ran = project.run("ulpgate run --strict " + kernels);
  INFO(ran.output);
  CHECK(ran.status == 0);
  CHECK(ran.count(Verdict::pass) == 7);
  CHECK(ran.count(Verdict::skip) == 4);
  CHECK(ran.verdict("known") == "xfail");
  CHECK(contains(ran.of("golden").checks, "golden"));
  CHECK(std::ranges::none_of(ran.results, &Result::reused));
  CHECK(project.shell("ulpgate baseline prune").status == 0);
  CHECK(project.read(baseline) == before);

  CHECK(project.shell("ulpgate baseline update " + kernels).status == 0);
  // This machine has the bits of the one that recorded them, so the two share each line.
  CHECK(project.shell(R"(grep -c '"id"' )" + baseline).output == "8\n");
  CHECK(std::ranges::count(project.run("ulpgate run --strict " + kernels).results, true,
                           &Result::reused) == 7);
}

TEST_CASE("its baselines still catch a loss of accuracy, and an update keeps their history") {
  const Project project(matmul_case("m") + "," + matmul_case("other", R"("seeds": 2)"));
  const std::string flags = " --backend faulty --platform here";
  const Ran ran = project.run("ulpgate run" + flags);
  nlohmann::ordered_json file = {{"format", 1}};
  file["fingerprints"]["f"] =
      to_json(read_results(project.path("results.json")).platforms.at("here").fingerprint);
  for (const Result& result : ran.results) {
    auto& line = file["instances"][result.id] = to_json(result.judged, result.record);
    line["fingerprint"] = "f";
    line["error"].erase("independent");
    line.erase("other_digest");
  }
  project.write("baselines/here/main.json", json_line(file));
  const std::string worse = "ULPGATE_FAULT=triple_error ulpgate ";
  CHECK(project.run(worse + "run" + flags).count(Verdict::regressed) == 2);
  CHECK(project.shell(worse + "baseline update" + flags).status == 1);
  CHECK(project.read("baselines/here/main.json") == json_line(file));
  CHECK(project.shell("ulpgate baseline update --filter m" + flags).status == 0);
  CHECK_THAT(project.read("baselines/here/main.json"), says(R"({"format":2,)"));
  CHECK(project.run(worse + "run" + flags).count(Verdict::regressed) == 2);
}

TEST_CASE("its results render, replay and can be accepted") {
  const Released project;
  const Ran report =
      project.run("ulpgate report stored.json --html a.html --junit a.xml --markdown a.md");
  CHECK(report.status == 1);
  CHECK(report.results.size() == 13);
  CHECK_THAT(report.message("wrong"), says("outside the rounding budget"));
  CHECK_THAT(project.shell("ulpgate repro stored.json").output, says("with the same wrong bits"));
  CHECK(project.shell(report.of("wrong").repro).status == 1);
  const std::string before = render_baseline(read_baseline(project.path(baseline)));
  CHECK_THAT(project.shell("rm -r baselines; ulpgate baseline accept stored.json").output,
             says("8 added, 1 refused"));
  CHECK(project.read(baseline) == before);
  CHECK(project.shell("ulpgate report hunt.json").status == 0);
}

TEST_CASE("its bundle replays, checks and shrinks") {
  const Released project;
  project.shell("rm -r cases");
  CHECK_THAT(project.shell("ulpgate repro bundle").output,
             says("the inputs are the same bits") && says("with the same wrong bits"));
  CHECK(project.run("ulpgate check bundle/case.json").verdict("wrong") == "fail");
  CHECK_THAT(project.shell("ulpgate shrink bundle").output, says(R"("name": "wrong/shrunk")"));
}

// If a new attribute breaks this, mark it `added_later`.
TEST_CASE("every op's problem digest and inputs are those of the release") {
  const Released project;
  const Baseline pinned = read_baseline(project.path("baselines/pinned/ops.json"));
  const Ran ran = project.run("ulpgate run cases/ops.json --backend faulty --platform pinned");
  REQUIRE(ran.results.size() == pinned.lines.size());
  for (const auto& [id, lines] : pinned.lines) {
    const BaselineLine& line = lines.front().line;
    CAPTURE(id);
    CHECK(ran.of(id).record.problem_digest == line.record.problem_digest);
    CHECK(ran.of(id).record.input_digest == line.record.input_digest);
  }
  for (const std::string& op : op_names()) {
    CAPTURE(op);
    CHECK(pinned.lines.contains("op/" + op + ":f32:seed=1"));
  }
}

}  // namespace
}  // namespace ulpgate::test
