// A results file that grows while a run goes on, so that a killed run leaves what it had.
#pragma once

#include <mutex>

#include "results/file.h"
#include "support/descriptor.h"

namespace ulpgate {

// After every result it is a whole results file that says "interrupted". The finished run replaces
// it. Each journal writes only the file that it made, so two runs with one path never mix.
class Journal {
 public:
  // `run` gives the platforms and the settings. Throws std::system_error.
  Journal(const Path& path, Results run);

  // For any thread. If the disk is full, the file keeps the results that it has.
  void add(const Result& result);

 private:
  bool write_at_end(std::string_view text) const;

  Results run_;
  Descriptor file_;
  std::mutex mutex_;
  int64_t end_ = 0;  // of the last result
  bool empty_ = true;
};

}  // namespace ulpgate
