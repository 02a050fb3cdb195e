// Judging a part of a large product.
#include <fmt/format.h>

#include "common/catch.h"
#include "common/sample.h"

namespace ulpgate::test {
namespace {

TEST_CASE("sampled lines are distinct, and include both ends") {
  for (const int64_t count : {1, 7, 8, 9, 17, 100, 4097}) {
    for (const double share : {1e-6, 0.01, 0.2, 0.9}) {
      CAPTURE(count, share);
      const Indices lines = sampled_lines(count, share);
      CHECK(lines.front() == 0);
      CHECK(lines.back() == count - 1);
      CHECK(std::ranges::adjacent_find(lines, std::greater_equal()) == lines.end());
      CHECK(std::ssize(lines) <= share * count + 8);
    }
  }
}

TEST_CASE("a sample of a product holds each matrix's edges, and nothing twice") {
  const Sample sample(
      R"("op": "matmul", "inputs": {"a": {"shape": [2, 1, 150, 9]}, "b": {"shape": [2, 9, 131]}})");
  const Context context = {sample.problem, sample.inputs, {DType::f32}};
  const std::multiset<int64_t> taken = positions_in(reference_for(context, "y").sample(0.1));
  CHECK(std::ranges::adjacent_find(taken) == taken.end());
  CHECK(taken.size() < 4 * 150 * 131 / 5);
  int64_t edges_left_out = 0;
  for (int64_t i = 0; i < int64_t{4} * 150 * 131; ++i) {
    const bool on_an_edge = i / 131 % 150 % 149 == 0 || i % 131 % 130 == 0;
    edges_left_out += on_an_edge && !taken.contains(i) ? 1 : 0;
  }
  CHECK(edges_left_out == 0);
}

TEST_CASE("a sample has the whole reference's values") {
  for (
      const std::string keys : {
          R"("op": "matmul", "epilogue": [{"op": "gelu"}], "inputs": {"a": {"shape": [2, 70, 9]},
              "b": {"shape": [9, 50]}, "bias": {"shape": [50]}})",
          R"("op": "conv", "attrs": {"pads": [1, 1, 1, 1], "group": 2},
              "inputs": {"x": {"shape": [2, 4, 9, 9]}, "w": {"shape": [40, 2, 3, 3]}})",
          R"("op": "attention", "attrs": {"is_causal": true}, "inputs": {
              "q": {"shape": [1, 2, 40, 4]}, "k": {"shape": [1, 2, 40, 4]},
              "v": {"shape": [1, 2, 40, 4]}})",
          R"("op": "attention_grad", "inputs": {"q": {"shape": [2, 9, 4]}, "dy": {"shape": [2, 9, 4]},
              "k": {"shape": [1, 40, 4]}, "v": {"shape": [1, 40, 4]}})"}) {
    CAPTURE(keys);
    const Sample sample(keys);
    const std::string output = sample.problem.outputs.begin()->first;
    const Expected whole = sample.expected(output);
    const Context context = {sample.problem, sample.inputs, {DType::f32}};
    const Reference part = reference_for(context, output).sample(0.1);
    size_t seen = 0;
    size_t equal = 0;
    for (int64_t tile = 0; tile < part.tile_count; ++tile) {
      part.evaluate(tile, [&](const Indices& at, const Noisy& values) {
        const Expected expected = values.expected();
        for (size_t i = 0; i < at.size(); ++i, ++seen) {
          equal += expected.value[i] == whole.value[at[i]] &&
                   expected.deviation[i] == whole.deviation[at[i]];
        }
      });
    }
    CHECK((seen > 0 && seen < whole.value.size()));
    CHECK(equal == seen);
  }
}

// A product of ones, whose answer needs no kernel: 2 x 2500 x 2500 x 8000 is 1e11 flop.
struct Ones {
  explicit Ones(int64_t depth)
      : sample(fmt::format(R"("op": "matmul", "inputs": {{
            "a": {{"shape": [2500, {0}], "fill": {{"constant": 1}}}},
            "b": {{"shape": [{0}, 2500], "fill": {{"constant": 1}}}}}})",
                           depth)) {
    fill_tensor(outputs.at("y"), {Fill::Kind::constant, static_cast<double>(depth)}, 1, "y");
  }

  Judged judged() const {
    return sample.judged_outputs(outputs, {Explain::no, Sampling::if_large});
  }

  Sample sample;
  Tensors outputs = {{"y", Tensor(DType::f32, {2500, 2500})}};
};

TEST_CASE("up to 1e11 flop, every value is judged") {
  const Judged finding = Ones(8000).judged();
  CHECK(name_of(finding.verdict) == "pass");
  CHECK_FALSE(finding.sampled);
  CHECK(finding.error.values == 2500 * 2500);
}

TEST_CASE("above that, the probe still finds one wrong value that the sample leaves out") {
  const Ones ones(8001);
  ones.outputs.at("y").store(1235 * 2500 + 1358, std::vector<double>{8000});
  const Judged sampled = ones.judged();
  CHECK(name_of(sampled.verdict) == "pass");
  CHECK(sampled.sampled);
  CHECK_THAT(sampled.message, says("of 6,250,000 values of y were judged"));
  const Judged probed = ones.sample.probed(ones.outputs, {Explain::yes, Sampling::if_large});
  CHECK(name_of(probed.verdict) == "fail");
  CHECK_FALSE(probed.sampled);
  CHECK_THAT(probed.message, says("1 of 6,250,000 values"));
  CHECK_THAT(probed.message, says("y[1235,1358] = 8000"));
}

}  // namespace
}  // namespace ulpgate::test
