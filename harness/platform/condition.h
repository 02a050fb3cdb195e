// The "when" of a platform rule.
#pragma once

#include <map>
#include <string>

#include "platform/fingerprint.h"
#include "tensor/dtype.h"

namespace ulpgate {

// Every key must match, by any one of its patterns.
struct Condition {
  std::map<std::string, Words> patterns;

  bool matches(const Platform& platform, DType dtype) const;
};

Condition read_condition(const JsonNode& node);

// `range` is comparisons joined by commas; 3.12 equals 3.12.0. Throws InputError if malformed.
bool version_in_range(const std::string& version, const std::string& range);

}  // namespace ulpgate
