// The calls that an attempt makes, on kernels that are functions of this process.
#include "call/attempt.h"
#include "common/catch.h"
#include "common/sample.h"
#include "tensor/digest.h"

namespace ulpgate::test {
namespace {

// May spoil the right outputs of the n-th call, from 1, or give a finding in their place.
using Mischief = std::function<std::optional<Finding>(int64_t n, const Tensors& outputs)>;

struct Bench {
  explicit Bench(const std::string& keys) : sample(keys) {}

  Attempt run(const AttemptOptions& options = {}, const Mischief& fault = {});

  // Keeps a sound run as the baseline.
  void record() {
    const Attempt done = run();
    REQUIRE(done.verdict() == Verdict::pass);
    stored = {done.verdict(), done.record};
  }

  Sample sample;
  std::optional<BaselineLine> stored;
  // A letter for each call. Equal letters had equal inputs, and a | is a new preparation.
  std::string log;
  std::map<std::string, char> letters;
  int64_t calls = 0;
  Mischief mischief;
};

// The reference, rounded.
class FakeKernel final : public Kernel {
 public:
  FakeKernel(Bench& bench, const Problem& problem) : bench_(bench), problem_(problem) {
    for (const auto& [name, input] : problem.inputs)
      inputs_.emplace(name, Tensor(input.dtype, input.shape));
    for (const auto& [name, output] : problem.outputs)
      outputs_.emplace(name, Tensor(output.dtype, output.shape));
  }

  std::vector<Finding> prepare() override {
    bench_.log += '|';
    return {};
  }

  const Tensors& load(const FillInputs& fill, Padding /*padding*/) override {
    fill(inputs_);
    return inputs_;
  }

  std::vector<Finding> call() override {
    bench_.log +=
        bench_.letters.try_emplace(digest(inputs_), 'a' + bench_.letters.size()).first->second;
    copy_into(outputs_, reference_outputs(context_for(problem_, inputs_)));
    ++bench_.calls;
    const auto finding = bench_.mischief ? bench_.mischief(bench_.calls, outputs_) : std::nullopt;
    return {finding.value_or(Finding{Check::call})};
  }

  const Tensors& outputs() const override { return outputs_; }
  std::vector<Finding> release() override { return {}; }

 private:
  Bench& bench_;
  const Problem& problem_;
  Tensors inputs_;
  Tensors outputs_;
};

Attempt Bench::run(const AttemptOptions& options, const Mischief& fault) {
  log.clear();
  letters.clear();
  calls = 0;
  mischief = fault;
  const Target target = {};
  const Job job = {&target, instances_on(sample.source, {}).front(),
                   stored ? History(&*stored, 1) : History()};
  const auto open = [&](const KernelRequest& request) {
    return std::make_unique<FakeKernel>(*this, request.problem);
  };
  return attempt(open, job, sample.problem, options);
}

Mischief off_by(double amount, int64_t call) {
  return [=](int64_t n, const Tensors& outputs) {
    const Tensor& y = outputs.begin()->second;
    if (n == call) y.store(0, std::vector{y.at(0) * (1 + amount)});
    return std::optional<Finding>();
  };
}

Mischief wrong_at(int64_t call) { return off_by(1, call); }

Mischief wrong_everywhere_at(int64_t call) {
  return [=](int64_t n, const Tensors& outputs) {
    const Tensor& y = outputs.begin()->second;
    if (n == call) y.store(0, std::vector<double>(y.count(), 7));
    return std::optional<Finding>();
  };
}

const std::string one_op = R"("op": "exp", "inputs": {"x": {"shape": [100]}})";
const std::string one_step =
    R"("inputs": {"x": {"shape": [100]}}, "steps": {"op": "exp", "inputs": {"x": "x"}, "outputs": {"y": "y"}})";
const std::string product =
    R"("op": "matmul", "inputs": {"a": {"shape": [4, 8]}, "b": {"shape": [8, 4]}})";
const std::string three_steps = R"("inputs": {"h0": {"shape": [100]}},
    "steps": {"repeat": 3, "steps": {"op": "tanh", "inputs": {"x": "h{i}"}, "outputs": {"y": "h{i+1}"}}})";

TEST_CASE("an op and a graph of one step get the same calls and the same verdicts") {
  for (const std::string& keys : {one_op, one_step, product}) {
    CAPTURE(keys);
    Bench bench(keys);
    CHECK(name_of(bench.run().verdict()) == "pass");
    CHECK(bench.log == "|aab");
    CHECK(name_of(bench.run({}, wrong_at(1)).verdict()) == "fail");
    CHECK(bench.log == (keys == product ? "|ab" : "|a"));
    CHECK(name_of(bench.run({}, wrong_at(2)).verdict()) == "flaky");
    CHECK(bench.log == "|aa");
    CHECK(name_of(bench.run({}, wrong_at(3)).verdict()) == "fail");
    CHECK(name_of(bench.run({.repeats = 5}, wrong_at(5)).verdict()) == "flaky");
  }
}

TEST_CASE("the shortcut keeps the call on other data, and judges whatever differs") {
  for (const std::string& keys : {one_op, one_step, product}) {
    CAPTURE(keys);
    Bench bench(keys);
    bench.record();
    CHECK(bench.run().reused);
    CHECK(bench.log == "|ab");
    CHECK(name_of(bench.run({}, wrong_at(1)).verdict()) == "fail");
    CHECK(name_of(bench.run({}, wrong_at(2)).verdict()) == "fail");
    const Attempt drifted = bench.run({}, off_by(1e-7, 1));
    CHECK(
        (drifted.verdict() == Verdict::pass && !drifted.reused && drifted.record.nondeterministic));
    CHECK(bench.log == "|aba");
    CHECK_FALSE(bench.run({.rejudge = true}).reused);
    bench.stored->record.other_digest.clear();
    CHECK_FALSE(bench.run().reused);
    CHECK(bench.log == "|aab");
  }
}

TEST_CASE("from a million elements on, the shortcut is one call") {
  Bench bench(R"("op": "relu", "inputs": {"x": {"shape": [1000000]}})");
  bench.record();
  CHECK(bench.log == "|aab");
  CHECK(bench.run().reused);
  CHECK(bench.log == "|a");
}

TEST_CASE("each second input gets a call, and the first that is wrong is the last") {
  Bench bench(R"("op": "softmax", "inputs": {"x": {"shape": [100]}})");
  bench.record();
  CHECK(bench.log == "|aabc");
  CHECK(bench.run().reused);
  CHECK(bench.log == "|abc");
  for (const bool rejudge : {false, true}) {
    const int64_t own_calls = rejudge ? 2 : 1;
    const auto blamed = [&](int64_t call) {
      const Attempt done = bench.run({.rejudge = rejudge}, wrong_everywhere_at(own_calls + call));
      REQUIRE(name_of(done.verdict()) == "fail");
      return done.findings.first_wrong()->second_input;
    };
    CHECK(blamed(2) == SecondInput::large_scores);
    CHECK(blamed(1) == SecondInput::spikes);
  }
  CHECK(bench.log == "|aab");
}

TEST_CASE("an op whose case has no room for its second inputs is called on mirrored ones") {
  Bench bench(
      R"("op": "layer_norm", "inputs": {"x": {"values": [[1, 2, 5]]}, "scale": {"shape": [3]}})");
  const Attempt done = bench.run({}, wrong_everywhere_at(3));
  CHECK(bench.log == "|aab");
  REQUIRE(name_of(done.verdict()) == "fail");
  CHECK(done.findings.first_wrong()->second_input == SecondInput::mirrored);
}

TEST_CASE("only an unusual fill that sets no bounds adds a call on ordinary values") {
  const auto calls = [](const std::string& op, const std::string& fill) {
    Bench bench(op + R"(, "inputs": {"x": {"shape": [100], "fill": )" + fill + "}}");
    bench.record();
    return bench.log;
  };
  const std::string tanh = R"("op": "tanh")";
  CHECK(calls(tanh, R"({"normal": [0, 40]})") == "|aabc");
  CHECK(calls(tanh, R"({"normal": [0, 1]})") == "|aab");
  CHECK(calls(tanh, R"({"uniform": [30, 40]})") == "|aab");
  CHECK(calls(R"json("op": "mine", "formula": "y = log(x)")json", R"({"normal": [9, 1]})") ==
        "|aab");
}

TEST_CASE("a large case's line from before its op had second inputs is judged again") {
  for (const std::string op : {"relu", "softmax"}) {
    CAPTURE(op);
    Bench bench(R"("op": ")" + op + R"(", "inputs": {"x": {"shape": [1000, 1000]}})");
    bench.record();
    CHECK(bench.run().reused);
    // That of no calls at all.
    bench.stored->record.other_digest = digest("").substr(0, 8);
    const Attempt done = bench.run();
    CHECK(name_of(done.verdict()) == "pass");
    CHECK(done.reused == (op == "relu"));
  }
}

TEST_CASE("no output of a graph is dropped unjudged, whichever call is wrong") {
  Bench bench(three_steps);
  CHECK(name_of(bench.run().verdict()) == "pass");
  CHECK(bench.log == "|aab|ccd|eef");
  bench.record();
  CHECK(bench.run().reused);
  CHECK(bench.log == "|ab|cd|ef");
  for (int64_t call = 1; call <= 6; ++call) {
    const Attempt done = bench.run({}, wrong_at(call));
    REQUIRE(name_of(done.verdict()) == "fail");
    CHECK(done.findings.first_wrong()->step_number() == (call + 1) / 2);
  }
}

TEST_CASE("what goes wrong later never hides a wrong call") {
  using Kind = CallFailure::Kind;
  const std::vector<std::function<Finding()>> events = {
      [] { return call_failure({Kind::unsupported}); },
      [] { return call_failure({Kind::out_of_memory}); },
      []() -> Finding { throw std::bad_alloc(); },
      []() -> Finding { throw std::logic_error("a bug of ours"); }};
  for (const std::string& keys : {product, three_steps}) {
    for (const bool with_baseline : {false, true}) {
      Bench bench(keys);
      if (with_baseline) bench.record();
      for (const auto& event : events) {
        CAPTURE(keys, with_baseline, &event - events.data());
        const auto second_call = [&](bool after_a_wrong_one) {
          return bench.run({}, [&](int64_t n, const Tensors& outputs) {
            return n == 2 ? event() : wrong_at(after_a_wrong_one ? 1 : 0)(n, outputs);
          });
        };
        const Attempt done = second_call(true);
        CHECK(is_wrong(done.verdict()));
        CHECK(std::ranges::any_of(done.findings, [](auto& finding) {
          return finding.check == Check::budget && finding.verdict == Verdict::fail;
        }));
        CHECK(second_call(false).verdict() != Verdict::pass);
      }
    }
  }
}

TEST_CASE("other data is judged by the budget, unless the tolerance is wider") {
  const auto verdict = [](const std::string& tolerance, double error) {
    Bench bench(one_op + R"(, "tolerance": )" + tolerance);
    return name_of(bench.run({}, off_by(error, 3)).verdict());
  };
  CHECK(verdict(R"({"exact": true})", 1e-7) == "pass");
  CHECK(verdict(R"({"exact": true})", 1e-3) == "fail");
  CHECK(verdict(R"({"atol": 1e-12})", 1e-3) == "fail");
  CHECK(verdict(R"({"atol": 1e-4})", 1e-3) == "pass");
  CHECK(verdict(R"({"scale": 2})", 1e-3) == "pass");
  // The first answer is 0, where an rtol allows nothing.
  Bench bench(R"("op": "log", "inputs": {"x": {"values": [1]}}, "tolerance": {"rtol": 0.01})");
  CHECK(name_of(bench.run({}, off_by(1e-3, 3)).verdict()) == "pass");
}

}  // namespace
}  // namespace ulpgate::test
