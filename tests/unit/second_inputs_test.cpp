#include "second_inputs/second_inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "call/other_data.h"
#include "cases/generate.h"
#include "common/catch.h"
#include "common/sample.h"
#include "second_inputs/spike_places.h"
#include "tensor/digest.h"

namespace ulpgate::test {
namespace {

bool make(SecondInput which, const Sample& sample) {
  return make_second_input(which, instances_on(sample.source, {}).front(), sample.problem,
                           sample.context().model.arithmetic, sample.inputs) == OtherData::valid;
}

Sample with(SecondInput which, const std::string& keys) {
  Sample sample(keys);
  REQUIRE(make(which, sample));
  return sample;
}

std::vector<double> all_of(const Sample& sample, const std::string& input) {
  return sample.inputs.at(input).load(0, sample.inputs.at(input).count());
}

bool is_bounded(const Case& source, const std::string& input) {
  const TensorSpec& spec = source.inputs.at(input);
  const Fill::Kind kind = spec.fill.value_or(Fill()).kind;
  return spec.data || kind == Fill::Kind::uniform || kind == Fill::Kind::integers;
}

void check_limits(const Sample& sample, const Tensors& before) {
  for (const auto& [name, now] : sample.inputs) {
    CAPTURE(name);
    if (name == "mask" || name == "nonpad_kv_seqlen")
      CHECK(hash(now.bytes()) == hash(before.at(name).bytes()));
    const Interval old = finite_range(before.at(name));
    if (name == "labels" || old.low >= old.high) continue;
    const Interval range = finite_range(now);
    if (is_bounded(sample.source, name) || !is_plain_float(now.dtype()))
      CHECK((range.low >= old.low && range.high <= old.high));
    const Fill::Kind kind = sample.source.inputs.at(name).fill.value_or(Fill()).kind;
    if (kind == Fill::Kind::lognormal && old.low > 0) CHECK(range.low > 0);
    if (kind == Fill::Kind::integers) CHECK_FALSE(has_fractions(now));
  }
}

TEST_CASE("second inputs keep bounded fills, integers, signs, labels, masks and lengths") {
  const Variety variety = {.dtypes = {DType::f32, DType::bf16, DType::f16, DType::f64, DType::i8},
                           .hard_fills = true,
                           .special_values = true};
  std::set<SecondInput> made;
  std::map<Verdict, int> verdicts;
  for (const std::string& op : op_names()) {
    for (uint64_t seed = 1; seed <= 20; ++seed) {
      const Case source = generated_case(*find_op(op), seed, variety);
      const Instance instance = instances_on(source, {}).front();
      std::vector<SecondInput> inputs = second_inputs_of(problem_of(instance));
      if (needs_ordinary_values(instance, problem_of(instance)))
        inputs.push_back(SecondInput::ordinary_values);
      for (const SecondInput which : inputs) {
        CAPTURE(op, seed, which);
        const Sample sample(source);
        const Tensors before = copy_of(sample.inputs);
        if (which == SecondInput::mirrored || !make(which, sample)) continue;
        made.insert(which);
        check_limits(sample, before);
        CHECK_NOTHROW(require_valid_inputs(instances_on(sample.source, {}).front(), sample.problem,
                                           sample.inputs));
        ++verdicts[sample.judged_outputs(sample.ideal_outputs()).verdict];
      }
    }
  }
  CHECK(made.size() == 6);
  CHECK(verdicts[Verdict::fail] == 0);
  CHECK(10 * verdicts[Verdict::inconclusive] < verdicts[Verdict::pass]);
}

TEST_CASE("whole numbers that a case writes out stay whole") {
  const Sample sample =
      with(SecondInput::spikes, R"("op": "softmax", "inputs": {"x": {"values": [1, 2, 3, 7, 5]}})");
  CHECK(all_of(sample, "x").front() > 5);
  CHECK_FALSE(has_fractions(sample.inputs.at("x")));
}

TEST_CASE("ordinary values replace only the inputs whose fills set no bounds") {
  for (const auto& [op, x] :
       {std::pair("log_grad", R"({"shape": [4], "fill": {"uniform": [1, 2]}})"),
        std::pair("softmax_grad", R"({"values": [1, 3, "-inf", 2]})")}) {
    const Sample sample(fmt::format(R"("op": "{}", "inputs": {{"x": {},
        "dy": {{"shape": [4], "fill": {{"constant": 100}}}}}})",
                                    op, x));
    const std::vector<double> before = all_of(sample, "x");
    REQUIRE(make(SecondInput::ordinary_values, sample));
    CHECK(all_of(sample, "x") == before);
    CHECK(finite_range(sample.inputs.at("dy")).high <= 2);
  }
}

TEST_CASE("a coarse output gets mirrored data after its family's inputs") {
  const std::string softmax = R"("op": "softmax", "inputs": {"x": {"shape": [9]}})";
  CHECK(second_inputs_of(Sample(softmax).problem).back() == SecondInput::large_scores);
  CHECK(second_inputs_of(Sample(softmax + R"(, "outputs": {"y": {"dtype": "f8e4m3"}})").problem)
            .back() == SecondInput::mirrored);
}

TEST_CASE("the rows share out the places beside block edges") {
  const auto covered = [](int64_t length, int64_t rows) {
    const SpikePlaces places(length, rows);
    std::set<int64_t> all;
    for (int64_t row = 0; row < rows; ++row) {
      const Indices share = places.edges_of(row);
      CHECK(share.size() <= 128);
      all.insert(share.begin(), share.end());
    }
    return all;
  };
  const auto has_every_edge = [](const std::set<int64_t>& places, int64_t length, int64_t block) {
    return std::ranges::all_of(index_range(block, (length - 1) / block, block), [&](int64_t edge) {
      return places.contains(edge - 1) && places.contains(edge);
    });
  };
  CHECK(has_every_edge(covered(1001, 500), 1001, 8));
  CHECK(has_every_edge(covered(32768, 8), 32768, 128));
  CHECK(has_every_edge(covered(32768, 1), 32768, 1024));
  CHECK(covered(32771, 1).contains(32768));
  CHECK(covered(1, 3).empty());
}

TEST_CASE("both ends of each row of a softmax hold much of its weight, along any axis") {
  const std::vector<double> y =
      with(SecondInput::spikes,
           R"("op": "softmax", "attrs": {"axis": 0}, "inputs": {"x": {"shape": [32768, 2]}})")
          .expected()
          .value;
  for (const size_t index : {size_t{0}, size_t{1}, y.size() - 2, y.size() - 1})
    CHECK(y[index] > 0.01);
}

TEST_CASE("a logit of -inf stays, and so does a formula's own data") {
  const Sample masked = with(SecondInput::spikes,
                             R"("op": "softmax", "inputs": {"x": {"values": [1, 3, "-inf", 2]}})");
  CHECK(all_of(masked, "x")[2] == -INFINITY);
  CHECK(
      second_inputs_of(
          Sample(
              R"json("op": "softmax", "formula": "y = x * x", "inputs": {"x": {"shape": [9]}})json")
              .problem)
          .empty());
}

// With `more` keys in the case, and more inputs.
Sample spiked_attention(int64_t queries, const std::string& attributes,
                        const std::string& more_inputs = "") {
  return with(SecondInput::spikes, fmt::format(R"("op": "attention", "attrs": {{{}}}, "inputs": {{
      "q": {{"shape": [1, 2, {}, 64]}}, "k": {{"shape": [1, 1, 3000, 64]}}, "v": {{"shape": [1, 1, 3000, 8]}}{}}})",
                                               attributes, queries, more_inputs));
}

// How far y moves if the inputs stay and the problem becomes this other one.
double change_under(const Sample& sample, const std::function<void(Sample&)>& edit) {
  Sample other = sample;
  other.inputs = copy_of(sample.inputs);
  edit(other);
  const std::vector<double> right = sample.expected().value;
  const std::vector<double> wrong = other.expected().value;
  return std::transform_reduce(
      right.begin(), right.end(), wrong.begin(), 0.0,
      [](double a, double b) { return std::max(a, b); },
      [](double a, double b) { return std::abs(a - b); });
}

TEST_CASE("one key too many or too few moves attention far, in decode and in prefill") {
  for (const int64_t queries : {1, 40}) {
    for (const int64_t slip : {-1, 1}) {
      CAPTURE(queries, slip);
      const Sample window = spiked_attention(
          queries, R"("causal_alignment": "bottom_right", "left_window_size": 2000)");
      CHECK(change_under(window, [&](Sample& other) {
              other.problem.attributes["left_window_size"] = 2000 + slip;
            }) > 0.03);
      const Sample padded = spiked_attention(queries, R"("is_causal": true)",
                                             R"(, "nonpad_kv_seqlen": {"values": [2500]})");
      CHECK(change_under(padded, [&](Sample& other) {
              other.inputs.at("nonpad_kv_seqlen").store(0, std::vector<double>(1, 2500 + slip));
            }) > 0.03);
    }
  }
}

TEST_CASE("the first key that a mask hides is bait") {
  Words flags(2100, "1");
  flags.resize(3000, "0");
  const Sample sample = spiked_attention(
      1, "", R"(, "mask": {"dtype": "bool", "values": [)" + join(flags, ",") + "]}");
  CHECK(change_under(sample, [](Sample& other) {
          other.inputs.at("mask").store(2100, std::vector{1.0});
        }) > 0.03);
}

std::string norm(const std::string& keys, const std::string& fill = R"({"normal": [0, 1]})") {
  return fmt::format(R"("op": "layer_norm", {}, "inputs": {{
      "x": {{"shape": [1, 4096], "fill": {}}}, "scale": {{"shape": [4096]}}}})",
                     keys, fill);
}

double mean_square(const Sample& sample) {
  const std::vector<double> x = all_of(sample, "x");
  return std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / static_cast<double>(x.size());
}

TEST_CASE("a tiny variance is near epsilon, unless something would be subnormal") {
  const auto variance = [](const std::string& keys) {
    return mean_square(with(SecondInput::tiny_variance, norm(keys)));
  };
  CHECK(std::abs(variance(R"("attrs": {"epsilon": 1e-6})") / 1e-6 - 1) < 0.2);
  CHECK(variance(R"("arithmetic": {"intermediates": "f16"})") > 0x1p-14);
  const Sample half =
      with(SecondInput::tiny_variance, norm(R"("dtypes": "f16", "attrs": {"epsilon": 1e-12})"));
  CHECK(std::ranges::all_of(all_of(half, "x"), [](double x) { return std::abs(x) >= 0x1p-14; }));
}

TEST_CASE("a norm gets no input that its fill leaves no room for") {
  const std::string f32 = R"("dtypes": "f32")";
  CHECK(mean_square(with(SecondInput::large_mean, norm(f32))) > 9000);
  CHECK_FALSE(make(SecondInput::large_mean, Sample(norm(f32, R"({"uniform": [-1, 1]})"))));
  CHECK(make(SecondInput::tiny_variance, Sample(norm(f32, R"({"uniform": [-1, 1]})"))));
  CHECK_FALSE(make(SecondInput::tiny_variance, Sample(norm(f32, R"({"uniform": [1, 2]})"))));
  CHECK_FALSE(make(SecondInput::tiny_variance, Sample(norm(f32, R"({"integers": [-9, 9]})"))));
}

TEST_CASE("a logarithm in the epilogue keeps v within its values") {
  const Sample sample = with(SecondInput::spikes, R"("op": "attention", "epilogue": [{"op": "log"}],
      "inputs": {"q": {"shape": [4, 8]}, "k": {"shape": [9, 8]}, "v": {"shape": [9, 8], "fill": {"normal": [10, 1]}}})");
  CHECK(finite_range(sample.inputs.at("v")).low > 5);
}

TEST_CASE("a pool's values all differ, and its planes have each sign") {
  for (const char* dtype : {"f32", "f16"}) {
    const std::vector<double> x =
        all_of(with(SecondInput::distinct_values,
                    fmt::format(
                        R"("op": "max_pool", "dtypes": "{}", "attrs": {{"kernel_shape": [3, 3]}},
                    "inputs": {{"x": {{"shape": [1, 2, 20, 20], "fill": {{"constant": 1}}}}}})",
                        dtype)),
               "x");
    CHECK(std::set(x.begin(), x.end()).size() == 800);
    CHECK(std::ranges::is_partitioned(x, [](double value) { return value < 0; }));
    CHECK((x[399] < 0 && x[400] > 0));
  }
}

}  // namespace
}  // namespace ulpgate::test
