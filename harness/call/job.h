#pragma once

#include "cases/instance.h"
#include "discovery/target.h"
#include "results/record.h"

namespace ulpgate {

// One instance on one target.
struct Job {
  const Target* target;
  Instance instance;
  History stored = {};
  bool platform_has_baselines = false;

  Options options() const { return instance.source->options_for(target->platform.backend); }
};

}  // namespace ulpgate
