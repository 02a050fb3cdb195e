#include "report/values.h"

#include <fmt/format.h>

#include "report/causes.h"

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
  if (wrong == 0 && values.is_truncated)
    return "no single value is far out, but they are rounded toward zero";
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

bool is_far_out(const Assessment& values) {
  return std::isfinite(values.error.max) && !values.errors_are_small && !values.within_budget;
}

// Beyond the output's own precision, so never more bits than it has.
std::string precision_lost(const Diagnosis& diagnosis) {
  const int64_t bits = std::llround(
      std::min<double>(std::log2(diagnosis.times_correct), info_of(diagnosis.dtype).digits));
  const std::string size = fmt::format("the rms error is {} ulps of {}", times(diagnosis.ulps),
                                       name_of(diagnosis.dtype));
  return bits < 1 ? size
                  : fmt::format("{}: about {} of precision lost", size, counted(bits, "bit"));
}

// What the errors look like comes first, and then what explains them.
Words cause_lines(const Assessment& values, const std::string& name, GuessCause guess) {
  const Diagnosis& diagnosis = *values.diagnosis;
  const bool of_precision = diagnosis.slip ? diagnosis.slip->is_of_precision()
                                           : guess == GuessCause::yes && values.lost_precision() &&
                                                 (diagnosis.declaration || !diagnosis.pattern);
  const bool is_gross = guess == GuessCause::yes && !diagnosis.slip && !diagnosis.declaration &&
                        is_far_out(values) && !diagnosis.may_be_a_narrow_sum &&
                        !diagnosis.is_cut_short;
  // Wrong values such as 1 fit in any type.
  const bool fits_by_chance =
      is_gross && diagnosis.pattern && diagnosis.pattern->kind == Pattern::Kind::fits_narrower_type;
  Words lines;
  if (diagnosis.pattern && !fits_by_chance) lines.push_back(describe(*diagnosis.pattern));
  if (of_precision && diagnosis.ulps > 0) lines.push_back(precision_lost(diagnosis));
  if (diagnosis.slip) {
    lines.push_back("cause  " + describe(*diagnosis.slip, name));
  } else if (guess == GuessCause::yes && diagnosis.declaration) {
    lines.push_back(describe(*diagnosis.declaration));
  } else if (!diagnosis.explaining_gpus.empty()) {
    lines.push_back(fmt::format(
        "cause  the declared tensor cores ({}): the tolerance is tighter than their arithmetic",
        join(Words(diagnosis.explaining_gpus.begin(), diagnosis.explaining_gpus.end()), ", ")));
  } else if (is_gross) {
    lines.emplace_back(
        "errors this large come from indexing or a wrong formula, not from precision");
  }
  if (guess == GuessCause::yes && diagnosis.is_cut_short && !diagnosis.slip) {
    lines.emplace_back(
        "not every cause was tried on so large a case; `repro` tries more than `run`, and `shrink` "
        "looks for a smaller case");
  }
  return lines;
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
  if (finding.check == Check::probe) guess = GuessCause::no;
  if (has_budget) std::ranges::move(cause_lines(values, name, guess), std::back_inserter(lines));
  // A tolerance would only hide a bug. A case's does not apply to other data.
  const bool is_a_bug = has_budget && !values.within_budget && !diagnosis.declaration &&
                        (diagnosis.slip || diagnosis.pattern || diagnosis.is_cut_short ||
                         !values.errors_are_small || guess == GuessCause::no);
  if (!is_a_bug && finding.check != Check::probe && finding.check != Check::other_data &&
      std::isfinite(diagnosis.atol)) {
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
  if (values.may_stall) {
    lines.push_back(fmt::format(
        "{}the declared fp8 accumulator stalls on sums this long, and may lose {} of them; if the "
        "kernel moves its sums to f32 on the way, declare \"promote_every\"",
        named(finding.output), values.drift < 1 ? percent(values.drift) : "all"));
  } else if (values.verdict == Verdict::inconclusive && values.only_value) {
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

Words weak_pass_lines(int64_t unlimited, double admitted) {
  Words lines;
  if (unlimited > 0) {
    lines.push_back(fmt::format(
        "{} had no useful limit: it is wider than the largest answer, or the value is unspecified",
        counted(unlimited, "value")));
  } else if (admitted > 0) {
    lines.push_back(fmt::format(
        "this pass means little: the budget admits errors of {} of the answers, as sums that are "
        "this long or cancel this much can have them",
        percent(admitted)));
  }
  return lines;
}

}  // namespace ulpgate
