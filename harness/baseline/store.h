// The files below the baselines folder: <platform>/<case file>.
#pragma once

#include <map>
#include <memory>

#include "baseline/baseline.h"
#include "support/descriptor.h"

namespace ulpgate {

// Has git merge the files below this folder by their lines, unless it is told something already.
void write_merge_attributes(const Path& folder);

// A missing file is an empty baseline; a damaged one throws InputError.
Baseline read_baseline(const Path& file);

// Reads each file once.
class BaselineReader {
 public:
  Baseline& open(const Path& file);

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
  // Emptied files are removed. One in format 1 is rewritten if its lines or its `format` changed.
  void commit();

 private:
  struct OpenFile {
    Baseline baseline;
    std::string original;
    int64_t original_format = 0;
  };

  Path folder_;
  bool dry_run_;
  Descriptor lock_;
  std::map<Path, OpenFile> files_;
};

}  // namespace ulpgate
