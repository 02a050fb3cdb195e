// Our choice among the engines of the real cuDNN, for GPUs that are only described to it.
#include <fmt/format.h>

#include "cases/instance.h"
#include "cases/suite.h"
#include "gpu/cases.h"

namespace ulpgate::test {
namespace {

using nlohmann::json;

// An instance of a convolution as a case of its own, without its bias or epilogue.
json bare_case(const Instance& instance, const Problem& problem) {
  json one = {{"name", instance.id()},
              {"op", problem.op},
              {"dtypes", name_of(instance.dtype)},
              {"deterministic", instance.source->deterministic},
              {"options", instance.source->options}};
  for (const auto& attribute : problem.attributes)
    std::visit([&](const auto& value) { one["attrs"][attribute.first] = value; }, attribute.second);
  for (const auto& [name, input] : problem.inputs) {
    if (!contains({"x", "w", "dy"}, name)) continue;
    one["inputs"][name] = {{"shape", input.shape}, {"fill", {{"constant", 0}}}};
    if (input.strides) one["inputs"][name]["strides"] = *input.strides;
  }
  return one;
}

// Each shipped convolution that is not empty, and the gradients of each forward one.
json shipped_convolutions() {
  json cases = json::array();
  const Suite suite = load_suite({source_folder() / "cases"});
  for (const Case& source : suite.cases) {
    if (!source.op.starts_with("conv") || source.name.starts_with("empty/")) continue;
    for (const Instance& instance : possible_instances(source)) {
      const Problem problem = problem_of(instance);
      if (problem.inputs.at("w").dtype != instance.dtype) continue;
      json one = cases.emplace_back(bare_case(instance, problem));
      if (source.op.ends_with("_grad")) continue;
      one["name"] = instance.id() + ":grad";
      one["op"] = source.op + "_grad";
      one["inputs"]["dy"] = {{"shape", problem.outputs.at("y").shape}, {"fill", {{"constant", 0}}}};
      cases.push_back(one);
    }
  }
  return cases;
}

struct Choice {
  Record record;
  Words notes;  // of all its engines, as the library has them
};

// By the name of the case. Each must get an engine.
std::map<std::string, Choice> choices_on(int sm, const json& cases) {
  const Project project;
  project.write("cases/main.json", json{{"format", 1}, {"cases", cases}}.dump());
  const Ran ran =
      project.run(fmt::format("STAND_IN_SM={} STAND_IN_NOTES=notes ulpgate run --backend {}", sm,
                              test_plugin("cudnn_stand_in")));
  INFO(ran.output);
  REQUIRE(ran.results.size() == cases.size());
  std::map<std::string, Words> notes;
  for (const std::string& line : split(project.read("notes"), '\n'))
    notes[line.substr(0, line.find(' '))] = split(line, ' ');
  std::map<std::string, Choice> choices;
  for (const Result& result : ran.results) {
    INFO(result.id);
    // The stand-in refuses to run the plan, which is all that is left to do.
    REQUIRE_THAT(result.message.at(0), says("cudnnBackendExecute"));
    Choice& choice = choices[case_name_in(result.id)] = {result.record, {}};
    for (const std::string& engine : split(result.record.implementation, '+'))
      std::ranges::copy(notes.at(engine), std::back_inserter(choice.notes));
  }
  return choices;
}

void check_against_notes(const std::string& name, const Choice& choice) {
  INFO(name << ": " << join(choice.notes, " "));
  for (const char* excluded :
       {"fft", "down_convert_inputs", "reduced_precision_reduction", "tile_13x13"})
    CHECK_FALSE(contains(choice.notes, excluded));
  CHECK(choice.record.nondeterministic == contains(choice.notes, "nondeterministic"));
  const bool special = contains(choice.notes, "tensor_core") || contains(choice.notes, "winograd");
  CHECK((choice.record.arithmetic != Arithmetic{}) == special);
  const bool plain_f32 = glob_match("*:f32:*", name) && !name.starts_with("gpu/conv-tf32");
  if (plain_f32 || name.starts_with("gpu/conv-pedantic"))
    CHECK_FALSE(contains(choice.notes, "tensor_core"));
}

void check_choices_on(int sm) {
  const json cases = shipped_convolutions();
  REQUIRE(cases.size() > 100);
  const auto choices = choices_on(sm, cases);
  json varying = json::array();
  for (json one : cases) {
    const Choice& choice = choices.at(one["name"]);
    check_against_notes(one["name"], choice);
    if (!contains(choice.notes, "nondeterministic")) continue;
    CHECK(one["deterministic"] == false);
    one["deterministic"] = true;
    varying.push_back(one);
  }
  for (const char* name :
       {"gpu/conv-tf32:f32:seed=1", "gpu/conv-tf32:f32:seed=1:grad",
        "resnet50/stage1-3x3:f16:batch=1:seed=1", "resnet50/stage1-3x3:bf16:batch=1:seed=1",
        "convnet/conv-grad:bf16:seed=1", "decoder/up-3x3:bf16:seed=1"}) {
    INFO(name);
    CHECK(contains(choices.at(name).notes, "tensor_core"));
  }
  REQUIRE_FALSE(varying.empty());
  for (const auto& [name, choice] : choices_on(sm, varying)) {
    check_against_notes(name, choice);
    CHECK_FALSE(contains(choice.notes, "nondeterministic"));
  }
}

TEST_CASE("each shipped convolution gets a fitting engine on an A100") { check_choices_on(80); }
TEST_CASE("each shipped convolution gets a fitting engine on an H100") { check_choices_on(90); }
TEST_CASE("each shipped convolution gets a fitting engine on a B200") { check_choices_on(100); }

}  // namespace
}  // namespace ulpgate::test
