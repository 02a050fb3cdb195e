// The flags that commands share, and what they mean.
#pragma once

#include <charconv>

#include "cli/report_files.h"

namespace ulpgate {

// The shared flags with these names, in this order.
Flags shared_flags(const Words& names);
// Those that choose back ends and variants.
Flags target_flags();
// All that choose instances and run them.
Flags running_flags();
Flags operator+(Flags flags, const Flags& more);

// The folder that holds cases/ and baselines/: that of the first path which lies in a cases
// folder, or else the nearest from the working directory upwards that has either.
Path project_folder(const std::vector<Path>& paths);

// The paths given, or the project's cases; with no project, the shipped ones.
std::vector<Path> case_paths(const Arguments& arguments);
Path baselines_folder(const Arguments& arguments, const std::vector<Path>& case_paths);

// These throw InputError.
TargetRequest target_request(const Arguments& arguments);
Selection selection(const Arguments& arguments);
Policy policy_of(const Arguments& arguments);
RunOptions run_options(const Arguments& arguments);

template <class Number>
Number parse_number(const std::string& flag, const std::string& text, Number low, Number high) {
  Number number = 0;
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, number);
  if (error != std::errc() || end != last || !(number >= low && number <= high)) {
    reject("{}: expected a number from {} to {}, found {}", flag, low, high, in_quotes(text));
  }
  return number;
}

Words comma_list(std::string text);

// Reads ulpgate.json, and gives the flags that were left out its defaults. Throws InputError.
void apply_project_file(Arguments& arguments, const Flags& flags);

}  // namespace ulpgate
