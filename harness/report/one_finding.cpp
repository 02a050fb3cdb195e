#include "report/one_finding.h"

#include <fmt/format.h>

#include <algorithm>

#include "call/batch_invariance.h"
#include "worker/padding.h"

namespace ulpgate {
namespace {

Words lines_for(const Finding& finding, std::monostate /*none*/) {
  if (finding.check != Check::batch_invariance || finding.verdict != Verdict::inconclusive)
    return {};
  return {
      "batch invariance could not be checked: the rows depend on each other, or no other batch "
      "size runs"};
}

Words lines_for(const Finding& /*finding*/, const CallFailure& failure) {
  using Kind = CallFailure::Kind;
  const std::string& reason = failure.reason;
  const auto bytes = static_cast<double>(failure.bytes);
  switch (failure.kind) {
    case Kind::skipped_by_rule:
      break;
    case Kind::worker_lost:
      return {(failure.in_release ? "while the plan was being released, " : "") + reason};
    case Kind::unsupported:
      return {reason.empty() ? "unsupported" : reason};
    case Kind::unreadable:
      return {"the plugin has not said that it takes " + reason};
    case Kind::too_large:
      return {fmt::format("too large for this machine's memory: it needs {:.1f} GiB",
                          bytes / (1 << 30))};
    case Kind::out_of_memory:
      return {reason.empty() ? "out of memory" : reason};
    case Kind::file_size_limit:
      return {
          fmt::format("its tensors are shared through a file of {:.2f} MiB, which is over the file "
                      "size limit (ulimit -f)",
                      bytes / (1 << 20))};
    case Kind::error:
      return split("the back end reported an error: " + reason, '\n');
    case Kind::bad_declaration:
      return {"the back end declared bad " + reason};
    case Kind::no_worker:
      return {"its worker did not start: " + reason};
    case Kind::not_opened:
      return {"the back end did not open: " + reason};
    case Kind::harness_error:
      return {"ulpgate could not finish this instance, through no fault of the kernel: " + reason};
  }
  return {reason};
}

Words lines_for(const Finding& finding, const MemoryFault& fault) {
  using Kind = MemoryFault::Kind;
  const std::string name =
      fault.scratch > 0 ? fmt::format("scratch buffer {}", fault.scratch) : finding.output;
  const std::string share =
      fmt::format("{} of {} of {}", with_commas(fault.values), counted(fault.total, "value"), name);
  const char* hold = fault.values == 1 ? "holds" : "hold";
  switch (fault.kind) {
    case Kind::unwritten:
      return {fmt::format(
          "{} still {} the poison: never written, or computed from unwritten memory", share, hold)};
    case Kind::read_padding:
      return {fmt::format(
          "{} {} the poison that surrounds a tensor: a read was out of bounds, or between strides",
          share, hold)};
    case Kind::wrote_gaps:
      return {fmt::format("wrote {} into the gaps between the strides of {}",
                          counted(fault.values, "value"), name)};
    case Kind::past_the_end:
      return {"wrote out of bounds, past the end of " + name};
    case Kind::before_the_start:
      return {"wrote out of bounds, before the start of " + name};
    case Kind::overwritten_input:
      break;
  }
  return {"the input " + name + " was overwritten"};
}

Words lines_for(const Finding& /*finding*/, const ModeChange& change) {
  Words modes;
  if (change.rounding) modes.emplace_back("the rounding mode");
  if (change.flush_to_zero) modes.emplace_back("flush-to-zero (FTZ or DAZ)");
  if (change.other) modes.emplace_back("the traps or the x87 precision");
  if (modes.empty()) return {};
  return {fmt::format(
      "the kernel left the floating-point state changed: {}; whatever runs next would inherit it",
      join(modes, ", "))};
}

Words lines_for(const Finding& /*finding*/, Unguarded /*none*/) { return {unguarded_line}; }

Words lines_for(const Finding& finding, VaryingBits /*none*/) {
  return {finding.verdict == Verdict::fail
              ? R"(two calls gave other bits, and the case says "deterministic": true)"
              : "nondeterministic: the bits vary between calls, and each call passes"};
}

Words lines_for(const Finding& finding, const OldResult& old) {
  return {old.same_bits
              ? fmt::format("{} has the bits of the call before: an old result", finding.output)
              : fmt::format("{} depends on the call before, or on memory beyond an input: a fresh "
                            "worker gives other values",
                            finding.output)};
}

Words lines_for(const Finding& finding, const BatchDifference& difference) {
  return {fmt::format(R"({}, and the case says "batch_invariant": true)",
                      difference.is_decode_step ? "a query's bits differ between decode and prefill"
                                                : "a row's bits depend on the batch size"),
          describe(finding.output, difference)};
}

Words lines_for(const Finding& finding, const EndGap& gap) {
  if (gap.kind == EndGap::Kind::met_by_luck)
    return {fmt::format(
        "it met its tolerance by luck: rounding alone moves the end result by about {:.2g}",
        gap.spread)};
  const std::string start = fmt::format(
      "every step is within its budget, but {}{} is {}", finding.output, format_list(gap.element),
      std::isfinite(gap.size) ? fmt::format("{:.2g} from the f64 run", gap.size)
                              : "not finite in both this run and the f64 one");
  if (gap.kind == EndGap::Kind::beyond_rounding)
    return {fmt::format("{}, where rounding gave {:.2g}; a ReLU or a maximum may have flipped",
                        start, gap.spread)};
  Words lines = {fmt::format("{}, outside the tolerance ({})", start, describe(gap.tolerance))};
  if (!std::isfinite(gap.size)) return lines;
  lines.push_back(fmt::format(
      "rounding alone moves it by about {:.2g}: the kernels are right, and the case asks too much",
      gap.spread));
  if (gap.needed_atol == 0) return lines;
  const std::string remedy =
      gap.steady_batch
          ? fmt::format("the smallest listed batch size that can meet it is {}; this one",
                        *gap.steady_batch)
      : gap.batched ? "no larger listed batch size can meet it; this one"
                    : "it";
  lines.push_back(fmt::format("{} needs a tolerance of atol {:.1g}", remedy, gap.needed_atol));
  return lines;
}

Words lines_for(const Finding& /*finding*/, const Intermittent& seen) {
  if (seen.needs_earlier_cases)
    return {
        fmt::format("it failed after {}, and passed in a fresh worker", seen.ran_before.back())};
  if (seen.calls.failures == 0)
    return {fmt::format("it failed once, and then passed {} in fresh workers",
                        counted(seen.calls.trials, "call"))};
  return {
      "the same input passes on some calls and fails on others, as with a race or state that is "
      "kept between calls"};
}

Words lines_for(const Finding& finding, GoldenGap gap) {
  if (gap == GoldenGap::other_shape)
    return {"the golden " + finding.output + " is missing or has another shape"};
  return {gap == GoldenGap::not_recorded
              ? "there is no golden output to compare with; `baseline update` records this one"
              : "it differs from a golden output from other hardware; give a tolerance"};
}

Words lines_for(const Finding& finding, Regression regression) {
  if (regression == Regression::now_skipped)
    return {"it passed in the baseline, and is now skipped"};
  if (regression == Regression::looser_arithmetic)
    return {"its declared arithmetic is looser than the baseline's"};
  return {
      fmt::format("{}{} is more than twice the baseline's best",
                  finding.output.empty() ? "its rms error" : "the rms error of " + finding.output,
                  regression == Regression::less_accurate_pooled
                      ? ", pooled with the other instances of its case,"
                      : "")};
}

Words remarks_on_probe(const Assessment& values) {
  Words lines;
  if (values.error.values < values.total)
    lines.emplace_back("the exact probe was sampled: an epilogue or rounding hides its sums");
  if (values.verdict == Verdict::inconclusive)
    lines.emplace_back("the exact probe proves nothing here: its answer is mostly zeros");
  return lines;
}

bool read_huge_padding(const Finding& finding) {
  const std::optional<Diagnosis>& diagnosis = finding.as<Assessment>()->diagnosis;
  return finding.data != Data::own && diagnosis &&
         std::ranges::count(diagnosis->worst, huge_padding(diagnosis->dtype), &Element::actual) > 0;
}

Words with_the_padding_named(const Finding& finding) {
  Words lines = failure_lines(finding, GuessCause::no);
  lines.emplace_back(
      "that huge number surrounds the inputs of this call: a read was out of bounds, or between "
      "strides");
  return lines;
}

}  // namespace

Words lines_of(const Finding& finding, GuessCause guess) {
  return std::visit(
      [&]<class Detail>(const Detail& detail) {
        if constexpr (std::is_same_v<Detail, Assessment>) {
          if (read_huge_padding(finding)) return with_the_padding_named(finding);
          if (detail.verdict == Verdict::fail) return failure_lines(finding, guess);
          return finding.check == Check::probe ? remarks_on_probe(detail) : remarks(finding);
        } else {
          return lines_for(finding, detail);
        }
      },
      finding.detail);
}

std::string describe(const std::string& output, const BatchDifference& difference) {
  const std::string element = output + format_list(difference.element);
  const std::string alone = format_value(difference.dtype, difference.values[0]);
  const std::string among_others = format_value(difference.dtype, difference.values[1]);
  if (difference.is_decode_step) {
    return fmt::format("{} is {} in decode, and {} in a prefill of {} queries", element, alone,
                       among_others, difference.batches[1]);
  }
  return fmt::format("{} is {} and {} at batch sizes {} and {}", element, alone, among_others,
                     difference.batches[0], difference.batches[1]);
}

}  // namespace ulpgate
