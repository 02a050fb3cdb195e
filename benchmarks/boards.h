#pragma once

#include "referee.h"

namespace ulpgate {

using DrawContests = std::function<std::vector<Contest>(int64_t seed, const Targets&)>;

struct Board {
  std::string name;
  Words backends;
  DrawContests draw;
  Words isas = {};
  Words listed_faults = {};  // they get a row even if none was missed
  AdviceLimits advice = {};
  Words gpus = {};
};

// Those of the faulty back end that show in the values of one call.
const Words& faults_in_values();

Board plain_board();
Board quantised_board();
// Fused kernels, judged by their formulas.
Board fused_board();
// Built-in ops, judged by their own references and by plain formulas.
Board formulas_board();
Board gpu_board();

}  // namespace ulpgate
