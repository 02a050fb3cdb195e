// The ways in which references save time and memory, each against the plain way.
#include <fmt/format.h>

#include <atomic>

#include "common/catch.h"
#include "common/sample.h"
#include "formula/compile.h"
#include "formula/staging.h"
#include "judge/assess.h"
#include "ops/attention_head.h"
#include "reference/rows.h"

namespace ulpgate::test {
namespace {

// As a share of the size of `b`.
double distance(const std::vector<double>& a, const std::vector<double>& b) {
  REQUIRE(a.size() == b.size());
  double apart = 0;
  double size = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    apart += std::abs(a[i] - b[i]);
    size += std::abs(b[i]);
  }
  return apart / size;
}

void check_alike(const Expected& a, const Expected& b) {
  CHECK(distance(a.value, b.value) < 1e-12);
  CHECK(distance(a.deviation, b.deviation) < 1e-6);
}

Expected whole(const Reference& reference, int64_t count) {
  Noisy all = Noisy::zeros(DType::f32, count);
  for (int64_t tile = 0; tile < reference.tile_count; ++tile)
    reference.evaluate(tile, [&](const Indices& at, const Noisy& part) { all.assign(at, part); });
  return all.expected();
}

TEST_CASE("a long row is computed in pieces, with the values and the noise of the whole") {
  const int64_t length = longest_whole_row + 77;
  const Sample sample(fmt::format(
      R"("op": "softmax", "attrs": {{"axis": 0}}, "inputs": {{"x": {{"shape": [{}, 2]}}}})",
      length));
  const Context context = sample.context();
  const RowLayout layout({length, 2}, {0});
  const RowFormula formula = [](const Rows& rows) {
    const Noisy x = rows.load("x");
    const Noisy powers = exp(x - rows.max(x));
    const Indices places(rows.numbers.size(), piece_length + 3);
    return powers / rows.sum(powers) * rows.pick(x, places);
  };
  const Reference pieces = per_element(context, layout, formula);
  CHECK(pieces.tile_count == 2 * divide_up(length, piece_length));
  const Rows rows(context, layout, {0, 1});
  Noisy at_once = Noisy::zeros(DType::f32, 2 * length);
  at_once.assign(rows.positions, formula(rows));
  check_alike(whole(pieces, 2 * length), at_once.expected());
}

TEST_CASE("so is a formula's long reduction") {
  const Sample sample(
      R"json("op": "own", "inputs": {"x": {"shape": [2, 300, 500]}}, "outputs": {"y": {}},
      "formula": "y = sum(x, axis=(1, 2)) + max(x, axis=(1, 2)) + min(x * 2, axis=(1, 2))")json");
  const Context context = sample.context();
  const RowLayout layout({2, 300, 500}, {1, 2});
  const Rows rows(context, layout, {0, 1});
  const Noisy x = rows.load("x");
  check_alike(sample.expected(), (rows.sum(x) + rows.max(x) - rows.max(-(2 * x))).expected());
  CHECK(judging_bytes(sample.problem) < 1'000'000);
}

TEST_CASE("in pieces too, a zero point has its noise, and no operand is computed again for each") {
  const Sample shifted(
      R"json("op": "own", "formula": "y = max(x)", "outputs": {"y": {}}, "inputs": {
      "x": {"shape": [140000], "dtype": "u8", "scale": "s", "zero_point": "z"},
      "s": {"values": 0.1}, "z": {"values": 254, "dtype": "u8"}})json");
  const Noisy loaded = shifted.context().load("x", index_range(0, 140000));
  CHECK(shifted.expected().deviation[0] >= maxima(loaded, 1).expected().deviation[0]);

  const Sample scanned(R"json("op": "own", "formula": "y = sum(cumsum(x, axis=0))",
      "inputs": {"x": {"shape": [140000]}}, "outputs": {"y": {}})json");
  const Program program = compile(scanned.problem);
  CHECK(Staging(program, program.outputs.at("y")).stages().size() == 2);
}

TEST_CASE("a head's plain sums have the noise that its values give them one by one") {
  // The last is too large to be held.
  for (const int64_t keys : {2, 37, 80'000}) {
    for (const std::string fill : {R"({"normal": [0, 1]})", R"({"integers": [-2, 2]})"}) {
      const Sample sample(fmt::format(
          R"("op": "attention", "inputs": {{"q": {{"shape": [1, 21], "fill": {1}}},
          "k": {{"shape": [{0}, 21], "fill": {1}}}, "v": {{"shape": [{0}, 1]}}}})",
          keys, fill));
      for (const Arithmetic& declared :
           {Arithmetic(), Arithmetic{.inputs = "tf32"}, Arithmetic{.tensor_cores = {"a100"}}}) {
        if (keys > 100 && declared != Arithmetic()) continue;
        CAPTURE(keys, fill, describe(declared));
        const Context context = context_for(sample.problem, sample.inputs, declared);
        const HeadMatrix matrix(context, "k", index_range(0, keys, 21), 21);
        REQUIRE(matrix.is_plain());
        const Noisy by_row = context.load("k", index_range(0, keys * 21));
        const Noisy by_column =
            context.load("k", offsets_of_range(0, keys * 21, {21, keys}, {1, 21}));
        const Noisy query = context.load("q", index_range(0, 21));
        const Noisy weights = exp(context.load("v", index_range(0, keys)));
        for (const Witness witness : {Witness::no, Witness::yes}) {
          check_alike(matrix.row_sums(query, matrix.all_rows(), witness).expected(),
                      weighted_sums(by_row, query, keys, context.model, witness).expected());
          check_alike(matrix.column_sums(weights, matrix.all_rows(), witness).expected(),
                      weighted_sums(by_column, weights, 21, context.model, witness).expected());
        }
      }
    }
  }
}

TEST_CASE("leaving a query's hidden keys out changes neither its output nor its budget") {
  const Sample sample(R"("op": "attention", "dtypes": "bf16",
      "attrs": {"is_causal": true, "left_window_size": 20}, "inputs": {
      "q": {"shape": [70, 16]}, "k": {"shape": [70, 16]}, "v": {"shape": [70, 16]}})");
  const Context context = sample.context();
  const AttentionLayout layout(sample.problem);
  const AttentionHead head(context, layout, 0, 0);
  for (const int64_t query : {0, 1, 20, 37, 69}) {
    CAPTURE(query);
    const AttentionRow visible = head.visible_row(query, Witness::no);
    CHECK(visible.keys.size() <= 21 + 15);
    check_alike(head.output(query, visible, Witness::no).expected(),
                head.output(query, head.row(query, Witness::no), Witness::no).expected());
  }
}

TEST_CASE("a mapped input gives the reference of its copy") {
  for (const std::string keys :
       {R"("op": "matmul", "inputs": {"a": {"shape": [9, 200]}, "b": {"shape": [200, 70]}})",
        R"("op": "conv", "attrs": {"pads": [1, 1, 1, 1]},
              "inputs": {"x": {"shape": [2, 3, 9, 9]}, "w": {"shape": [5, 3, 3, 3]}})",
        R"("op": "attention", "inputs": {
              "q": {"shape": [3, 8]}, "k": {"shape": [40, 8]}, "v": {"shape": [40, 8]}})",
        R"json("op": "own", "formula": "y = concatenate([x, x]).T @ concatenate([x, x])",
              "inputs": {"x": {"shape": [7, 5]}}, "outputs": {"y": {}})json"}) {
    CAPTURE(keys);
    Sample sample(keys);
    for (auto& [name, input] : sample.inputs) {
      input = input.mapped(DType::f32, [](int64_t index, std::span<double> values) {
        for (double& value : values) value *= index++ % 3 == 0 ? 2 : -1;
      });
    }
    const Expected of_mapped = sample.expected();
    sample.inputs = copy_of(sample.inputs);
    CHECK(of_mapped.value == sample.expected().value);
    CHECK(of_mapped.deviation == sample.expected().deviation);
  }
}

TEST_CASE("large weights are dequantised as they are read, to the same values") {
  const Sample sample(R"("op": "matmul", "inputs": {"a": {"shape": [1, 4100]},
      "b": {"shape": [4100, 4100], "dtype": "i8", "scale": "s", "zero_point": "z"},
      "s": {"shape": [41, 4100]}, "z": {"shape": [41, 4100], "dtype": "i8"}})");
  const Tensor seen = sample.context().inputs.at("b");
  REQUIRE(seen.is_mapped());
  const Indices places = index_range(5, 2000, 8191);
  std::vector<double> expected;
  for (const int64_t i : places) {
    const int64_t group = i / 4100 / 100 * 4100 + i % 4100;
    expected.push_back(
        round_to(DType::f32, (sample.inputs.at("b").at(i) - sample.inputs.at("z").at(group)) *
                                 sample.inputs.at("s").at(group)));
  }
  CHECK(seen.gather(places) == expected);
  CHECK(seen.load(places[7] - 1000, 1001).back() == expected[7]);
}

TEST_CASE("a high rms error fails after the witness of a sample, unless the witness clears it") {
  const Sample sample(
      R"("op": "matmul", "inputs": {"a": {"shape": [300, 200]}, "b": {"shape": [200, 300]}})");
  const Context context = sample.context();
  const Expected expected = sample.expected();
  std::vector<double> values = expected.value;
  for (size_t i = 0; i < values.size(); ++i) values[i] += 3 * expected.deviation[i];
  const Tensor output = Tensor::of(DType::f32, {300, 300}, values);
  const Reference real = reference_for(context, "y");
  for (const bool clears : {false, true}) {
    std::atomic<int64_t> asked = 0;
    Reference watched = real;
    watched.with_witness = [&](const Indices& at) {
      asked += std::ssize(at);
      const Noisy sums = real.with_witness(at);
      return clears ? sums + 4 * sums.error() : sums;
    };
    CHECK(assess(watched, output, {}).verdict == (clears ? Verdict::pass : Verdict::fail));
    CHECK((clears ? asked > 80'000 : asked < 1000));
  }
}

}  // namespace
}  // namespace ulpgate::test
