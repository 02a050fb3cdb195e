// The files that a command writes its results to.
#pragma once

#include "cli/command.h"
#include "results/journal.h"

namespace ulpgate {

Flags report_flags();

// Throws InputError if writing this file would fail, or would destroy one of the user's inputs.
void require_output(const std::string& flag, const Path& file, const Arguments& arguments);

class ReportFiles {
 public:
  // Throws now what writing them would throw after the work is done. Read all inputs first.
  explicit ReportFiles(const Arguments& arguments);

  // Marks every report as interrupted, so that a killed run leaves none of an earlier run, and
  // returns what adds a result to the results file.
  std::function<void(const Result&)> begin(const Results& run);
  // Writes each one that can be written, and says on standard error which could not.
  void write(const Results& results);
  // That of bad input, if a report is missing and no signal came.
  int status(int otherwise) const;

 private:
  const Arguments& arguments_;
  std::optional<Journal> journal_;
  bool complete_ = true;
};

}  // namespace ulpgate
