// Attention's forms against answers worked out by hand. gradient_test.cpp compares its gradient
// with central differences, and cli/attention_kernels_test.cpp runs kernels.
#include <fmt/format.h>

#include <algorithm>
#include <numbers>

#include "call/unreadable.h"
#include "call/worker_kernel.h"
#include "common/catch.h"
#include "common/sample.h"

namespace ulpgate::test {
namespace {

using Values = std::vector<double>;

// Two sequences of 3 queries and 5 keys. The scores are equal, and each key's value is its own bit.
std::string level_scores(const std::string& attributes, const std::string& inputs = "",
                         const std::string& outputs = "") {
  return fmt::format(R"("op": "attention", "attrs": {{{}}}, "outputs": {{{}}}, "inputs": {{{}
      "q": {{"shape": [2, 1, 3, 1], "fill": {{"constant": 0}}}}, "k": {{"shape": [2, 1, 5, 1]}},
      "v": {{"shape": [2, 1, 5, 5], "values": [
          1,0,0,0,0, 0,1,0,0,0, 0,0,1,0,0, 0,0,0,1,0, 0,0,0,0,1,
          1,0,0,0,0, 0,1,0,0,0, 0,0,1,0,0, 0,0,0,1,0, 0,0,0,0,1]}}}})",
                     attributes, outputs, inputs);
}

// A word for each query, with an x for each key that it sees.
std::string keys_seen(const std::string& attributes, const std::string& inputs = "") {
  const Values y = Sample(level_scores(attributes, inputs)).expected().value;
  std::string picture;
  for (size_t i = 0; i < y.size(); ++i) {
    if (i > 0 && i % 5 == 0) picture += ' ';
    picture += y[i] > 0 ? 'x' : '.';
  }
  return picture;
}

std::string twice(const std::string& sequence) { return sequence + " " + sequence; }

void check_near(const Values& actual, const Values& expected) {
  REQUIRE(actual.size() == expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    CAPTURE(i, actual[i], expected[i]);
    CHECK(std::abs(actual[i] - expected[i]) < 1e-12);
  }
}

const std::string causal = R"("is_causal": true)";
const std::string causal_to_the_end = causal + R"(, "causal_alignment": "bottom_right")";
const std::string lengths = R"("nonpad_kv_seqlen": {"values": [4, 2]},)";

TEST_CASE("a causal mask is aligned to the first key or to the last") {
  CHECK(keys_seen(causal) == twice("x.... xx... xxx.."));
  CHECK(keys_seen(causal_to_the_end) == twice("xxx.. xxxx. xxxxx"));
  const Tensors to_the_end = Sample(level_scores(causal_to_the_end)).ideal_outputs();
  CHECK(Sample(level_scores(causal)).judged_outputs(to_the_end).verdict == Verdict::fail);
}

TEST_CASE("a window reaches so many keys to each side of the query's own") {
  CHECK(keys_seen(R"("left_window_size": 0)") == twice("xxxxx .xxxx ..xxx"));
  CHECK(keys_seen(R"("left_window_size": 1, "right_window_size": 2)") ==
        twice("xxx.. xxxx. .xxxx"));
  CHECK(keys_seen(causal + R"(, "right_window_size": 2)") == keys_seen(causal));
  CHECK(keys_seen(causal_to_the_end + R"(, "left_window_size": 1)") == twice(".xx.. ..xx. ...xx"));
  CHECK(keys_seen(R"("right_window_size": 1000000)") == keys_seen(""));
}

TEST_CASE("lengths end each sequence, and by default the last query is level with its last key") {
  CHECK(keys_seen("", lengths) == "xxxx. xxxx. xxxx. xx... xx... xx...");
  CHECK(keys_seen(causal, lengths) == "xx... xxx.. xxxx. ..... x.... xx...");
  CHECK(keys_seen(causal + R"(, "causal_alignment": "top_left")", lengths) ==
        "x.... xx... xxx.. x.... xx... xx...");
  CHECK(keys_seen("", R"("nonpad_kv_seqlen": {"values": [0, 5], "dtype": "i64"},)") ==
        "..... ..... ..... xxxxx xxxxx xxxxx");
}

TEST_CASE("what lies beyond a sequence's length is never read") {
  const Sample sample(R"("op": "attention", "inputs": {"q": {"values": [[0]]},
      "k": {"values": [[1], ["nan"]]}, "v": {"values": [[3], ["nan"]]},
      "nonpad_kv_seqlen": {"values": [1]}})");
  CHECK(sample.judged({3}).verdict == Verdict::pass);
  CHECK(sample.judged({NAN}).verdict == Verdict::fail);
}

TEST_CASE("a short mask hides the keys beyond it, and one of size 1 broadcasts") {
  CHECK(keys_seen("", R"("mask": {"values": [0, "-inf", 0]},)") == twice("x.x.. x.x.. x.x.."));
  CHECK(keys_seen("", R"("mask": {"values": [0, 1], "dtype": "bool"},)") ==
        twice(".x... .x... .x..."));
  CHECK(keys_seen("", R"("mask": {"values": [[0], ["-inf"], [0]]},)") ==
        twice("xxxxx ..... xxxxx"));
}

TEST_CASE("lse is the natural logarithm of each row's total, unspecified where it sees no key") {
  const Sample sample(level_scores(causal, lengths + R"("mask": {"values": 7},)", R"("lse": {})"));
  CHECK(sample.problem.outputs.at("lse").shape == Shape{2, 1, 3});
  Expected lse = sample.expected("lse");
  CHECK(lse.error_bound[3] == INFINITY);
  lse.value.erase(lse.value.begin() + 3);
  check_near(lse.value, {7 + std::log(2), 7 + std::log(3), 7 + std::log(4), 7, 7 + std::log(2)});
}

TEST_CASE("lse is given only if it is named, in f32 unless the problem is f64") {
  const auto type_in = [](const std::string& dtype) {
    const Sample sample(level_scores("", "", R"("lse": {})") + R"(, "dtypes": ")" + dtype + '"');
    return name_of(sample.problem.outputs.at("lse").dtype);
  };
  CHECK(type_in("bf16") == "f32");
  CHECK(type_in("f64") == "f64");
  CHECK(Sample(level_scores("")).problem.outputs.size() == 1);
}

// Both heads have p = (1/2, 1/2). With v = (1, 3), ds = dy (-1/2, 1/2).
TEST_CASE("the gradient sums dk and dv over a group of heads") {
  const Sample sample(R"("op": "attention_grad", "attrs": {"scale": 2}, "inputs": {
      "q": {"values": [[[1, 0]], [[3, 0]]]}, "k": {"values": [[[0, 1], [0, 5]]]},
      "v": {"values": [[[1], [3]]]}, "dy": {"values": [[[1]], [[10]]]}})");
  check_near(sample.expected("dq").value, {0, 4, 0, 40});
  check_near(sample.expected("dk").value, {-31, 0, 31, 0});
  check_near(sample.expected("dv").value, {5.5, 5.5});
}

TEST_CASE("a masked row adds nothing to the gradient, unless one of its scores is not finite") {
  const auto dv_with = [](const std::string& q) {
    return Sample(R"("op": "attention_grad", "inputs": {"q": {"values": [[0], [)" + q + R"(]]},
        "k": {"values": [[1], [-1]]}, "v": {"values": [[1], [3]]}, "dy": {"values": [[4], [9]]},
        "mask": {"values": [[0], ["-inf"]]}})")
        .expected("dv");
  };
  check_near(dv_with("5").value, {2, 2});
  CHECK(dv_with(R"("inf")").error_bound == Values{INFINITY, INFINITY});
}

TEST_CASE("a gradient that rounds each head's share before it sums them declares partial_sums") {
  const std::string inputs = R"("inputs": {"q": {"shape": [2, 20, 8]}, "dy": {"shape": [2, 20, 8]},
      "k": {"shape": [1, 30, 8]}, "v": {"shape": [1, 30, 8]}})";
  const Tensors outputs =
      Sample(R"json("op": "kernel", "outputs": {"dk": {}, "dv": {}}, "formula": [
      "dq0, dk0, dv0 = attention_grad(q[:1], k, v, dy=dy[:1])",
      "dq1, dk1, dv1 = attention_grad(q[1:], k, v, dy=dy[1:])",
      "dk = cast(dk0, 'f16') + cast(dk1, 'f16')",
      "dv = cast(dv0, 'f16') + cast(dv1, 'f16')"], )json" +
             inputs)
          .ideal_outputs();
  const auto verdict = [&](const std::string& rounded) {
    return Sample(
               fmt::format(R"("op": "attention_grad", "arithmetic": {{"may_round": {{{}}}}}, {})",
                           rounded, inputs))
        .judged_outputs(outputs)
        .verdict;
  };
  CHECK(verdict("") == Verdict::fail);
  CHECK(verdict(R"("partial_sums": "f16")") == Verdict::pass);
}

TEST_CASE("a formula may call attention with lengths") {
  const std::string built_in = level_scores(causal, lengths);
  const Sample called(built_in + R"json(, "formula":
      "y = attention(q, k, v, nonpad_kv_seqlen=nonpad_kv_seqlen, is_causal=True)")json");
  check_near(called.expected().value, Sample(built_in).expected().value);
}

TEST_CASE("a wrong use of attention's forms is explained") {
  const auto refuses = [](const std::string& keys, const std::string& reason) {
    CHECK_THROWS_WITH(Sample(keys), says(reason));
  };
  const auto with_lengths = [](const std::string& keys) {
    return level_scores("", R"("nonpad_kv_seqlen": {)" + keys + "},");
  };
  refuses(level_scores(R"("left_window_size": -2)"), "must be -1, for no limit, or at least 0");
  refuses(level_scores(R"("causal_alignment": "bottom-right")"), "bottom_right");
  refuses(with_lengths(R"("values": [6, 1])"), "a length is a whole number from 0 to the 5 keys");
  refuses(with_lengths(R"("values": [-1, 1])"), "holds -1");
  refuses(with_lengths(R"("values": [1])"), "nonpad_kv_seqlen");
  refuses(with_lengths(R"("shape": [2], "dtype": "f32")"), "lengths need an integer type");
  refuses(with_lengths(R"("shape": [2], "fill": {"normal": [0, 1]})"), "integers and constant");
  refuses(level_scores("", R"("mask": {"shape": [6]},)"), "does not broadcast to the scores");
  refuses(level_scores("", "", R"("lsee": {})"), R"("lse")");
}

TEST_CASE("a plugin gets each later form only if it has asked for it") {
  const std::map<std::string, std::string> forms = {
      {"causal_alignment", level_scores(causal_to_the_end)},
      {"left_window_size", level_scores(R"("left_window_size": 2)")},
      {"right_window_size", level_scores(R"("right_window_size": 2)")},
      {"nonpad_kv_seqlen", level_scores("", lengths)},
      {"short_mask", level_scores("", R"("mask": {"shape": [3]},)")},
      {"lse", level_scores("", "", R"("lse": {})") + R"(, "dtypes": "f16")"}};
  const auto unasked = [&](const std::string& keys, const std::string& left_out) {
    Reply handshake = {};
    for (const auto& form : forms) {
      if (form.first != left_out)
        handshake.facts.emplace_back("attribute", "attention." + form.first);
    }
    return unreadable_part(Sample(keys).problem, handshake);
  };
  for (const auto& [name, keys] : forms) {
    CHECK(unasked(keys, name) == "attention." + name);
    CHECK(unasked(keys, "").empty());
  }
  CHECK(unasked(forms.at("nonpad_kv_seqlen") + R"json(, "formula": "y = attention(q, k, v)")json",
                "nonpad_kv_seqlen") == "attention.nonpad_kv_seqlen");
  const Problem spelt_out =
      Sample(level_scores(R"("causal_alignment": "top_left", "left_window_size": -1)")).problem;
  CHECK(unreadable_part(spelt_out, {}).empty());
  CHECK(canonical_key(spelt_out) == canonical_key(Sample(level_scores("")).problem));
}

TEST_CASE("a softmax may scale its logits before it subtracts their maximum") {
  constexpr int64_t width = 300;
  const std::string inputs =
      R"("inputs": {"x": {"shape": [64, 300], "fill": {"normal": [100, 1]}}})";
  const Sample sample(R"("op": "softmax", )" + inputs);
  const float* x = sample.inputs.at("x").data<float>();
  Values y;
  for (const float* row = x; row < x + 64 * width; row += width) {
    const float shift = *std::max_element(row, row + width) * std::numbers::log2e_v<float>;
    const auto power = [&](float logit) {
      return std::exp2(static_cast<float>(double{logit} * std::numbers::log2e_v<float>) - shift);
    };
    float total = 0;
    for (int64_t i = 0; i < width; ++i) total += power(row[i]);
    for (int64_t i = 0; i < width; ++i) y.push_back(power(row[i]) / total);
  }
  const Sample by_formula(
      R"j("op": "mine", "formula": ["p = exp(x - max(x, axis=-1, keepdims=True))",
      "y = p / sum(p, axis=-1, keepdims=True)"], )j" +
      inputs);
  CHECK(sample.judged(y).verdict == Verdict::pass);
  CHECK(by_formula.judged(y).verdict == Verdict::pass);
  for (double& value : y) value *= 1.00002;
  CHECK(sample.judged(y).verdict == Verdict::fail);
  CHECK(by_formula.judged(y).verdict == Verdict::fail);
}

TEST_CASE("a softmax of a row that a huge number masks is still uniform") {
  const Sample sample(R"("op": "softmax", "inputs": {"x": {"values": [-1e9, -1e9]}})");
  CHECK(sample.judged({0.5, 0.5}).verdict == Verdict::pass);
  CHECK(sample.judged({0.5001, 0.4999}).verdict == Verdict::fail);
}

TEST_CASE("the probabilities of a 16-bit problem may be rounded to its type, in a formula too") {
  const auto verdict = [](const std::string& op, const std::string& dtype,
                          const std::string& probabilities) {
    const std::string rest = fmt::format(R"(, "dtypes": "{}", "inputs": {{
        "q": {{"shape": [64, 64]}}, "k": {{"shape": [256, 64]}}, "v": {{"shape": [256, 64]}}}})",
                                         dtype);
    const Sample kernel(fmt::format(R"json("op": "kernel", "formula": ["s = q @ k.T / 8",
        "p = exp(s - max(s, axis=-1, keepdims=True))",
        "y = cast(p, '{}') @ v / sum(p, axis=-1, keepdims=True)"]{})json",
                                    probabilities, rest));
    return name_of(Sample(op + rest).judged_outputs(kernel.ideal_outputs()).verdict);
  };
  for (const std::string op :
       {R"("op": "attention")", R"json("op": "mine", "formula": "y = attention(q, k, v)")json"}) {
    CAPTURE(op);
    CHECK(verdict(op, "f16", "f16") == "pass");
    CHECK(verdict(op, "bf16", "bf16") == "pass");
    CHECK(verdict(op, "f16", "bf16") == "fail");
    CHECK(verdict(op, "f32", "f16") == "fail");
  }
}

TEST_CASE("a probability of 1 is not rounded, unless a declaration allows any scale") {
  const auto verdict = [](const std::string& output, const std::string& declared) {
    const Sample sample(declared + R"("op": "attention", "dtypes": "bf16",
        "inputs": {"q": {"shape": [64, 8]}, "k": {"shape": [1, 8]}, "v": {"shape": [1, 8]}},
        "outputs": {"y": {"dtype": "f32"}, "lse": {}})");
    const Tensors outputs = sample.ideal_outputs();
    Values values = outputs.at(output).load(0, outputs.at(output).count());
    for (double& value : values) value *= 1 + 0x1p-11;
    outputs.at(output).store(0, values);
    return name_of(sample.judged_outputs(outputs).verdict);
  };
  for (const std::string output : {"y", "lse"}) {
    CAPTURE(output);
    CHECK(verdict(output, "") == "fail");
    CHECK(verdict(output, R"("arithmetic": {"may_round": {"probabilities": "bf16"}}, )") == "pass");
  }
}

}  // namespace
}  // namespace ulpgate::test
