// The "when" of a platform rule.
#pragma once

#include <map>
#include <string>

#include "platform/fingerprint.h"
#include "tensor/dtype.h"

namespace ulpgate {

inline const Words condition_keys = {"backend", "device",  "arch",    "isa",     "cpu",
                                     "gpu",     "threads", "version", "variant", "dtype"};

// Every key must match, by any one of its patterns.
struct Condition {
  std::map<std::string, Words> patterns;

  bool matches(const Platform& platform, DType dtype) const;
};

// `other_keys` are allowed, and left to the caller.
Condition read_condition(const JsonNode& node, Words other_keys = {});

// `range` is comparisons joined by commas; 3.12 equals 3.12.0. Throws InputError if malformed.
bool version_in_range(const std::string& version, const std::string& range);

}  // namespace ulpgate
