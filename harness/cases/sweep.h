// A case with a "sweep" is read once, and becomes one Case for each combination of its values.
// These share its name, and differ in `sweep`.
#pragma once

#include "cases/case.h"

namespace ulpgate {

class Sweep {
 public:
  // A case without one has a single, empty combination.
  Sweep() = default;
  // `base` has its op and tensors. Throws InputError.
  Sweep(const JsonNode& node, const Case& base);

  // Without making them. Past the limit of instances it stops counting.
  int64_t count() const;
  // One that two objects of a list share comes once.
  std::vector<SweepPoint> points() const;
  // What a rule's "when" asks of the swept values. Throws InputError.
  std::map<std::string, Words> read_patterns(const JsonNode& when) const;

 private:
  std::vector<std::map<std::string, std::vector<Attribute>>> grids_ = {{}};
};

// The names that a case's "sweep" has, with no values yet. Throws InputError.
SweepPoint swept_names(const JsonNode& case_node);

// Whether a swept name is an attribute of the op. It may be a size as well.
bool is_swept_attribute(const Case& source, const std::string& name);
bool is_swept_size(const Case& source, const std::string& name);

// Throws InputError if a size cannot be worked out. The shapes need not fit the op.
Case at_point(Case source, const SweepPoint& point);
// With the values written out.
Case without_sweep(Case source);

bool matches_sweep(const Rule& rule, const SweepPoint& point);

// "64", "tanh", "2x2"
std::string swept_text(const Attribute& value);
// "K=64, M=1"
std::string describe(const SweepPoint& point);

}  // namespace ulpgate
