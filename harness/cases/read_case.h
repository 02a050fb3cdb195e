#pragma once

#include "cases/sweep.h"

namespace ulpgate {

// One entry of a case file. Its instances can be counted before its sweep is made.
class CaseEntry {
 public:
  // Checks all but the shapes. Throws InputError.
  CaseEntry(const JsonNode& node, const Path& file);

  Case& base() { return base_; }
  int64_t instance_count() const;
  // One case for each combination of the sweep, checked at every batch size that it or its rules
  // name, and by `check`. Throws InputError.
  void append_to(std::vector<Case>& cases, void (*check)(const Case&) = nullptr) &&;

 private:
  JsonNode node_;
  Case base_;
  Sweep sweep_;
};

// The first case of an entry. Throws InputError.
Case read_case(const JsonNode& node, const Path& file);

}  // namespace ulpgate
