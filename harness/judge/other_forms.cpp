#include "judge/other_forms.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "ops/op.h"
#include "support/digits.h"
#include "support/error.h"

namespace ulpgate {
namespace {

struct Guess {
  std::string attribute;
  Attribute value;
  std::string spelling;
};

// Left out, squared as a missing root does, or another library's default.
std::set<double> usual_mistakes(double value) {
  std::set<double> values = {0, 1, square(value), 10 * value, value / 10};
  if (value > 0 && value < 0.01) values.insert({1e-3, 1e-5, 1e-6, 1e-8, 1e-12});
  // So that ten times 1e-6 is 1e-5.
  std::set<double> tidy;
  for (const double each : values) tidy.insert(to_digits(each, 15));
  tidy.erase(value);
  return value == 0 ? std::set<double>() : tidy;
}

std::vector<Guess> guesses_at(const Attributes& attributes, const Op& op) {
  std::vector<Guess> guesses;
  // Another `ignore_index` would leave labels that are no class.
  const bool has_labels =
      std::ranges::count(op.inputs, InputSpec::Kind::labels, &InputSpec::kind) > 0;
  for (const AttributeSpec& spec : op.attributes) {
    const std::string& name = spec.name;
    for (const std::string& word : spec.words) {
      if (!attributes.contains(name) || attributes.text(name) != word)
        guesses.push_back({name, word, fmt::format("\"{}\"", word)});
    }
    if (!attributes.contains(name)) continue;
    if (spec.kind == AttributeSpec::Kind::flag) {
      const bool other = !attributes.flag(name);
      guesses.push_back({name, int64_t{other ? 1 : 0}, other ? "true" : "false"});
    } else if (spec.kind == AttributeSpec::Kind::integer && !has_labels) {
      for (const int64_t other : {attributes.integer(name) - 1, attributes.integer(name) + 1})
        guesses.push_back({name, other, std::to_string(other)});
    }
  }
  for (const auto& [name, value] : attributes) {
    if (!std::holds_alternative<double>(value)) continue;
    for (const double other : usual_mistakes(std::get<double>(value)))
      guesses.push_back({name, other, fmt::format("{:g}", other)});
  }
  return guesses;
}

bool keeps_its_shapes(Problem& problem) {
  // A shape rule may have erased some.
  add_defaults(*op_of(problem), problem.attributes);
  try {
    return std::ranges::all_of(op_of(problem)->shape_rule(problem), [&](const auto& output) {
      return problem.outputs.contains(output.first) &&
             problem.outputs.at(output.first).shape == output.second;
    });
  } catch (const InputError&) {
    return false;
  }
}

// Of the op itself at step -1, and otherwise of that step of its epilogue.
std::optional<Slip> other_attribute(const Trials& trials, int64_t step) {
  const Problem& own = trials.context().problem;
  const Op& op = step < 0 ? *op_of(own) : *find_op(own.epilogue[step].op);
  for (const Guess& guess :
       guesses_at(step < 0 ? own.attributes : own.epilogue[step].attributes, op)) {
    Problem problem = own;
    (step < 0 ? problem.attributes : problem.epilogue[step].attributes)[guess.attribute] =
        guess.value;
    if (keeps_its_shapes(problem) && canonical_key(problem) != canonical_key(own) &&
        trials.reproduces(with_problem(trials.context(), problem), evidence_of_a_slip))
      return Slip{Slip::Kind::other_attribute, guess.attribute, guess.spelling};
  }
  return std::nullopt;
}

template <class Test>
std::optional<Slip> first_convention(const Context& context, Test test) {
  for (const std::string& convention : op_of(context.problem)->other_conventions) {
    Context trial = context;
    trial.convention = convention;
    if (test(trial)) return Slip{Slip::Kind::other_convention, convention};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Slip> find_other_form(const Trials& trials) {
  for (int64_t step = -1; step < std::ssize(trials.context().problem.epilogue); ++step) {
    if (std::optional<Slip> slip = other_attribute(trials, step)) return slip;
  }
  return first_convention(trials.context(), [&](const Context& trial) {
    return trials.reproduces(trial, evidence_of_a_slip);
  });
}

std::optional<Slip> find_unstable_form(const Trials& trials) {
  // The noise is that of the worst order of adding, which may be 30 times a kernel's own.
  constexpr double least_size = 1e-3;
  return first_convention(trials.context(), [&](const Context& trial) {
    const Residual wider = trials.sample_under(trial);
    const double size = size_beside(trials.sample(), wider);
    return count_off(wider) == 0 && size >= least_size && size <= 2;
  });
}

Context with_problem(const Context& context, const Problem& problem) {
  return {problem, context.inputs, context.model, context.converted};
}

}  // namespace ulpgate
