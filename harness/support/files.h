#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace ulpgate {

using Path = std::filesystem::path;

// The whole of a regular file. Throws InputError, at once if it is over the limit.
std::string read_file(const Path& path, int64_t byte_limit);

// Whether this process has read the file, which makes it an input that nothing may overwrite.
bool was_read(const Path& path);

// The path as a command's argument, which cannot be taken for a flag.
inline std::string path_argument(const Path& path) {
  return path.string().starts_with('-') ? "." / path : path;
}

// Whether the path is spelt as the folder, or as something below it.
bool holds(const Path& folder, const Path& path);

bool is_json_name(const Path& path);
// The .json files below a folder, sorted, without hidden files and folders. Links to folders are
// followed, and each folder is searched once. Throws InputError for a broken link.
std::vector<Path> json_files_below(const Path& folder);

using PutText = std::function<void(std::string_view)>;
// A file's text, which need not be held whole.
using Content = std::function<void(const PutText&)>;

// New content, flushed to disk beside its destination, which only commit() replaces.
// A kill or a full disk before that leaves the old file whole. A link is kept, and its target
// replaced.
class StagedFile {
 public:
  StagedFile(const Path& destination, const Content& content);
  StagedFile(const Path& destination, std::string_view content)
      : StagedFile(destination, [=](const PutText& put) { put(content); }) {}
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  const Path& path() const { return staged_; }
  void commit();

 private:
  Path destination_;
  Path staged_;
};

// Removes what killed processes had staged below this folder. No other process may be writing
// there.
void remove_staged_files(const Path& folder);

// Whether it is a regular file or absent, or a link to such a one.
bool is_replaceable(const Path& path);
// Replaces such a file atomically. A device, a pipe or /dev/stdout is written through.
void write_file(const Path& path, const Content& content);
inline void write_file(const Path& path, std::string_view content) {
  write_file(path, [=](const PutText& put) { put(content); });
}
// Throws now what write_file would throw after the work is done.
void require_writable(const Path& path);

}  // namespace ulpgate
