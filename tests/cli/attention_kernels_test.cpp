// Correct and faulty kernels for attention, through the program.
#include <fmt/format.h>

#include "common/catch.h"
#include "common/project.h"
#include "tensor/npy.h"

namespace ulpgate::test {
namespace {

const std::string on_faulty = "ulpgate run --backend faulty";

std::string by_method(const std::string& method) {
  return fmt::format(R"("options": {{"faulty": {{"method": "{}"}}}})", method);
}

// Four heads of 32 queries, in two groups of 128 keys.
std::string attention_case(const std::string& name, const std::string& op, const std::string& keys,
                           const std::string& inputs = "") {
  return fmt::format(R"({{"name": "{}", "op": "{}", {}, "inputs": {{{}{}
      "q": {{"shape": [2, 4, 32, 32]}}, "k": {{"shape": [2, 2, 128, 32]}}, "v": {{"shape": [2, 2, 128, 32]}}}}}})",
                     name, op, keys, inputs,
                     op == "attention_grad" ? R"("dy": {"shape": [2, 4, 32, 32]},)" : "");
}

TEST_CASE("every softmax may be computed in base 2, at a mean of 100") {
  const std::string x = R"("x": {"shape": [64, 300], "fill": {"normal": [100, 1]}})";
  const std::string exp2 = by_method("exp2");
  const Project project(
      fmt::format(
          R"({{"name": "softmax", "op": "softmax", {0}, "inputs": {{{1}}}}},
          {{"name": "log", "op": "log_softmax", {0}, "inputs": {{{1}}}}},
          {{"name": "loss", "op": "softmax_cross_entropy", "attrs": {{"reduction": "none"}}, {0},
            "inputs": {{{1}, "labels": {{"shape": [64]}}}}}},)",
          exp2, x) +
      attention_case("attention", "attention", exp2,
                     R"("mask": {"shape": [128], "fill": {"normal": [100, 1]}},)"));
  const Ran ran = project.run(on_faulty);
  INFO(ran.output);
  CHECK(ran.count(Verdict::pass) == 4);
}

TEST_CASE("rounded probabilities pass undeclared, and other 16-bit roundings do not") {
  Words cases;
  for (const std::string op : {"attention", "attention_grad"}) {
    for (const std::string method : {"flash", "onnx"}) {
      cases.push_back(attention_case(fmt::format("{}/{}", op, method), op,
                                     R"("dtypes": ["f16", "bf16"], )" + by_method(method)));
    }
  }
  const std::string bf16 = R"("dtypes": "bf16", )";
  cases.push_back(attention_case("scores", "attention", bf16 + planted("bf16_scores")));
  cases.push_back(attention_case("sums", "attention", bf16 + planted("bf16_partial_sums")));
  cases.push_back(attention_case("accumulator", "attention",
                                 R"("dtypes": "f16", )" + planted("f16_accumulator")));
  const Ran ran = Project(join(cases, ",")).run(on_faulty);
  INFO(ran.output);
  CHECK(ran.count(Verdict::pass) == 8);
  for (const char* name : {"scores", "sums", "accumulator"}) CHECK(ran.verdict(name) == "fail");
  CHECK(ran.of("attention/flash:bf16:seed=1").record.arithmetic == Arithmetic());
}

TEST_CASE("each further rounding passes under its own name in may_round, which admits no bug") {
  for (const std::string value : {"scores", "probabilities", "dscores"}) {
    const std::string declared =
        fmt::format(R"("arithmetic": {{"may_round": {{"{}": "bf16"}}}}, )", value);
    const std::string fault = planted("bf16_" + value);
    const Project project(
        join({attention_case("undeclared", "attention_grad", fault),
              attention_case("declared", "attention_grad", declared + fault),
              attention_case("bug", "attention_grad", declared + planted("wrong_scale"))},
             ","));
    const Ran ran = project.run(on_faulty);
    INFO(ran.output);
    CHECK(ran.verdict("undeclared") == "fail");
    CHECK(ran.verdict("declared") == "pass");
    CHECK(ran.verdict("bug") == "fail");
  }
}

TEST_CASE("the shipped cases of attention pass on correct kernels, and catch each of its faults") {
  const Project project;
  const std::string run =
      on_faulty + " " + shell_word((source_folder() / "cases/attention.json").string());
  const Ran correct = project.run(run);
  INFO(correct.output);
  CHECK(correct.status == 0);
  CHECK(correct.count(Verdict::pass) == std::ssize(correct.results));
  const std::vector<std::pair<std::string, std::string>> provoked = {
      {"other_alignment", "chunked-prefill"},
      {"window_off_by_one", "sliding-window"},
      {"ignored_lengths", "decode"},
      {"dropped_last_key", "decode"},
      {"wrong_scale", "prefill"},
      {"lse_in_base_2", "lse"},
      {"unsummed_groups", "grad"},
      {"dropped_delta", "grad"}};
  for (const auto& [fault, name] : provoked) {
    CAPTURE(fault);
    const Ran ran =
        project.run(fmt::format("ULPGATE_FAULT={} {} --filter attention/{}", fault, run, name));
    CHECK(ran.count(Verdict::fail) > 0);
    CHECK(ran.count(Verdict::pass) == 0);
  }
}

TEST_CASE("a query must have the same bits in decode as in prefill") {
  struct Form {
    std::string keys;
    std::string attributes = {};
    std::string inputs = {};
  };
  const std::vector<Form> forms = {
      {R"("batch")"},
      {R"("batch")", R"(, "left_window_size": 3)", R"("mask": {"shape": ["batch", "batch"]},)"},
      {"40", R"(, "causal_alignment": "bottom_right")"},
      {"40", "", R"("nonpad_kv_seqlen": {"values": [40, 23]},)"}};
  for (const Form& form : forms) {
    const auto prefill = [&](const std::string& name, const std::string& fault) {
      return fmt::format(
          R"({{"name": "{0}", "op": "attention", "attrs": {{"is_causal": true{1}}}, {2},
          "batch_sizes": 20, "batch_invariant": true, "outputs": {{"lse": {{}}}}, "inputs": {{{3}
          "q": {{"shape": [2, 2, "batch", 8]}}, "k": {{"shape": [2, 1, {4}, 8]}}, "v": {{"shape": [2, 1, {4}, 8]}}}}}})",
          name, form.attributes, planted(fault), form.inputs, form.keys);
    };
    const Ran ran =
        Project(prefill("same", "") + "," + prefill("other", "decode_variant")).run(on_faulty);
    INFO(ran.output);
    CHECK(ran.verdict("same") == "pass");
    CHECK(ran.verdict("other") == "fail");
    CHECK_THAT(ran.message("other"), says("in decode") && says("in a prefill of 20 queries"));
  }
}

TEST_CASE("a back end skips the forms that it has not asked for") {
  const Ran ran = Project(attention_case("m", "attention", R"("outputs": {"lse": {}})"))
                      .run("ulpgate run --backend onednn");
  CHECK(ran.verdict("m") == "skip");
  CHECK_THAT(ran.message("m"), says("has not said that it takes attention.lse"));
}

TEST_CASE("check takes lengths and lse as files") {
  const Project project;
  const auto save = [&](const std::string& name, DType dtype, const Shape& shape,
                        const std::vector<double>& values) {
    project.write(name + ".npy", to_npy(Tensor::of(dtype, shape, values)));
  };
  save("q", DType::f16, {1, 1}, {0});
  save("v", DType::f16, {3, 1}, {1, 3, 50});
  save("lengths", DType::i64, {1}, {2});
  save("y", DType::f16, {1, 1}, {2});
  const auto status_with = [&](double lse) {
    save("lse", DType::f32, {1}, {lse});
    return project
        .shell(
            "ulpgate check --op attention q=q.npy k=v.npy v=v.npy nonpad_kv_seqlen=lengths.npy "
            "lse=lse.npy y=y.npy")
        .status;
  };
  CHECK(status_with(std::log(2)) == 0);
  CHECK(status_with(1) == 1);
}

TEST_CASE("a hunt draws the later forms, and shrinks a failure to the one that it needs") {
  const Ran ran = Project().run(
      "ULPGATE_FAULT=lse_in_base_2 ulpgate hunt --op attention --dtype f32 --seeds 12 --backend "
      "faulty");
  INFO(ran.output);
  REQUIRE(!ran.results.empty());
  CHECK(ran.results.front().depends_on == Words{"lse"});
}

TEST_CASE("a graph trains through attention") {
  const Project project(R"({"name": "m", "inputs": {"q": {"shape": [6, 8]}, "k": {"shape": [9, 8]}},
      "steps": [{"op": "attention", "attrs": {"is_causal": true}, "inputs": {"q": "q", "k": "k", "v": "k"}, "outputs": {"y": "h"}},
                {"op": "reduce_mean", "attrs": {"keepdims": false}, "inputs": {"x": "h"}, "outputs": {"y": "loss"}}],
      "train": {"loss": "loss", "parameters": ["q", "k"], "iterations": 3}})");
  CHECK(project.run(on_faulty).verdict("m") == "pass");
  CHECK(project.run("ULPGATE_FAULT=dropped_delta " + on_faulty).verdict("m") == "fail");
}

}  // namespace
}  // namespace ulpgate::test
