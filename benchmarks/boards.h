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
};

Board plain_board();
Board quantised_board();
// Fused kernels, judged by their formulas.
Board fused_board();
// Built-in ops, judged by their own references and by plain formulas.
Board formulas_board();

}  // namespace ulpgate
