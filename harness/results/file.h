// The results file; docs/commands.md lists its keys.
#pragma once

#include "results/result.h"

namespace ulpgate {

constexpr int results_format = 1;

// One line a result.
void write_results(const Results& results, const PutText& put);
std::string render_results(const Results& results);
// The parts of that: all before the results, one of them, and an end without their times.
std::string render_head(const Results& results);
std::string render_result(const Result& result, const Platform& platform, bool first);
constexpr std::string_view results_tail = "\n]}\n";
// By how it starts.
bool is_results_file(const Path& path);
// Throws InputError. The names that become paths among the baselines are checked.
Results read_results(const Path& path);
Results results_in(const JsonNode& root);

bool is_in_bundle(const Path& file);
// These files, and those below these folders or in these bundles. Throws InputError if there are
// none.
std::vector<Path> results_files(const Words& paths);

}  // namespace ulpgate
