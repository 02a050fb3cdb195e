// What a hunt tried and found, in words.
#pragma once

#include "explore/hunt.h"

namespace ulpgate {

Words describe(const HuntRow& row);
// Empty for a result that is no hunt's finding.
Words describe_root_cause(const Result& result);

}  // namespace ulpgate
