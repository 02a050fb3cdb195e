#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "common/catch.h"
#include "common/sample.h"
#include "formula/compile.h"
#include "formula/parse.h"
#include "formula/staging.h"

namespace ulpgate::test {
namespace {

// One set of inputs, under several formulas.
struct Kernels {
  std::string keys;

  Sample sample(const std::string& formula, const std::string& arithmetic = "{}") const {
    return Sample(fmt::format(R"("op": "mine", "formula": {}, "arithmetic": {}, {})",
                              json_line(formula), arithmetic, keys));
  }

  // Of a kernel that computes `actual`.
  Judged judged(const std::string& actual, const std::string& formula,
                const std::string& arithmetic = "{}") const {
    return sample(formula, arithmetic).judged_outputs(sample(actual).ideal_outputs());
  }
};

const Kernels rows = {R"("dtypes": "bf16", "inputs": {"x": {"shape": [16, 512]},
    "r": {"shape": [16, 512]}, "w": {"shape": [512]}})"};

std::string add_norm(const std::string& h, const std::string& n, const std::string& eps = "1e-5") {
  return fmt::format(
      "h = {}\nt = h * rsqrt(mean(h * h, axis=-1, keepdims=True) + {})\nn = {}\ny = n * w", h, eps,
      n);
}

TEST_CASE("a rounding fails until it is allowed, and the message names its value") {
  const std::string formula = add_norm("x + r", "t");
  const std::string rounds_h = add_norm("cast(x + r, 'bf16')", "t");
  const std::string allows_h = R"({"may_round": {"h": "bf16"}})";
  CHECK(rows.judged(formula, formula).verdict == Verdict::pass);
  CHECK(rows.judged(formula, formula, allows_h).verdict == Verdict::pass);
  CHECK(rows.judged(rounds_h, formula, allows_h).verdict == Verdict::pass);
  CHECK_THAT(rows.judged(rounds_h, formula).message,
             says("gives these values with h rounded to bf16;") && says(allows_h));
  CHECK_THAT(rows.judged(add_norm("cast(x + r, 'bf16')", "cast(t, 'bf16')"), formula).message,
             says("with h rounded to bf16 and t rounded to bf16;"));
  // A cast is no permission.
  CHECK(rows.judged(formula, rounds_h).verdict == Verdict::fail);
  const Judged wrong_epsilon = rows.judged(add_norm("x + r", "t", "4e-3"), formula);
  CHECK(wrong_epsilon.verdict == Verdict::fail);
  CHECK_THAT(wrong_epsilon.message, !says("may_round"));
}

TEST_CASE("the output's own rounding stays out of its budget") {
  const std::string formula = "p = x * r\ny = reshape(p, -1)";
  const std::string twice = "y = reshape(x * r * (1 - 2**-8), -1)";
  CHECK(rows.judged(twice, formula, R"({"may_round": {"p": "bf16"}})").verdict == Verdict::fail);
  CHECK(rows.judged(twice, formula, R"({"intermediates": "bf16"})").verdict == Verdict::fail);
}

TEST_CASE("narrow intermediates include a result that its operation reshapes") {
  const Kernels positive = {
      R"("inputs": {"x": {"shape": [64, 512], "fill": {"uniform": [1, 2]}}})"};
  for (const std::string total : {"sum(x, axis=0, keepdims=True)", "cumsum(x, axis=0)[-1]"}) {
    CAPTURE(total);
    // The difference is small, so its own rounding does not cover the total's.
    const std::string formula = "y = " + total + " - 96";
    const std::string rounded = "y = cast(" + total + ", 'bf16') - 96";
    CHECK(positive.judged(rounded, formula).verdict == Verdict::fail);
    CHECK(positive.judged(rounded, formula, R"({"intermediates": "bf16"})").verdict ==
          Verdict::pass);
  }
}

TEST_CASE("an error that a sum's terms share is allowed for") {
  const Kernels positive = {R"("inputs": {"x": {"shape": [64, 2048], "fill": {"uniform": [1, 2]}},
      "s": {"shape": [64, 1], "fill": {"uniform": [1, 2]}}})"};
  const std::string formula = "t = s * s\ny = sum(x * t, axis=-1)";
  const std::string allowed = R"({"may_round": {"t": "bf16"}})";
  const std::string rounds_t = "y = sum(x * cast(s * s, 'bf16'), axis=-1)";
  const Judged rounded = positive.judged(rounds_t, formula, allowed);
  CHECK(rounded.error.rms > 10);
  CHECK_THAT(positive.judged(rounds_t, formula).message, says("with t rounded to bf16;"));
  CHECK(rounded.verdict == Verdict::pass);
  CHECK(positive.judged("y = sum(x * s * s * 1.02, axis=-1)", formula, allowed).verdict ==
        Verdict::fail);
  // Inside a built-in op too.
  CHECK(positive
            .judged("y = sum(x - 2 - cast(logsumexp(x - 2, -1, keepdims=True), 'f16'), -1)",
                    "y = sum(log_softmax(x), -1)", R"({"intermediates": "f16"})")
            .verdict == Verdict::pass);
  CHECK(positive
            .judged("y = sum(x * cast(rsqrt(mean(x * x, -1, keepdims=True) + 1e-5), 'bf16'), -1)",
                    "y = sum(rms_norm(x, 1), -1)", R"({"intermediates": "bf16"})")
            .verdict == Verdict::pass);
}

TEST_CASE("a product passes its operands' noise on") {
  const Kernels matrices = {R"("inputs": {"a": {"shape": [9, 300]}, "b": {"shape": [300, 20]},
      "image": {"shape": [1, 3, 8, 8]}, "filter": {"shape": [2, 3, 3, 3]}})"};
  const std::string allowed = R"({"may_round": {"p": "f16", "q": "bf16"}})";
  const auto deviations = [&](const std::string& product) {
    const Sample sample = matrices.sample("p = a * 3\nq = b * 3\ny = " + product, allowed);
    const Context context = sample.context();
    std::vector<double> all;
    reference_for(context, "y").evaluate(0, [&](auto&, const Noisy& y) {
      all = y.expected().deviation;
    });
    return all;
  };
  const std::vector<double> by_gemm = deviations("(p @ q)[0]");
  const std::vector<double> by_terms = deviations("sum(p[0, :, None] * q, axis=0)");
  for (size_t i = 0; i < by_gemm.size(); ++i) CHECK(std::abs(by_gemm[i] / by_terms[i] - 1) < 0.01);
  const std::string formula = "p = tanh(image)\ny = conv(p, filter, strides=[2, 2])";
  const std::string actual = "y = conv(cast(tanh(image), 'f16'), filter, strides=[2, 2])";
  CHECK(matrices.judged(actual, formula).verdict == Verdict::fail);
  CHECK(matrices.judged(actual, formula, R"({"may_round": {"p": "f16"}})").verdict ==
        Verdict::pass);
}

TEST_CASE("a built-in op's inner results may be rounded by name") {
  const std::string inputs =
      R"("inputs": {"q": {"shape": [32, 16]}, "k": {"shape": [40, 16]}, "v": {"shape": [40, 8]}})";
  const Tensors outputs =
      Kernels{inputs}.sample("y = softmax(cast(q @ k.T / 4, 'bf16')) @ v").ideal_outputs();
  for (const std::string op :
       {R"("op": "attention")", R"json("op": "mine", "formula": "y = attention(q, k, v)")json"}) {
    const auto verdict = [&](const std::string& arithmetic) {
      return Sample(fmt::format(R"({}, "arithmetic": {}, {})", op, arithmetic, inputs))
          .judged_outputs(outputs)
          .verdict;
    };
    CHECK(verdict("{}") == Verdict::fail);
    CHECK(verdict(R"({"may_round": {"probabilities": "f16"}})") == Verdict::fail);
    CHECK(verdict(R"({"may_round": {"scores": "bf16"}})") == Verdict::pass);
  }
  const Tensors split =
      Kernels{inputs}
          .sample("y = cast(q[:, :8] @ k.T[:8], 'bf16') + cast(q[:, 8:] @ k.T[8:], 'bf16')")
          .ideal_outputs();
  CHECK(Kernels{inputs}.sample("y = q @ k.T").judged_outputs(split).verdict == Verdict::fail);
  CHECK(Kernels{inputs}
            .sample("y = q @ k.T", R"({"may_round": {"partial_sums": "bf16"}})")
            .judged_outputs(split)
            .verdict == Verdict::pass);
}

TEST_CASE("a jump has one answer, unless noise reaches its boundary") {
  const Kernels three = {R"("inputs": {"x": {"values": [7.5, 8, 300]}})"};
  const auto passes = [&](const std::string& formula, const std::vector<double>& values) {
    return three.sample(formula).judged(values).verdict == Verdict::pass;
  };
  // Through a reciprocal, 7.5 / 3 may be on either side of the tie.
  CHECK(passes("y = cast(x / 3, 'i8')", {2, 3, 100}));
  CHECK(passes("y = cast(x / 3, 'i8')", {3, 3, 100}));
  CHECK_FALSE(passes("y = cast(x / 3, 'i8')", {4, 3, 100}));
  CHECK_FALSE(passes("y = cast(x / 3, 'i8')", {2, 2, 100}));
  CHECK(passes("y = 10 * cast(x / 3, 'i8')", {30, 30, 1000}));
  // An exact tie goes to even, and a large value saturates.
  CHECK(passes("y = cast(x - 1, 'i8')", {6, 7, 127}));
  CHECK_FALSE(passes("y = cast(x - 1, 'i8')", {7, 7, 127}));
  CHECK(passes("y = where(x / 3 * 3 >= 8, x, 1)", {1, 1, 300}));
  CHECK_FALSE(passes("y = where(x >= 8, x, 1)", {1, 1, 300}));
  // A maximum is one of its elements, however noisy they are.
  CHECK(passes("e = sin(x)\ny = e == max(e)", {0, 1, 0}));
  CHECK_FALSE(passes("e = sin(x)\ny = 1 + (e >= sort(e)[1])", {1, 2, 1}));
}

TEST_CASE("an expression that is written twice is one value") {
  const std::string formula = "y = where(x * r / 3 >= sort(x * r / 3)[:, -2:-1], x, 0)";
  CHECK(rows.judged(formula, formula).verdict == Verdict::pass);
  CHECK(rows.judged("y = where(x * r >= max(x * r, -1, keepdims=True), x, 0)", formula).verdict ==
        Verdict::fail);
}

TEST_CASE("a budget that the simulation widens too far is inconclusive") {
  const Kernels one = {
      R"("inputs": {"x": {"shape": [4096], "fill": {"uniform": [1, 2]}}, "s": {"values": 1.7}})"};
  const std::string formula = "t = s * s\ny = sum(x * t - x * 2.88)";
  CHECK(one.judged("y = sum(x * 0.004)", formula, R"({"may_round": {"t": "bf16"}})").verdict ==
        Verdict::inconclusive);
}

TEST_CASE("integers have one answer, or make the verdict inconclusive") {
  const Kernels counts = {R"("inputs": {"i": {"values": [3, 6, 33554432], "dtype": "i32"}})"};
  CHECK(counts.sample("y = floor(i[:2] / 3)").judged({0, 2}).verdict == Verdict::fail);
  CHECK(counts.sample("y = i // 0").judged({5, 5, 5}).verdict == Verdict::inconclusive);
  CHECK(counts.sample("y = i[2] * 2654435761 & 1023").judged({5}).verdict == Verdict::inconclusive);
}

TEST_CASE("a cast to the output's own type sends ties to even") {
  const Kernels ties = {
      R"("dtypes": "f16", "inputs": {"x": {"values": [2049, 2051], "dtype": "f32"}})"};
  CHECK(ties.sample("y = cast(x, 'f16')").judged({2048, 2052}).verdict == Verdict::pass);
  CHECK(ties.sample("y = cast(x, 'f16')").judged({2050, 2052}).verdict == Verdict::fail);
}

TEST_CASE("noise that is wide beside a bend is followed to both of its ends") {
  const Kernels small = {R"("inputs": {"g": {"shape": [4000], "fill": {"normal": [0, 3e-4]}}})"};
  const std::string allowed = R"({"may_round": {"v": "f16"}})";
  const std::string formula = "v = g * g\ny = sqrt(v)";
  CHECK(small.judged("y = sqrt(cast(g * g, 'f16'))", formula, allowed).verdict == Verdict::pass);
  CHECK(small.judged("y = 2 * abs(g)", formula, allowed).verdict == Verdict::fail);
}

TEST_CASE("an inner result that overflows leaves its dependants unspecified") {
  const Kernels large = {R"("inputs": {"x": {"values": [1, 100]}})"};
  CHECK(large.sample("y = log(exp(x))").judged({1, INFINITY}).unlimited == 1);
  CHECK(large.sample("y = log(exp(x))").judged({2, INFINITY}).verdict == Verdict::fail);
}

TEST_CASE("large values are computed in tiles, and only small ones are held") {
  Problem problem = {.op = "mine",
                     .inputs = {{"x", {DType::bf16, {8192, 4096}}},
                                {"w", {DType::bf16, {32000, 4096}}},
                                {"q", {DType::bf16, {2, 32, 8192, 128}}}}};
  const Words formulas = {
      "y = (x - mean(x, -1, keepdims=True)) * rsqrt(var(x, -1, keepdims=True) + 1e-5)",
      "y = sum(x * rsqrt(mean(x * x, -1, keepdims=True)), axis=0)",
      "y = x - mean(x, axis=0)",
      "y = swapaxes(softmax(q @ swapaxes(q, 2, 3)), 2, 3) @ q",
      "y = softmax(x @ w.T).T @ x",
      "y = mean(logsumexp(x @ swapaxes(w, 0, 1), axis=-1))",
      "s = q @ swapaxes(q, 2, 3); y = exp(s - logsumexp(s, -1, keepdims=True)) @ q",
      "y = reshape(swapaxes(softmax(q @ swapaxes(q, 2, 3)) @ q, 1, 2), (16384, 4096))"};
  for (const std::string& formula : formulas) {
    Formula parsed = parse_formula({formula});
    parsed.outputs = {"y"};
    problem.formula = std::make_shared<Formula>(parsed);
    const Program program = compile(problem);
    CAPTURE(formula);
    CHECK(Staging(program, program.outputs.at("y")).most_held() < 4'000'000);
  }
}

}  // namespace
}  // namespace ulpgate::test
