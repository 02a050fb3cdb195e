// What `baseline diff` prints and writes.
#pragma once

#include "baseline/diff.h"

namespace ulpgate {

struct BaselineDiff {
  std::string from;
  std::string to;
  std::vector<PlatformDiff> platforms = {};  // one without a name, if two platforms are compared
};

Words describe(const BaselineDiff& diff);
// For a pull request.
std::string render_markdown(const BaselineDiff& diff);

}  // namespace ulpgate
