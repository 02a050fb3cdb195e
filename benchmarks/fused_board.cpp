// Draws a case for each family of fused/, and chooses its forms and faults.
#include <fmt/format.h>

#include "boards.h"
#include "cases/read_case.h"
#include "discovery/install.h"
#include "fused/family.h"
#include "problem/case_rng.h"
#include "tensor/digest.h"

namespace ulpgate {
namespace {

using fused::Family;
using Sizes = std::map<std::string, int64_t>;

Sizes draw_sizes(CaseRng& rng, const Family& family) {
  while (true) {
    Sizes sizes;
    int64_t product = 1;
    for (const auto& [name, largest] : family.largest_sizes)
      product *= sizes[name] = rng.size(largest);
    // Refusing the large ones would leave mostly tiny ones, so most of those are drawn again too.
    if (product <= family.largest_product &&
        (product > family.largest_product / 16 || rng.one_in(4)))
      return sizes;
  }
}

std::string quoted_list(const Words& words) { return "[\"" + join(words, "\", \"") + "\"]"; }

std::string draw_inputs(CaseRng& rng, const Family& family, DType dtype, const Sizes& sizes) {
  const auto draw_fill = [&] { return rng.one_in(4) ? 0 : rng.between(0, 9999); };
  // Some faults show only if several inputs are small, or constant, at once.
  const int64_t shared = draw_fill();
  Words inputs;
  for (const fused::Input& input : family.inputs) {
    const int64_t choice = rng.one_in(3) ? draw_fill() : shared;
    const std::string fill =
        input.below.empty() ? input.fills[choice % input.fills.size()]
                            : fmt::format(R"({{"integers": [0, {}]}})", sizes.at(input.below) - 1);
    inputs.push_back(fmt::format(R"("{}": {{"shape": {}, "dtype": "{}", "fill": {}}})", input.name,
                                 quoted_list(input.shape),
                                 input.dtype.empty() ? name_of(dtype) : input.dtype, fill));
  }
  return join(inputs, ", ");
}

// As a case file would hold it.
std::string draw_case(CaseRng& rng, const Family& family, DType dtype, int64_t seed) {
  const Sizes sizes = draw_sizes(rng, family);
  Words sweep;
  for (const auto& [name, size] : sizes) sweep.push_back(fmt::format(R"("{}": {})", name, size));
  Words attributes;
  for (const auto& [name, values] : family.attributes)
    attributes.push_back(fmt::format(R"("{}": {})", name, rng.pick(values)));
  Words outputs;
  for (const auto& [name, own] : family.outputs) {
    outputs.push_back(
        fmt::format(R"("{}": {{"dtype": "{}"}})", name, own.empty() ? name_of(dtype) : own));
  }
  return fmt::format(
      R"({{"name": "fused/{0}/{1}", "op": "{0}", "dtypes": "{2}", "seeds": {1}, "sweep": {{{3}}}, )"
      R"("attrs": {{{4}}}, "formula": {5}, "inputs": {{{6}}}, "outputs": {{{7}}}}})",
      family.name, seed, name_of(dtype), join(sweep, ", "), join(attributes, ", "),
      quoted_list(family.formula), draw_inputs(rng, family, dtype, sizes), join(outputs, ", "));
}

Entry entry_of(const std::string& form, DType dtype) {
  Entry entry = {"fused", form};
  for (const std::string& name : fused::narrowed_in(form))
    entry.arithmetic.may_round[name] = name_of(fused::narrow_type(dtype));
  if (form.starts_with("eager") && dtype != DType::f32)
    entry.arithmetic.intermediates = name_of(dtype);
  return entry;
}

Contest draw_contest(const Family& family, int64_t seed) {
  CaseRng rng(hash(family.name, seed), CaseRng::Empty::never);
  const auto dtype = rng.pick<DType>({DType::f32, DType::bf16, DType::f16});
  const std::string text = draw_case(rng, family, dtype, seed);
  Contest contest = {read_case(JsonNode::parse(text, family.name), family.name), family.name, text};
  contest.eager = entry_of("eager", dtype);
  contest.correct = {entry_of("", dtype), *contest.eager};
  for (const std::string& form : fused::common_forms)
    contest.correct.push_back(entry_of(form, dtype));
  for (const std::string& form : family.forms) {
    const std::string mixed = rng.one_in(2) || form.starts_with("eager")
                                  ? form
                                  : form + " " + rng.pick(fused::common_forms);
    contest.correct.push_back(entry_of(mixed, dtype));
  }
  std::vector<Entry> declaring = contest.correct;
  std::erase_if(declaring, [](const Entry& entry) { return entry.arithmetic == Arithmetic(); });
  for (const std::string& fault : fused::faults_of(family)) {
    contest.faulty.push_back(rng.one_in(3) ? rng.pick(declaring) : contest.correct.front());
    contest.faulty.back().fault = fault;
  }
  return contest;
}

std::vector<Contest> draw_contests(int64_t seed, const Targets& /*targets*/) {
  std::vector<Contest> contests;
  for (const auto& entry : fused::families()) contests.push_back(draw_contest(entry.second, seed));
  return contests;
}

}  // namespace

Board fused_board() { return {"fused", {install_prefix() / "benchmarks/fused.so"}, draw_contests}; }

}  // namespace ulpgate
