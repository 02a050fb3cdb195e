// Each misbehaviour of a plugin is red, and names its culprit, in every command, with and without a
// baseline, as one op and inside a graph.
#include <fmt/format.h>

#include <random>

#include "common/catch.h"
#include "common/project.h"

namespace ulpgate::test {
namespace {

const std::vector<std::pair<std::string, std::string>> misbehaviours = {
    {"wrong", "outside the rounding budget"},
    {"wrong_later", "the first call passed"},
    {"wrong_then_unsupported", "outside the rounding budget"},
    {"wrong_then_no_memory", "outside the rounding budget"},
    {"old_result", "an old result"},
    {"vector_tail", "past the end of y"},
    {"adds_zero_past_the_end", "past the end of y"},
    {"reads_past_the_end", "a read was out of bounds"},
    {"relu_past_the_end", "past the end of y"},
    {"relu_past_the_scratch", "past the end of scratch buffer 1"},
    {"maximum_past_the_end", "a read was out of bounds"},
    {"unwritten", "still holds the poison"},
    {"overwrites_input", "the input a was overwritten"},
    {"scratch_overrun", "past the end of scratch buffer 1"},
    {"rounding_mode", "the rounding mode"},
    {"flush_to_zero", "flush-to-zero"},
    {"later_rows_differ", "a row's bits depend on the batch size"},
    {"crash_at_batch_one", "it fails at batch size 1"},
    {"crash", "Segmentation fault"},
    {"crash_after_fork", "Segmentation fault"},
    {"crash_in_release", "while the plan was being released, the worker died"},
    {"rounding_mode_in_release", "the rounding mode"},
    {"hang", "no answer within"},
    {"error", "a planted error"},
    {"open_error", "the back end did not open: a planted error on opening"}};

// The sizes leave a tail for vectors of 8.
std::string case_of(bool graph, std::mt19937& random) {
  const int width = 33 + 2 * static_cast<int>(random() % 100);
  const std::string add = graph ? R"("steps": [
      {"op": "relu", "inputs": {"x": "a"}, "outputs": {"y": "h"}},
      {"op": "add", "inputs": {"a": "h", "b": "b"}, "outputs": {"y": "y"}},
      {"op": "relu", "inputs": {"x": "y"}, "outputs": {"y": "z"}}])"
                                : R"("op": "add")";
  return fmt::format(R"({{"name": "m", {0}, "batch_sizes": 3, "batch_invariant": true,
      "inputs": {{"a": {{"shape": ["batch", {1}]}}, "b": {{"shape": ["batch", {1}]}}}}, "seeds": {2}}})",
                     add, width, 1 + random() % 1000);
}

// Calls check(project, command, graph) for each cell of the table.
template <class Check>
void for_each_cell(uint32_t seed, Check check) {
  std::mt19937 random(seed);
  for (const bool graph : {false, true}) {
    for (const bool with_baseline : {false, true}) {
      const Project project(case_of(graph, random));
      project.shell("cp " + test_plugin("misbehaving") + " .");
      project.write("ulpgate.json", R"({"plugins": ["misbehaving.so"]})");
      const std::string flags = " --backend misbehaving --platform here";
      if (with_baseline) REQUIRE(project.shell("ulpgate baseline update" + flags).status == 0);
      const std::string id = split(project.shell("ulpgate list" + flags).output, '\n').front();
      for (const std::string& command :
           {"run" + flags, std::string("hunt --seeds 2 --backend misbehaving"),
            join({"repro", id, flags}, " "), "baseline update" + flags}) {
        CAPTURE(graph, with_baseline, command, project.read("cases/main.json"));
        check(project, "ulpgate " + command, graph);
      }
    }
  }
}

TEST_CASE("the sound kernel is green in every cell") {
  for (const uint32_t seed : {1, 2, 3}) {
    for_each_cell(seed, [](const Project& project, const std::string& command, bool /*graph*/) {
      const Ran ran = project.run(command);
      INFO(ran.output);
      CHECK(ran.status == 0);
      CHECK(ran.count(Verdict::pass) == std::ssize(ran.results));
    });
  }
}

TEST_CASE("no misbehaviour is green in any cell, and each names its culprit") {
  uint32_t seed = 0;
  for (const auto& row : misbehaviours) {
    const std::string& name = row.first;
    CAPTURE(name);
    for_each_cell(++seed, [&](const Project& project, const std::string& command, bool graph) {
      const std::string baselines = "cat baselines/here/main.json 2> /dev/null";
      const std::string before = project.shell(baselines).output;
      const Ran ran = project.run(
          fmt::format("MISBEHAVE={} {}{}", name, command, name == "hang" ? " --timeout 0.5" : ""));
      INFO(ran.output);
      CHECK(ran.status == (name == "open_error" ? 3 : 1));
      REQUIRE_FALSE(ran.results.empty());
      CHECK(is_wrong(ran.results.front().verdict));
      CHECK_THAT(ran.output, says(row.second) && says("misbehaving"));
      if (graph && name != "open_error" && name != "hang")
        CHECK_THAT(ran.output, says("the first bad step is step 2 (add"));
      CHECK(project.shell(baselines).output == before);
    });
  }
}

}  // namespace
}  // namespace ulpgate::test
