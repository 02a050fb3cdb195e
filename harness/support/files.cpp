#include "support/files.h"

#include <fcntl.h>
#include <strings.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "support/descriptor.h"
#include "support/error.h"
#include "support/text.h"

namespace ulpgate {

namespace fs = std::filesystem;

namespace {

bool is_replaceable(const Path& path) {
  const fs::file_status status = fs::symlink_status(path);
  return !fs::exists(status) || fs::is_regular_file(status);
}

}  // namespace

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
  return content;
}

std::vector<Path> json_files_below(const Path& folder) {
  std::vector<Path> files;
  for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (strcasecmp(entry->path().extension().c_str(), ".json") == 0 &&
               !entry->is_directory()) {
      files.push_back(entry->path());
    }
  }
  std::sort(files.begin(), files.end());
  return files;
}

StagedFile::StagedFile(Path destination, std::string_view content)
    : destination_(std::move(destination)),
      staged_(destination_.parent_path() / ("." + destination_.filename().string() + ".tmp")) {
  const std::string what = "cannot write " + printable(destination_.string());
  if (destination_.has_parent_path()) fs::create_directories(destination_.parent_path());
  const Descriptor file(
      checked(open(staged_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), what));
  try {
    while (!content.empty()) {
      content.remove_prefix(checked(write(file.get(), content.data(), content.size()), what));
    }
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

void write_file(const Path& path, std::string_view content) {
  if (is_replaceable(path)) {
    StagedFile(path, content).commit();
  } else if (!(std::ofstream(path, std::ios::binary) << content << std::flush)) {
    reject("cannot write {}: {}", printable(path.string()), std::strerror(errno));
  }
}

void require_writable(const Path& path) {
  if (fs::is_directory(path) || !path.has_filename()) {
    reject("cannot write {}: it is a folder", printable(path.string()));
  }
  if (is_replaceable(path)) const StagedFile trial(path, "");
}

}  // namespace ulpgate
