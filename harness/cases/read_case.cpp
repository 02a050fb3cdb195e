#include "cases/read_case.h"

#include <algorithm>
#include <set>

#include "cases/instance.h"
#include "cases/read_attributes.h"
#include "cases/read_formula.h"
#include "cases/read_graph.h"
#include "cases/read_tensor.h"
#include "support/error.h"

namespace ulpgate {
namespace {

// Golden cases may be older than these, and mean a plugin's own op by the name.
const Words later_ops = {"attention_grad"};

constexpr size_t longest_name = 1000;
constexpr size_t longest_epilogue = 32;
constexpr size_t most_rules = 1000;
constexpr size_t most_tensors = 256;

template <class Read>
auto read_distinct(const JsonNode& node, Read read) {
  std::vector<decltype(read(node))> values;
  std::set<decltype(read(node))> seen;
  for (const JsonNode& item : node.items()) {
    values.push_back(read(item));
    if (!seen.insert(values.back()).second) item.reject("this is in the list twice");
  }
  if (values.empty()) node.reject("the list is empty, so nothing would run");
  return values;
}

Step read_step(const JsonNode& node) {
  node.allow_keys({"op", "attrs", "input"});
  const Op& op = read_op(node.at("op"));
  if (!op.elementwise || op.inputs.size() > 2) node.at("op").reject(op.name + " cannot be fused");
  if (op.inputs.size() == 1 && node.find("input")) node.reject(op.name + " takes no further input");
  return {op.name, read_attributes(node, op), op.inputs.size() == 2 ? node.at("input").text() : ""};
}

// No signature says what a plugin's own op takes and gives, so the case does.
void check_own_operands(const JsonNode& node, const Case& source) {
  if (const auto epilogue = node.find("epilogue"))
    epilogue->reject("a plugin's own op takes no epilogue");
  const auto outputs = node.find("outputs");
  const size_t output_count = outputs ? outputs->members().size() : 0;
  if (node.at("inputs").members().size() + output_count > most_tensors)
    node.reject(fmt::format("it has more than the limit of {} tensors", most_tensors));
  if (source.formula) return;
  if (output_count == 0) {
    node.at("op").reject(unknown_word("op", node.at("op").text(), op_names()) +
                         R"( (a plugin's own op needs "outputs" with shapes))");
  }
  for (const auto& [name, output] : outputs->members()) {
    if (!is_plain_name(name)) output.reject("use letters, digits and ._+- in an output's name");
    output.at("shape");
  }
}

// `op` is null for a plugin's own, and under a formula that has no namesake.
void read_operands(const JsonNode& node, const Op* op, Case& result) {
  const JsonNode inputs = node.at("inputs");
  const Words parameters = parameter_names(node);
  if (op == nullptr) check_own_operands(node, result);
  const Words operands =
      op != nullptr ? check_input_names(inputs, *op, result.epilogue, parameters) : Words();
  Words names;
  for (const auto& [name, input] : inputs.members()) {
    if (contains(parameters, name) && !contains(operands, name)) continue;
    const TensorSpec& spec = result.inputs[name] =
        read_input(input, result, op != nullptr ? op->kind_of(name) : InputSpec::Kind::real);
    read_parameters(inputs, input, spec, operands, result);
    names.push_back(name);
  }
  if (const auto outputs = node.find("outputs")) {
    for (const auto& [name, output] : outputs->members()) {
      const TensorSpec& spec = result.outputs[name] = read_output(output, name, result, names);
      read_parameters(inputs, output, spec, operands, result);
      std::erase(names, spec.alias);
    }
  }
  for (const auto& [name, input] : inputs.members()) {
    if (!result.inputs.contains(name)) input.reject("it is a scale or a zero point of no operand");
  }
}

// Of every step.
Words names_to_round(const Case& source) {
  Words names = roundable_names(source.op, source.formula.get());
  for (const GraphStep& step : source.graph ? source.graph->steps : GraphSteps())
    std::ranges::move(roundable_names(step.op, step.formula.get()), std::back_inserter(names));
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

Settings read_settings(const JsonNode& node, bool batched, const Case& base) {
  Settings settings;
  if (const auto sizes = node.find("batch_sizes")) {
    if (!batched) sizes->reject(R"(no shape holds "batch", so this would have no effect)");
    settings.batch_sizes =
        read_distinct(*sizes, [](auto& item) { return item.integer(0, max_elements); });
  }
  if (const auto seeds = node.find("seeds")) {
    settings.seeds = read_distinct(*seeds, [](auto& item) { return item.integer(); });
  }
  if (const auto tolerance = node.find("tolerance"))
    settings.tolerance = read_tolerance(*tolerance);
  if (const auto arithmetic = node.find("arithmetic")) {
    const Words names = names_to_round(base);
    settings.arithmetic = read_arithmetic(*arithmetic, &names);
  }
  if (const auto skip = node.find("skip")) settings.skip = skip->flag();
  if (const auto expect = node.find("expect")) {
    settings.expect.emplace();
    for (const JsonNode& item : expect->items()) {
      const auto verdict = static_cast<Verdict>(item.choice("verdict", verdict_names));
      if (!is_wrong(verdict) && verdict != Verdict::regressed && verdict != Verdict::inconclusive) {
        item.reject(name_of(verdict) + " needs no excuse");
      }
      settings.expect->push_back(verdict);
    }
  }
  return settings;
}

Rule read_rule(const JsonNode& node, bool batched, const Case& base, const Sweep& sweep) {
  node.allow_keys(
      {"when", "batch_sizes", "seeds", "tolerance", "arithmetic", "skip", "expect", "reason"});
  const auto when = node.find("when");
  const auto reason = node.find("reason");
  Rule rule = {when ? read_condition(*when, names_in(base.sweep)) : Condition(),
               read_settings(node, batched, base), reason ? reason->text() : ""};
  if (when) rule.swept = sweep.read_patterns(*when);
  const Settings& set = rule.settings;
  const bool excuses = set.tolerance.value_or(Tolerance()).may_loosen() ||
                       set.arithmetic.value_or(Arithmetic()) != Arithmetic() ||
                       set.skip.value_or(false) || (set.expect && !set.expect->empty());
  if (excuses && rule.reason.find_first_not_of(" \t\n") == std::string::npos) {
    node.reject(R"(a rule that loosens, skips or expects failure needs a "reason")");
  }
  return rule;
}

std::vector<JsonNode> limited_list(const JsonNode& parent, const std::string& key, size_t limit) {
  const auto node = parent.find(key);
  if (!node) return {};
  std::vector<JsonNode> items = node->items();
  if (items.size() > limit) node->reject(fmt::format("the list is over the limit of {}", limit));
  return items;
}

void read_single_op(const JsonNode& node, Case& result) {
  for (const char* key : {"train", "fallback"}) {
    if (const auto found = node.find(key))
      found->reject(R"(only a case with "steps" can have this key)");
  }
  if (const auto flag = node.find("golden")) result.golden = flag->flag();
  result.op = node.at("op").text();
  if (node.find("formula")) {
    if (const auto epilogue = node.find("epilogue")) epilogue->reject("write it in the formula");
    result.formula = read_formula(node);
  }
  result.hides_built_in = result.golden && !result.formula && contains(later_ops, result.op);
  const Op* op = result.formula || result.golden ? signature_of(result) : &read_op(node.at("op"));
  result.attributes = result.formula  ? read_formula_attributes(node, *result.formula)
                      : op != nullptr ? read_attributes(node, *op)
                                      : read_free_attributes(node);
  for (const JsonNode& step : limited_list(node, "epilogue", longest_epilogue)) {
    result.epilogue.push_back(read_step(step));
  }
  read_operands(node, op, result);
}

bool has_typed_tensors(const Case& source) {
  const auto typed = [](const auto& tensor) { return tensor.second.dtype.has_value(); };
  return std::ranges::any_of(source.inputs, typed) || std::ranges::any_of(source.outputs, typed);
}

void check_shapes(const Case& source) {
  for (const std::optional<int64_t> batch : possible_batches(source)) {
    try {
      for (const DType dtype : source.dtypes) {
        // What fits one plain float type fits the others, unless a tensor has its own.
        if (dtype == source.dtypes.front() || !is_plain_float(dtype) || has_typed_tensors(source))
          problem_of({&source, dtype, batch, 0});
      }
    } catch (const InputError& error) {
      if (source.graph || source.formula) throw;
      Words shapes;
      for (const auto& [name, spec] : source.inputs) {
        shapes.push_back(printable(name) + " " + format_list(with_batch(*spec.shape, batch)));
      }
      reject("{} of {}: {}", source.op, join(shapes, ", "), error.what());
    }
  }
}

}  // namespace

CaseEntry::CaseEntry(const JsonNode& node, const Path& file) : node_(node) {
  node.allow_keys({"name",        "op",
                   "attrs",       "dtypes",
                   "batch_sizes", "seeds",
                   "inputs",      "outputs",
                   "epilogue",    "tolerance",
                   "arithmetic",  "deterministic",
                   "golden",      "batch_invariant",
                   "steps",       "train",
                   "fallback",    "options",
                   "platforms",   "sweep",
                   "formula"});
  Case& result = base_;
  result.file = file;
  result.line = node.line();
  result.name = node.at("name").text();
  if (result.name.empty() || result.name.size() > longest_name) {
    node.at("name").reject(fmt::format("a name has from 1 to {} bytes", longest_name));
  }
  result.dtypes = {DType::f32};
  if (const auto dtypes = node.find("dtypes")) result.dtypes = read_distinct(*dtypes, read_type);
  result.sweep = swept_names(node);
  (node.find("steps") ? read_graph : read_single_op)(node, result);
  if (const auto sweep = node.find("sweep")) sweep_ = Sweep(*sweep, result);
  if (const auto flag = node.find("deterministic")) result.deterministic = flag->flag();
  if (const auto options = node.find("options")) {
    for (const auto& [backend, entries] : options->members()) {
      for (const auto& [name, value] : entries.members())
        result.options[backend][name] =
            value.is_integer() ? std::to_string(value.integer(INT64_MIN)) : value.text();
    }
  }

  const bool batched = std::ranges::any_of(result.inputs, [](const auto& input) {
    return std::ranges::count(*input.second.shape, batch_size_mark) > 0;
  });
  result.settings = read_settings(node, batched, result);
  if (batched && !result.settings.batch_sizes) {
    node.reject(R"(a shape holds "batch", but "batch_sizes" is missing)");
  }
  if (const auto flag = node.find("batch_invariant")) {
    result.batch_invariant = flag->flag();
    if (result.batch_invariant && !batched)
      flag->reject(R"(no shape holds "batch", so this would have no effect)");
    if (result.batch_invariant && result.graph && result.graph->training)
      flag->reject("a training mixes the rows of its batch");
  }
  if (!result.settings.seeds) result.settings.seeds = std::vector<int64_t>{1};
  for (const JsonNode& rule : limited_list(node, "platforms", most_rules)) {
    result.rules.push_back(read_rule(rule, batched, result, sweep_));
  }
  if (instance_count() > max_instances) {
    node.reject(fmt::format("its lists make more than the limit of {} instances",
                            with_commas(max_instances)));
  }
}

int64_t CaseEntry::instance_count() const {
  return std::min(possible_instance_count(base_), max_instances + 1) * sweep_.count();
}

void CaseEntry::append_to(std::vector<Case>& cases, void (*check)(const Case&)) && {
  const Case base = std::move(base_);
  for (const SweepPoint& point : sweep_.points()) {
    try {
      check_shapes(cases.emplace_back(at_point(base, point)));
      if (check != nullptr) check(cases.back());
    } catch (const InputError& error) {
      node_.reject((point.empty() ? "" : "at " + describe(point) + ": ") + error.what());
    }
  }
}

Case read_case(const JsonNode& node, const Path& file) {
  std::vector<Case> cases;
  CaseEntry(node, file).append_to(cases);
  return std::move(cases.front());
}

}  // namespace ulpgate
