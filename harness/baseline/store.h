// The files below the baselines folder: <platform>/<case file>, one sorted line an instance.
#pragma once

#include <map>
#include <memory>

#include "cases/case.h"
#include "platform/fingerprint.h"
#include "results/record.h"
#include "support/descriptor.h"

namespace ulpgate {

constexpr int baseline_format = 1;

// By instance id.
using Baseline = std::map<std::string, BaselineLine>;

// A missing file is an empty baseline; a damaged one throws InputError.
Baseline read_baseline(const Path& file);
std::string render_baseline(const Baseline& baseline);

// Looks instances up, and reads each file once.
class BaselineReader {
 public:
  // Null if there is no line. The line lives as long as the reader.
  const BaselineLine* find(const Path& platform_folder, const Case& source, const std::string& id);

 private:
  std::map<Path, Baseline> files_;
};

// The platforms that have a folder, and the baseline files below one of those.
Words stored_platforms(const Path& folder);
Words stored_files(const Path& platform_folder);

// Read, change, write. It holds a lock on the folder throughout, so concurrent updates keep each
// other's lines, and replaces no file until all of them are safely on disk.
class BaselineEdit {
 public:
  // `on_wait` is called if another process holds the lock. Throws Interrupted.
  BaselineEdit(const Path& folder, bool dry_run, const std::function<void()>& on_wait);

  Baseline& open(const std::string& platform, const std::string& file);
  // Emptied files are removed.
  void commit();

 private:
  struct OpenFile {
    Baseline baseline;
    std::string original;
  };

  Path folder_;
  bool dry_run_;
  Descriptor lock_;
  std::map<Path, OpenFile> files_;
};

}  // namespace ulpgate
