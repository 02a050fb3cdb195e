// The exact probe's projection, which must clear what is right and nothing else.
#include <fmt/format.h>

#include <set>

#include "cases/generate.h"
#include "common/catch.h"
#include "common/sample.h"
#include "ops/probe.h"
#include "problem/case_rng.h"

namespace ulpgate::test {
namespace {

struct Probe {
  explicit Probe(Sample from) : sample(std::move(from)) {
    fill_probe(sample.problem, sample.inputs, 1);
    outputs = sample.ideal_outputs();
  }

  std::multiset<int64_t> suspects(const std::string& name) const {
    const Context context = {
        sample.problem, sample.inputs, {.accumulator = sample.problem.dtype, .exact_sums = true}};
    return positions_in(reference_for(context, name).suspects(outputs.at(name)));
  }

  std::string verdict() const { return name_of(sample.probed(outputs, {Explain::no}).verdict); }

  void set(const std::string& name, int64_t index, double value) const {
    outputs.at(name).store(index, std::vector{value});
  }

  Sample sample;
  Tensors outputs;
};

void check_output(const Probe& probe, const std::string& name, CaseRng& rng) {
  CHECK(probe.suspects(name).empty());
  const int64_t index = rng.between(0, probe.outputs.at(name).count() - 1);
  const double right = probe.outputs.at(name).at(index);
  for (const double wrong : {right + 1, right - 0.25, right + 0x1p32, 0x1p64, double{NAN}}) {
    CAPTURE(index, wrong);
    probe.set(name, index, wrong);
    CHECK(probe.suspects(name).count(index) == 1);
    CHECK(probe.verdict() == "fail");
  }
  probe.set(name, index, right);
}

TEST_CASE("any one wrong value is found, in every sum of products") {
  CaseRng rng(8);
  std::set<std::string> checked;
  for (const std::string op : {"matmul", "conv", "conv_transpose"}) {
    for (uint64_t seed = 0; seed < 24; ++seed) {
      const Sample sample(generated_case(*find_op(seed % 2 == 0 ? op : op + "_grad"), seed,
                                         {.dtypes = {DType::f32, DType::f64}}));
      if (!has_probe(sample.problem, {})) continue;
      const Probe probe(sample);
      const Context context = {
          sample.problem, sample.inputs, {.accumulator = sample.problem.dtype, .exact_sums = true}};
      for (const auto& [name, output] : probe.outputs) {
        if (output.count() == 0 || !reference_for(context, name).suspects) continue;
        CAPTURE(sample.source.name, name);
        check_output(probe, name, rng);
        checked.insert(sample.problem.op);
      }
    }
  }
  CHECK(checked.size() == 6);
}

TEST_CASE("errors that cancel in a plain sum are found, and only their row is computed") {
  const Probe probe(Sample(R"("op": "matmul", "inputs": {"a": {"shape": [2, 520, 200]},
      "b": {"shape": [200, 540]}, "bias": {"shape": [540]}})"));
  const int64_t row = 1039;
  probe.set("y", row * 540, probe.outputs.at("y").at(row * 540) + 1);
  probe.set("y", row * 540 + 539, probe.outputs.at("y").at(row * 540 + 539) - 1);
  const Indices whole_row = index_range(row * 540, 540);
  on_each_simd_target([&] {
    CHECK(probe.suspects("y") == std::multiset<int64_t>(whole_row.begin(), whole_row.end()));
  });
}

TEST_CASE("a sum that its type must round is a suspect, and passes") {
  const Sample sample(R"("op": "matmul", "dtypes": "bf16", "inputs": {
      "a": {"shape": [2, 257], "fill": {"constant": 1}},
      "b": {"shape": [257, 3], "fill": {"constant": 1}}})");
  const Tensors outputs = sample.ideal_outputs();
  REQUIRE(outputs.at("y").at(0) == 256);
  CHECK(name_of(sample.probed(outputs, {Explain::no}).verdict) == "pass");
}

}  // namespace
}  // namespace ulpgate::test
