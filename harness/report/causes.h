// Why an output failed, in words.
#pragma once

#include "judge/assessment.h"

namespace ulpgate {

// "0.6%"
std::string percent(double share);

std::string describe(const Pattern& pattern);
std::string describe(const Slip& slip, const std::string& output);
std::string describe(const Diagnosis::Declaration& declaration);

}  // namespace ulpgate
