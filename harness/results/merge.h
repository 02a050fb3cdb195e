// The results of many shards and machines as those of one run.
#pragma once

#include "results/file.h"

namespace ulpgate {

// Returns its key among the merged platforms.
std::string add_platform(Results& merged, const std::string& key, const Platform& platform);

// Sorted, so that the order of the files does not matter. A platform's key gets a number where
// two fingerprints or commits share it. Throws InputError if a shard is missing or anything is
// there twice.
Results merge_results(const std::vector<Path>& files);

void add_gates(Policy& merged, const Policy& part);
// By platform, file and line.
ResultList sorted(std::vector<Result> results);

}  // namespace ulpgate
