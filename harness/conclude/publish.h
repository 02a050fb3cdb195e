// The last steps of a result: its words, its evidence, and its way to the disk.
#pragma once

#include "bundle/evidence.h"

namespace ulpgate {

struct Publishing {
  // Sets the message and the explanation. It comes from report/, which this layer cannot see.
  std::function<void(Result&, const Platform&)> describe = {};
  // Gets each result as soon as it is finished, on any thread.
  std::function<void(const Result&)> keep = [](const Result&) {};
  Policy policy = {};
  std::optional<EvidenceOptions> evidence = {};
};

Result publish(Result result, const Job& job, const Attempt& attempt, const Publishing& publishing);

}  // namespace ulpgate
