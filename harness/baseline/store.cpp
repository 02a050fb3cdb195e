#include "baseline/store.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <list>

#include <thread>

#include "baseline/baseline_text.h"
#include "baseline/golden.h"
#include "support/error.h"
#include "support/interrupt.h"

namespace ulpgate {
namespace {

namespace fs = std::filesystem;

constexpr int64_t max_baseline_bytes = int64_t{1} << 30;

}  // namespace

Baseline read_baseline(const Path& file) {
  try {
    if (!fs::exists(file)) return {};
    return parse_baseline(read_file(file, max_baseline_bytes), printable(file.string()),
                          std::bind_front(read_golden, file));
  } catch (const InputError& error) {
    reject_damaged(error.what());
  }
}

void write_merge_attributes(const Path& folder) {
  if (const Path file = folder / ".gitattributes"; !fs::exists(fs::symlink_status(file)))
    write_file(file, "*.json merge=union\n");
}

Baseline& BaselineReader::open(const Path& file) {
  if (!files_.contains(file)) files_[file] = read_baseline(file);
  return files_.at(file);
}

Words stored_platforms(const Path& folder) {
  Words names;
  if (!fs::is_directory(folder)) return names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (entry.is_directory() && is_plain_name(name)) names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

Words stored_files(const Path& platform_folder) {
  Words files;
  if (!fs::is_directory(platform_folder)) return files;
  for (const Path& file : json_files_below(platform_folder)) {
    files.push_back(file.lexically_relative(platform_folder));
  }
  return files;
}

BaselineEdit::BaselineEdit(const Path& folder, bool dry_run, const std::function<void()>& on_wait)
    : folder_(folder), dry_run_(dry_run) {
  if (dry_run) return;
  fs::create_directories(folder);
  const std::string what = "cannot lock " + printable(folder.string());
  lock_ = Descriptor(checked(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), what));
  for (bool first = true; flock(lock_.get(), LOCK_EX | LOCK_NB) < 0; first = false) {
    if (errno != EWOULDBLOCK) checked(-1, what);
    if (first) on_wait();
    throw_if_interrupted();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  remove_staged_files(folder);
}

Baseline& BaselineEdit::open(const std::string& platform, const std::string& file) {
  const Path path = folder_ / platform / file;
  if (!files_.contains(path)) {
    Baseline baseline = read_baseline(path);
    std::string original = baseline.has_dead_lines ? "" : render_baseline(baseline);
    const int64_t format = baseline.format;
    files_[path] = {std::move(baseline), std::move(original), format};
  }
  return files_.at(path).baseline;
}

void BaselineEdit::commit() {
  if (dry_run_) return;
  std::list<StagedFile> staged;
  std::vector<Path> emptied;
  for (const auto& [path, file] : files_) {
    stage_golden(path, file.baseline, staged);
    const std::string text = render_baseline(file.baseline);
    if (text == file.original && file.baseline.format == file.original_format) continue;
    if (!file.baseline.damage().empty()) reject_damaged(file.baseline.damage());
    if (text == render_baseline({}) && !fs::is_symlink(path)) {
      emptied.push_back(path);
    } else {
      staged.emplace_back(path, text);
    }
  }
  if (!staged.empty()) write_merge_attributes(folder_);
  for (StagedFile& file : staged) file.commit();
  for (const auto& [path, file] : files_) {
    if (file.baseline.damage().empty()) prune_golden(path, file.baseline);
  }
  for (Path path : emptied) {
    fs::remove(path);
    while (path = path.parent_path(),
           !fs::equivalent(path, folder_) && !fs::is_symlink(path) && fs::is_empty(path))
      fs::remove(path);
  }
}

}  // namespace ulpgate
