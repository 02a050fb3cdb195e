// An audit's audited, in words.
#pragma once

#include "explore/audit.h"

namespace ulpgate {

// "rule 2's tolerance (rtol 1e-05, atol 0)"
std::string subject_of(const AuditedRule& audited);
Words problems_of(const AuditedRule& audited);
// What to write in its place, if it has problems.
std::string remedy_of(const AuditedRule& audited);

}  // namespace ulpgate
