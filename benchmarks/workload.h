// A case with right outputs at hand, to measure what judging it costs without any kernel.
#pragma once

#include "cases/instance.h"

namespace ulpgate {

class Workload {
 public:
  // All of a run's share is the fills, the budget and the exact probe.
  enum class Share { budget, all };

  Workload(Case source, Share share);
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;

  // CPU seconds.
  double seconds_to_judge() const;

 private:
  Case source_;
  Share share_;
  Instance instance_;
  Problem problem_;
  Tensors inputs_;
  Tensors outputs_;
  Tensors probe_outputs_;
};

// The two take turns, so that a busy machine slows them alike.
double median_ratio(const Workload& workload, const Workload& base);

}  // namespace ulpgate
