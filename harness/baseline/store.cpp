#include "baseline/store.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <list>
#include <nlohmann/json.hpp>
#include <thread>

#include "baseline/golden.h"
#include "support/error.h"
#include "support/interrupt.h"
#include "tensor/digest.h"

namespace ulpgate {
namespace {

namespace fs = std::filesystem;

constexpr int64_t max_baseline_bytes = int64_t{1} << 30;

Baseline parse_baseline(const Path& file) {
  std::string text = read_file(file, max_baseline_bytes);
  const std::string name = printable(file.string());
  if (const size_t marker = ("\n" + text).find("\n<<<<<<<"); marker != std::string::npos) {
    const std::string_view before = std::string_view(text).substr(0, marker);
    reject("{}:{}: an unresolved merge conflict", name, 1 + std::ranges::count(before, '\n'));
  }
  const JsonNode root = JsonNode::parse(std::move(text), name);
  root.require_format(baseline_format);
  root.allow_keys({"format", "fingerprints", "instances"});
  Words keys;
  std::vector<std::shared_ptr<const Fingerprint>> fingerprints;
  for (const auto& [key, node] : root.at("fingerprints").members()) {
    keys.push_back(key);
    fingerprints.push_back(std::make_shared<Fingerprint>(read_fingerprint(node)));
  }
  Baseline baseline;
  for (const auto& [id, node] : root.at("instances").members()) {
    baseline[id] = {read_verdict(node.at("verdict")), read_record(node),
                    fingerprints[node.at("fingerprint").choice("fingerprint", keys)]};
    Record& record = baseline[id].record;
    record.golden = read_golden(file, record.output_digest, read_words(node, "golden"));
  }
  return baseline;
}

}  // namespace

Baseline read_baseline(const Path& file) {
  try {
    return fs::exists(file) ? parse_baseline(file) : Baseline();
  } catch (const InputError& error) {
    reject(
        "{}\nthis baseline is damaged, and was left as it is: restore it, or delete it and "
        "record it again with `baseline update`",
        error.what());
  }
}

std::string render_baseline(const Baseline& baseline) {
  std::map<const Fingerprint*, std::string> keys;
  Words fingerprints;
  Words instances;
  for (const auto& [id, entry] : baseline) {
    std::string& key = keys[entry.fingerprint.get()];
    if (key.empty()) {
      // Named by content, so that two branches that add one each still merge.
      const std::string text = json_line(to_json(*entry.fingerprint));
      key = digest(text).substr(0, 8);
      fingerprints.push_back(fmt::format("\"{}\":{}", key, text));
    }
    nlohmann::ordered_json line = to_json(entry.verdict, entry.record);
    for (const auto& [name, output] : entry.record.golden) line["golden"].push_back(name);
    line["fingerprint"] = key;
    instances.push_back(json_line(id) + ":" + json_line(line));
  }
  std::ranges::sort(fingerprints);
  fingerprints.erase(std::unique(fingerprints.begin(), fingerprints.end()), fingerprints.end());
  return fmt::format("{{\"format\":{},\n\"fingerprints\":{{\n{}\n}},\n\"instances\":{{\n{}\n}}}}\n",
                     baseline_format, join(fingerprints, ",\n"), join(instances, ",\n"));
}

const BaselineLine* BaselineReader::find(const Path& platform_folder, const Case& source,
                                         const std::string& id) {
  for (const std::string& name : {source.baseline_file, source.unlinked_baseline_file}) {
    if (name.empty()) continue;
    const Path file = platform_folder / name;
    if (!files_.contains(file)) files_[file] = read_baseline(file);
    if (files_[file].contains(id)) return &files_[file].at(id);
  }
  return nullptr;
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
    std::string original = render_baseline(baseline);
    files_[path] = {std::move(baseline), std::move(original)};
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
    if (text == file.original) continue;
    if (file.baseline.empty() && !fs::is_symlink(path)) {
      emptied.push_back(path);
    } else {
      staged.emplace_back(path, text);
    }
  }
  for (StagedFile& file : staged) file.commit();
  for (const auto& [path, file] : files_) prune_golden(path, file.baseline);
  for (Path path : emptied) {
    fs::remove(path);
    while (path = path.parent_path(),
           !fs::equivalent(path, folder_) && !fs::is_symlink(path) && fs::is_empty(path))
      fs::remove(path);
  }
}

}  // namespace ulpgate
