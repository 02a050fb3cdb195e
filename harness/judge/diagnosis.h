// Says what is wrong with an output that failed, and where.
#pragma once

#include "judge/assess.h"

namespace ulpgate {

struct Diagnosis {
  std::string headline;
  Words worst;
  std::string place;      // empty if the errors are everywhere
  std::string precision;  // empty unless the errors are small enough to be rounding
  std::string tolerance;  // the smallest that would have passed; empty if none would
  bool gross;             // finite errors of the size of the values
  ErrorPicture picture;
};

Diagnosis diagnose(const std::string& name, const Reference& reference, const Tensor& output,
                   const Tolerance& tolerance, const Assessment& assessment);

}  // namespace ulpgate
