#pragma once

#include "baseline/store.h"
#include "results/result.h"

namespace ulpgate {

struct Comparison {
  Change change = Change::added;
  std::string explanation = {};  // "oneDNN 3.12.0 -> 3.13.4; kernel a -> b; error 0.08 -> 0.53"
  std::string regression = {};   // why it is one; only on the same hardware, and if not wrong
};

// `stored` may be null.
Comparison compare(const Entry* stored, const Record& now, const Fingerprint& fingerprint);

// Whether a stored pass settles this output, so that it needs no reference, probe or repeat.
bool vouches_for(const Record& stored, const Record& now);

}  // namespace ulpgate
