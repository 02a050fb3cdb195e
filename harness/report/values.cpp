#include "report/values.h"

#include <fmt/format.h>

namespace ulpgate {
namespace {

std::string times(double z) {
  return z >= 1000 && z < 1e9 ? with_commas(std::llround(z)) : fmt::format("{:.3g}", z);
}

std::string named(const std::string& output) { return output == "y" ? "" : output + ": "; }

std::string headline(const Assessment& values) {
  const std::string limit = values.tolerance == Tolerance()
                                ? "the rounding budget"
                                : fmt::format("the tolerance ({})", describe(values.tolerance));
  if (!values.diagnosis)
    return fmt::format("the values are outside {} (rms error {} times the expected noise)", limit,
                       times(values.error.rms));
  const int64_t wrong = values.diagnosis->wrong;
  if (wrong == 0)
    return fmt::format(
        "no single value is far out, but the rms error is {} times the expected noise",
        times(values.error.rms));
  return fmt::format("{} of {} {} outside {}", with_commas(wrong),
                     counted(values.error.values, "value"), wrong == 1 ? "is" : "are", limit);
}

std::string describe(const std::string& name, const Element& element, const Diagnosis& output) {
  const std::string size = std::isfinite(element.z)
                               ? fmt::format(" ({} times the expected noise)", times(element.z))
                               : "";
  return fmt::format("{}{} = {}, expected {}{}", name,
                     format_list(coordinates(element.index, output.shape)),
                     format_value(output.dtype, element.actual),
                     format_value(output.dtype, element.expected), size);
}

std::string describe(const Diagnosis::Range& range, const Shape& shape) {
  const auto [axis, low, high] = range;
  const size_t from_end = shape.size() - 1 - axis;
  const std::string noun = shape.size() == 1 ? "value"
                           : from_end == 0   ? "column"
                           : from_end == 1   ? "row"
                           : axis == 0       ? "batch"
                                             : fmt::format("axis-{} position", axis);
  const std::string nouns = noun + (from_end > 1 && axis == 0 ? "es" : "s");
  if (high == shape[axis] - 1 && from_end < 2) {
    return low == high ? "the last " + noun : fmt::format("the last {} {}", high - low + 1, nouns);
  }
  return low == high ? fmt::format("{} {}", noun, low)
                     : fmt::format("{} {} to {}", nouns, low, high);
}

std::string describe(const Diagnosis::Declaration& declaration) {
  const Arithmetic& added = declaration.added;
  const std::string type = rounding_type(added);
  if (declaration.reproduces) {
    Words values;
    for (const auto& [name, to] : added.may_round)
      values.push_back(fmt::format("{} rounded to {}", name, to));
    return fmt::format(
        "the formula gives these values with {}; if that is intended, set \"arithmetic\": {}",
        join(values, " and "), describe(declaration.whole));
  }
  const std::string rounded = added.may_round.contains(dequantised_values) ? "dequantised values"
                              : !added.may_round.empty() ? added.may_round.begin()->first
                              : added.inputs.empty()     ? "an intermediate result"
                                                         : "inputs";
  const std::string symptom =
      added.truncating_block > 0 ? "an accumulator that truncates"
      : added.winograd_tile > 0
          ? fmt::format("Winograd F({},3)", added.winograd_tile)
          : fmt::format("{} rounded to {} bits", rounded, narrow_format(type).digits);
  return fmt::format("looks like {}; if {} is intended, set \"arithmetic\": {}", symptom,
                     type.empty()     ? "that"
                     : type == "tf32" ? "TF32"
                                      : type,
                     describe(declaration.whole));
}

std::string describe(const Slip& slip, const std::string& output) {
  const std::string inputs = printable(slip.inputs);
  switch (slip.kind) {
    case Slip::Kind::saturates_pairs:
      return "the worst values are those of pairs of products saturated at 16 bits, as on x86 "
             "without VNNI; weights of 7 bits avoid it";
    case Slip::Kind::ignores:
      return fmt::format("{} is right for {} taken as 0: a zero point is ignored", output, inputs);
    case Slip::Kind::rounds:
      return fmt::format("{} is right for {} rounded to {}", output, inputs, name_of(slip.dtype));
    case Slip::Kind::swaps_nibbles:
      return fmt::format(
          "{} is right for {} with the halves of each byte swapped; the first value is in the low "
          "half",
          output, inputs);
    case Slip::Kind::reads_as:
      return fmt::format("{} is right for {} read as {}", output, inputs, name_of(slip.dtype));
    case Slip::Kind::wraps:
      return "every wrong value has wrapped round; it must saturate";
    case Slip::Kind::breaks_ties:
      return "every wrong value is a tie; ties go to even, before a zero point is added";
    case Slip::Kind::truncates:
      break;
  }
  return "every wrong value is truncated; it must be rounded to nearest";
}

void add_cause(Words& lines, const Assessment& values) {
  if (values.lost_precision()) {
    lines.push_back(fmt::format("about {} of precision lost",
                                counted(std::llround(std::log2(values.error.rms)), "bit")));
    if (const auto& declaration = values.diagnosis->declaration)
      lines.push_back(describe(*declaration));
  } else if (std::isfinite(values.error.max) && !values.errors_are_small && !values.within_budget) {
    lines.emplace_back(
        "errors this large come from indexing or a wrong formula, not from precision");
  }
}

// Two digits, rounded up.
std::string at_least(double value) {
  const double unit = std::pow(10, std::floor(std::log10(value)) - 1);
  return fmt::format("{:.2g}", value > 0 ? (std::floor(value / unit) + 1) * unit : 0);
}

}  // namespace

Words failure_lines(const Finding& finding, GuessCause guess) {
  const Assessment& values = *finding.as<Assessment>();
  const std::string& name = finding.output;
  Words lines = {(finding.check == Check::golden   ? "against the golden " + name + ", "
                  : finding.check == Check::repeat ? "against the first call's " + name + ", "
                  : finding.check == Check::probe
                      ? named(name) + "on small integers, whose sums are exact, "
                      : named(name)) +
                 headline(values)};
  if (!values.diagnosis) return lines;
  const Diagnosis& diagnosis = *values.diagnosis;
  for (const Element& element : diagnosis.worst)
    lines.push_back((lines.size() == 1 ? "worst  " : "       ") +
                    describe(name, element, diagnosis));
  Words ranges;
  for (const Diagnosis::Range& range : diagnosis.box)
    ranges.push_back(describe(range, diagnosis.shape));
  if (!ranges.empty()) lines.push_back("where  only " + join(ranges, ", "));
  const bool has_budget = finding.check != Check::golden && finding.check != Check::repeat;
  // A tolerance would only hide it.
  if (has_budget && diagnosis.slip) {
    lines.push_back("cause  " + describe(*diagnosis.slip, name));
    return lines;
  }
  if (finding.check == Check::probe) return lines;
  if (has_budget && guess == GuessCause::yes) add_cause(lines, values);
  // A case's tolerance does not apply to other data.
  if (finding.check != Check::other_data && std::isfinite(diagnosis.atol)) {
    lines.push_back(
        fmt::format("the smallest tolerance that passes is atol {}{}", at_least(diagnosis.atol),
                    std::isfinite(diagnosis.rtol) ? ", or rtol " + at_least(diagnosis.rtol) : ""));
  }
  return lines;
}

Words remarks(const Finding& finding) {
  const Assessment& values = *finding.as<Assessment>();
  const bool by_budget = values.tolerance == Tolerance();
  Words lines;
  if (values.error.values < values.total) {
    lines.push_back(fmt::format(
        "sampled: {} of {} values of {} were judged, every edge among them; --rejudge judges all",
        with_commas(values.error.values), with_commas(values.total), finding.output));
  }
  if (2 * values.saturated > values.error.values) {
    lines.push_back(fmt::format("{} of {} of {} saturate, so little but their sign is checked",
                                with_commas(values.saturated),
                                counted(values.error.values, "value"), finding.output));
  }
  if (values.verdict == Verdict::inconclusive && values.only_value) {
    lines.push_back(
        fmt::format("every answer rounds to {}, so a constant {} would pass too: its type or scale "
                    "is too coarse for these inputs",
                    *values.only_value, finding.output));
  } else if (values.verdict == Verdict::inconclusive) {
    lines.push_back(
        fmt::format("an all-zero {} would pass too: the {} is too wide for these inputs",
                    finding.output, by_budget ? "rounding budget" : "tolerance"));
  }
  if (!by_budget && finding.check == Check::budget) {
    lines.push_back(
        fmt::format("{}the rounding budget would have {} it (rms error {:.2g}, largest {:.2g})",
                    named(finding.output), values.within_budget ? "passed" : "failed",
                    values.error.rms, values.error.max));
  }
  return lines;
}

Words unlimited_values(int64_t count) {
  if (count == 0) return {};
  return {fmt::format(
      "{} had no useful limit: it is wider than the largest answer, or the value is unspecified",
      counted(count, "value"))};
}

}  // namespace ulpgate
