#include "support/files.h"

#include <fcntl.h>
#include <strings.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <fstream>
#include <mutex>
#include <random>
#include <set>

#include "support/descriptor.h"
#include "support/error.h"
#include "support/text.h"

namespace ulpgate {

namespace fs = std::filesystem;

namespace {

constexpr int most_links = 40;

std::mutex files_read_mutex;
std::set<Path> files_read;

// /dev/stdout and its like lead to one of these, which stands for an open file and not for its
// name.
bool is_descriptor_link(const Path& link) {
  return holds("/proc", fs::canonical(fs::absolute(link).parent_path()));
}

// Also where the last link leads to no file yet.
Path link_target(Path path) {
  for (int links = 0; links < most_links && fs::is_symlink(path) && !is_descriptor_link(path);
       ++links)
    path = path.parent_path() / fs::read_symlink(path);
  return path;
}

// Hidden, and random, so that two processes that write one file do not share it.
Path staged_name(const Path& destination) {
  return destination.parent_path() /
         fmt::format(".{}.{:08x}.tmp", destination.filename().string(), std::random_device()());
}

}  // namespace

bool holds(const Path& folder, const Path& path) {
  const Path whole = folder.has_filename() ? folder : folder.parent_path();
  return std::ranges::mismatch(whole, path).in1 == whole.end();
}

std::string read_file(const Path& path, int64_t byte_limit) {
  const std::string name = printable(path.string());
  std::error_code error;
  const auto size = static_cast<int64_t>(fs::file_size(path, error));
  if (error) reject("{}: cannot read it as a file: {}", name, error.message());
  if (size > byte_limit) {
    reject("{}: {} is over the limit of {} MiB", name, counted(size, "byte"), byte_limit >> 20);
  }
  std::string content(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(content.data(), size)) {
    reject("{}: cannot read it: {}", name, std::strerror(errno));
  }
  const std::scoped_lock lock(files_read_mutex);
  files_read.insert(fs::canonical(path, error));
  return content;
}

bool was_read(const Path& path) {
  const std::scoped_lock lock(files_read_mutex);
  return files_read.contains(fs::weakly_canonical(fs::absolute(path)));
}

bool is_json_name(const Path& path) { return strcasecmp(path.extension().c_str(), ".json") == 0; }

std::vector<Path> json_files_below(const Path& folder) {
  std::vector<Path> files;
  const Path root = fs::canonical(folder);
  std::set<Path> visited;
  // Links wait at the back, so that a folder that is reached twice goes by its real name.
  std::deque<Path> waiting = {folder};
  while (!waiting.empty()) {
    const Path next = waiting.front();
    waiting.pop_front();
    if (!visited.insert(fs::canonical(next)).second) continue;
    for (const Path& entry : std::set<Path>(fs::directory_iterator(next), {})) {
      if (entry.filename().string().starts_with('.')) continue;
      if (!fs::is_directory(entry)) {
        if (is_json_name(entry)) {
          files.push_back(entry);
        } else if (!entry.has_extension() && !fs::exists(entry)) {
          reject("{}: this link leads nowhere, and may stand for a folder",
                 printable(entry.string()));
        }
      } else if (!fs::is_symlink(entry)) {
        waiting.push_front(entry);
      } else if (!holds(fs::canonical(entry), root)) {
        waiting.push_back(entry);
      }
    }
  }
  std::sort(files.begin(), files.end());
  return files;
}

StagedFile::StagedFile(const Path& destination, const Content& content)
    : destination_(link_target(destination)), staged_(staged_name(destination_)) {
  const std::string what = "cannot write " + printable(destination_.string());
  if (destination_.has_parent_path()) fs::create_directories(destination_.parent_path());
  const Descriptor file(
      checked(open(staged_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666), what));
  try {
    content([&](std::string_view part) {
      while (!part.empty())
        part.remove_prefix(checked(write(file.get(), part.data(), part.size()), what));
    });
    checked(fsync(file.get()), what);
  } catch (...) {
    unlink(staged_.c_str());
    throw;
  }
}

StagedFile::~StagedFile() {
  if (!staged_.empty()) unlink(staged_.c_str());
}

void StagedFile::commit() {
  fs::rename(staged_, destination_);
  staged_.clear();
}

void remove_staged_files(const Path& folder) {
  std::vector<Path> folders = {folder};
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_directory()) folders.push_back(entry.path());
  }
  for (const Path& holder : folders) {
    for (const Path& file : std::vector<Path>(fs::directory_iterator(holder), {})) {
      if (glob_match(".*.tmp", file.filename()) && fs::is_regular_file(file)) fs::remove(file);
    }
  }
}

bool is_replaceable(const Path& path) {
  const fs::file_status status = fs::symlink_status(link_target(path));
  return !fs::exists(status) || fs::is_regular_file(status);
}

void write_file(const Path& path, const Content& content) {
  if (is_replaceable(path)) return StagedFile(path, content).commit();
  std::ofstream device(path, std::ios::binary);
  content([&](std::string_view part) { device << part; });
  if (!device.flush())
    reject("cannot write {}: {}", printable(path.string()), std::strerror(errno));
}

void require_writable(const Path& path) {
  if (fs::is_directory(path) || !path.has_filename()) {
    reject("cannot write {}: it is a folder", printable(path.string()));
  }
  if (is_replaceable(path)) const StagedFile trial(path, "");
}

}  // namespace ulpgate
