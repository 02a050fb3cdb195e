#include "report/causes.h"

#include <fmt/format.h>

namespace ulpgate {
namespace {

std::string sums_of(const Slip& slip) {
  return slip.terms == 0 ? "sums" : "sums of " + counted(slip.terms, "term");
}

std::string how_often(const Slip& slip) {
  return slip.number == 1 ? "term" : counted(slip.number, "term");
}

std::string form_of(const Arithmetic& added) {
  if (!added.tensor_cores.empty()) {
    return fmt::format("a GPU's tensor cores ({}'s{})", *added.tensor_cores.begin(),
                       added.promote_every > 0
                           ? fmt::format(", promoted every {} terms", added.promote_every)
                           : "");
  }
  if (added.truncating_block > 0) return "an accumulator that truncates";
  if (added.winograd_tile > 0) return fmt::format("Winograd F({},3)", added.winograd_tile);
  if (!added.inputs.empty()) return "inputs rounded to " + added.inputs;
  if (!added.intermediates.empty()) return "inner results rounded to " + added.intermediates;
  Words values;
  for (const auto& [name, type] : added.may_round)
    values.push_back(fmt::format("{} rounded to {}", name, type));
  return join(values, " and ");
}

// What the output is right for.
std::string as_if(const Slip& slip) {
  std::string subject = printable(slip.subject);
  switch (slip.kind) {
    case Slip::Kind::ignores:
      return subject + " taken as 0: a zero point is ignored";
    case Slip::Kind::rounds:
      return fmt::format("{} rounded to {}", subject, slip.value);
    case Slip::Kind::cuts:
      return fmt::format("{} cut to {}, toward zero", subject, slip.value);
    case Slip::Kind::swaps_nibbles:
      return subject + " with the halves of each byte swapped; the first value is in the low half";
    case Slip::Kind::reads_as:
      return fmt::format("{} read as {}", subject, slip.value);
    case Slip::Kind::other_attribute:
      return fmt::format("\"{}\": {}", subject, slip.value);
    case Slip::Kind::drops_first:
      return sums_of(slip) + " that lack the first";
    case Slip::Kind::drops_last:
      return fmt::format("{} that lack the last{}", sums_of(slip),
                         slip.number == 1 ? "" : fmt::format(" {}", slip.number));
    case Slip::Kind::drops_term:
      return fmt::format("{} that lack the one at index {}", sums_of(slip), slip.number);
    case Slip::Kind::repeats_term:
      return fmt::format("{} that have the one at index {} twice", sums_of(slip), slip.number);
    case Slip::Kind::narrow_accumulator:
      return fmt::format("a narrow accumulator, rounded to {} after every {}", slip.value,
                         how_often(slip));
    case Slip::Kind::truncating_accumulator:
      return "an accumulator that truncates after every " + how_often(slip);
    case Slip::Kind::narrow_parts:
      return slip.number == 1 ? "sums rounded to " + slip.value
                              : fmt::format("sums in up to {} parts, each rounded to {}",
                                            slip.number, slip.value);
    case Slip::Kind::stalls:
      return "one f32 accumulator, which stalls once the terms are too small to move it; add in "
             "blocks or pairs";
    default:
      return subject;
  }
}

}  // namespace

std::string percent(double share) {
  const double hundredths = 100 * std::abs(share);
  if (hundredths < 1e-3) return fmt::format("{:.1e}", std::abs(share));
  return hundredths < 10 ? fmt::format("{:.{}g}%", hundredths, hundredths < 1 ? 1 : 2)
                         : fmt::format("{:.0f}%", hundredths);
}

std::string describe(const Pattern& pattern) {
  switch (pattern.kind) {
    case Pattern::Kind::proportional:
      if (std::abs(pattern.factor) >= 0.25)
        return fmt::format("every value is {:.3g} times its answer", 1 + pattern.factor);
      return fmt::format("every value is {} {}", percent(pattern.factor),
                         pattern.factor < 0 ? "small" : "large");
    case Pattern::Kind::proportional_by_row:
      return fmt::format("each row is out by a factor of its own, of about {}",
                         percent(pattern.factor));
    case Pattern::Kind::too_high:
      return "the wrong values are all too high";
    case Pattern::Kind::too_low:
      return "the wrong values are all too low";
    case Pattern::Kind::toward_zero:
      return "the wrong values are all too near zero";
    case Pattern::Kind::away_from_zero:
      return "the wrong values are all too far from zero";
    case Pattern::Kind::fits_narrower_type:
      break;
  }
  return fmt::format("every value fits in {}, so the output or its accumulator has that type",
                     name_of(pattern.dtype));
}

std::string describe(const Slip& slip, const std::string& output) {
  switch (slip.kind) {
    case Slip::Kind::saturates_pairs:
      return "the worst values are those of pairs of products saturated at 16 bits, as on x86 "
             "without VNNI; weights of 7 bits avoid it";
    case Slip::Kind::wraps:
      return "every wrong value has wrapped round; it must saturate";
    case Slip::Kind::breaks_ties:
      return "every wrong value is a tie; ties go to even, before a zero point is added";
    case Slip::Kind::truncates:
      return "every wrong value is truncated; it must be rounded to nearest";
    case Slip::Kind::narrows:
      return fmt::format("{} is its answer rounded to {}", output, slip.value);
    default:
      return fmt::format("{} is right for {}", output, as_if(slip));
  }
}

std::string describe(const Diagnosis::Declaration& declaration) {
  const Arithmetic& added = declaration.added;
  return fmt::format(
      "{} {}; if {} is intended, set \"arithmetic\": {}",
      declaration.reproduces ? "the reference gives these values with" : "looks like",
      form_of(added), added.inputs == "tf32" ? "TF32" : "that", describe(declaration.whole));
}

}  // namespace ulpgate
