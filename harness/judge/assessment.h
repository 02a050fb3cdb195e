// One output's values against their reference.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "judge/tolerance.h"
#include "judge/verdict.h"
#include "noise/arithmetic.h"
#include "tensor/shape.h"

namespace ulpgate {

// Errors in units of the expected noise. The witness is left out, so that the unit depends on the
// inputs alone and two results can be compared.
struct ErrorStats {
  int64_t values = 0;
  double rms = 0;
  double max = 0;
  double max_absolute = 0;
  // The values of a row of softmax share their error, as do values that are equal.
  int64_t independent = values;
};

struct ErrorPicture {
  static constexpr int64_t largest_side = 16;
  static constexpr std::array<double, 9> bucket_ends = {0.25, 0.5, 1, 2, 4, 10, 100, 1e3, 1e4};

  struct Errors {
    // The largest in each cell; columns span the last axis, and rows all the others.
    std::vector<std::vector<double>> map;
    // One more bucket than there are ends.
    std::vector<int64_t> histogram;
  };

  std::string output;
  Shape shape;
  Errors in_noise;
  // Where the case has a tolerance: as shares of what that allows.
  std::optional<Errors> in_tolerance;
};

struct Element {
  int64_t index;
  double actual;
  double expected;
  double z;
};

// A known mistake, which gives the wrong values.
struct Slip {
  enum class Kind {
    saturates_pairs,
    // Of an input.
    ignores,
    rounds,
    cuts,
    swaps_nibbles,
    reads_as,
    // Of the output.
    wraps,
    breaks_ties,
    truncates,
    narrows,
    // Of the op.
    other_attribute,
    other_convention,
    // Of its sums.
    drops_first,
    drops_last,
    drops_term,
    repeats_term,
    narrow_accumulator,
    truncating_accumulator,
    narrow_parts,
    stalls
  };

  Kind kind;
  std::string subject = {};  // inputs or inner results, an attribute, or a convention
  std::string value = {};    // the type that is used instead, or the attribute's value
  // How many terms are dropped, or are added between roundings; which term; how many parts.
  int64_t number = 0;
  int64_t terms = 0;  // of each such sum, or 0 if the sums differ in length

  bool is_of_precision() const {
    return kind == Kind::rounds || kind == Kind::cuts || kind == Kind::narrows ||
           kind == Kind::narrow_accumulator || kind == Kind::truncating_accumulator ||
           kind == Kind::narrow_parts || kind == Kind::stalls;
  }

  bool miscounts_terms() const {
    return kind == Kind::drops_first || kind == Kind::drops_last || kind == Kind::drops_term ||
           kind == Kind::repeats_term;
  }
};

// What the errors have in common, that rounding to nearest does not give them.
struct Pattern {
  enum class Kind {
    proportional,
    proportional_by_row,
    too_high,
    too_low,
    toward_zero,
    away_from_zero,
    fits_narrower_type
  };

  Kind kind;
  double factor = 0;  // of the answer, or its rms over the rows
  DType dtype = {};
};

// A diagnosis costs several more references. A brief one stops guessing at a large failure's cause
// after about one.
enum class Explain { no, briefly, yes };

// What is wrong with an output that failed, and where.
struct Diagnosis {
  struct Range {
    size_t axis;
    int64_t first;
    int64_t last;
  };

  // Arithmetic under which the output would pass: what must be added, and the whole.
  struct Declaration {
    Arithmetic added;
    Arithmetic whole;
    bool reproduces = false;  // rounding those values gives this very output
  };

  DType dtype;
  Shape shape;
  int64_t wrong = 0;
  std::vector<Element> worst = {};
  std::vector<Range> box = {};  // around the errors, on the axes where chance would not explain it
  // The smallest tolerance of each kind that would pass; infinite if none would.
  double atol = 0;
  double rtol = 0;
  // The rms error: over the rms gap between the output's values, and over a correct kernel's.
  double ulps = 0;
  double times_correct = 0;
  std::optional<Pattern> pattern = {};
  std::optional<Declaration> declaration = {};
  std::optional<Slip> slip = {};
  bool may_be_a_narrow_sum = false;  // a 16-bit accumulator would make errors as large
  // Declared ones, without whose matrix units the budget would have failed it as the tolerance did.
  std::set<std::string> explaining_gpus = {};
  bool is_cut_short = false;  // some guesses were not tried
  ErrorPicture picture = {};
};

struct Assessment {
  Verdict verdict;  // pass, fail or inconclusive
  Tolerance tolerance;
  ErrorStats error;
  int64_t total;            // values in the output, of which error.values were judged
  int64_t unlimited;        // values whose limit is wider than the largest answer, or absent
  double allowance;         // the budget, summed over the values
  bool within_budget;       // unscaled, and also where a tolerance replaced it
  bool tolerance_is_wider;  // than the budget, at some value
  bool errors_are_small;    // beside the largest answer
  // Of a coarse output: the values that must be an end of its range, and the one value that all its
  // different answers round to, if they do.
  int64_t saturated = 0;
  std::optional<double> only_value = {};
  // The rms error that the budget admits, as a share of the answers, where that is far beyond the
  // precision of the problem's types. Otherwise 0.
  double admitted = 0;
  // The sum of the error bounds over that of the answers, and whether a declared accumulator may
  // lose so much that no verdict is possible.
  double drift = 0;
  bool may_stall = false;
  bool is_truncated = false;  // which fails it, however wide its budget
  std::optional<Diagnosis> diagnosis = {};

  // Whether the errors look like rounding in too few bits.
  bool lost_precision() const {
    return errors_are_small && !within_budget && error.rms > 1.5 && std::isfinite(error.rms);
  }
};

}  // namespace ulpgate
