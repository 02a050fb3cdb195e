#include "cases/suite.h"

#include <deque>
#include <set>

#include "cases/instance.h"
#include "cases/read_case.h"
#include "support/error.h"

namespace ulpgate {
namespace {

namespace fs = std::filesystem;

constexpr size_t most_errors = 10;

// A linked file keeps its own name and place, so only its folder is resolved.
Path resolved(const Path& path) {
  const Path whole = fs::absolute(path);
  if (fs::is_directory(whole)) return fs::canonical(whole);
  return fs::weakly_canonical(whole.parent_path()) / whole.filename();
}

std::optional<Path> cases_folder_above(Path folder) {
  for (; folder.has_relative_path(); folder = folder.parent_path()) {
    if (folder.filename() == "cases" && fs::is_directory(folder)) return folder;
  }
  return std::nullopt;
}

// The path as it is spelt, if that leads through a cases folder: a linked folder in there keeps its
// own name and place too.
Path located(const Path& path) {
  const Path spelt = fs::absolute(path).lexically_normal();
  const std::optional<Path> folder = cases_folder_above(spelt);
  if (!folder) return resolved(path);
  const Path real = fs::canonical(*folder);
  return ((real.filename() == "cases" ? real : *folder) / spelt.lexically_relative(*folder))
      .lexically_normal();
}

std::string below_cases_folder(const Path& path) {
  const std::optional<Path> folder = cases_folder_above(path);
  const Path whole = path.has_filename() ? path : path.parent_path();
  return folder ? whole.lexically_relative(*folder) : whole.filename();
}

class Loader {
 public:
  void add_path(const Path& path) {
    if (!fs::exists(path)) {
      errors_.push_back(printable(path.string()) + ": no such file or folder");
    } else if (fs::is_directory(path)) {
      for (const Path& file : json_files_below(path)) collecting_errors([&] { add_file(file); });
    } else {
      collecting_errors([&] { add_file(path); });
    }
  }

  // Sweeps are made last, so that one past the limit is refused before any is.
  Suite finish() {
    suite_.cases.reserve(entries_.size());
    for (; !entries_.empty() && instances_ <= max_instances; entries_.pop_front()) {
      collecting_errors(
          [&] { std::move(entries_.front()).append_to(suite_.cases, check_indices); });
    }
    if (!errors_.empty()) throw InputError(join(errors_, "\n"));
    return std::move(suite_);
  }

 private:
  template <class Action>
  void collecting_errors(Action action) {
    try {
      if (errors_.size() < most_errors) action();
    } catch (const InputError& error) {
      errors_.emplace_back(error.what());
    }
  }

  void add_file(const Path& file) {
    const std::string baseline_file = baseline_file_of(file);

    if (!real_paths_.insert(resolved(file)).second) return;
    if (const auto [other, is_new] = files_.emplace(baseline_file, file); !is_new) {
      reject("{} and {} would share the baseline file {}; rename one",
             printable(other->second.string()), printable(file.string()), in_quotes(baseline_file));
    }
    suite_.baseline_files.push_back(baseline_file);
    const JsonNode root = JsonNode::read(file, max_case_file_bytes);
    if (root.find("format")) root.require_format(case_format);
    if (root.find("results")) root.reject("this is a results file; move it out of the cases");
    root.allow_keys({"format", "cases", "$schema"});
    root.at("format");
    for (const JsonNode& node : root.at("cases").items()) {
      collecting_errors([&] { add_case(node, file, baseline_file); });
      if (instances_ > max_instances) {
        node.reject(
            fmt::format("the run is over the limit of {} instances", with_commas(max_instances)));
      }
    }
  }

  void add_case(const JsonNode& node, const Path& file, const std::string& baseline_file) {
    CaseEntry entry(node, file);
    Case& added = entry.base();
    added.baseline_file = baseline_file;
    if (const auto [other, is_new] = names_.emplace(added.name, entries_.size()); !is_new) {
      const Case& first = entries_[other->second].base();
      node.at("name").reject(fmt::format("duplicate name {}; it is also at {}:{}",
                                         in_quotes(added.name), printable(first.file.string()),
                                         first.line));
    }
    instances_ += entry.instance_count();
    entries_.push_back(std::move(entry));
  }

  Suite suite_;
  std::deque<CaseEntry> entries_;
  Words errors_;
  std::set<Path> real_paths_;
  std::map<std::string, Path> files_;
  std::map<std::string, size_t> names_;
  int64_t instances_ = 0;
};

}  // namespace

std::optional<Path> enclosing_cases_folder(const Path& path) {
  return cases_folder_above(located(path));
}

std::string baseline_file_of(const Path& case_file) {
  return below_cases_folder(located(case_file));
}

Suite load_suite(const std::vector<Path>& paths) {
  Loader loader;
  for (const Path& path : paths) loader.add_path(path);
  Suite suite = loader.finish();
  suite.paths = paths;
  return suite;
}

}  // namespace ulpgate
