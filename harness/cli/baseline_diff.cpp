#include "cli/baseline_diff.h"

#include <algorithm>

#include "baseline/baseline_text.h"
#include "baseline/store.h"
#include "cli/flags.h"
#include "discovery/git.h"
#include "report/baseline_diff.h"
#include "report/console.h"

namespace ulpgate {
namespace {

namespace fs = std::filesystem;
using Platforms = std::map<std::string, Snapshot>;

Snapshot read_snapshot(const Path& platform_folder) {
  Snapshot snapshot;
  for (const std::string& file : stored_files(platform_folder))
    snapshot[file] = read_baseline(platform_folder / file);
  return snapshot;
}

// The baselines of a project's commits. Their folder need not be in the working tree.
class GitBaselines {
 public:
  explicit GitBaselines(const Path& folder)
      : folder_(fs::weakly_canonical(fs::absolute(folder))), inside_(folder_) {
    while (!fs::is_directory(inside_)) inside_ = inside_.parent_path();
  }

  std::string commit_named(const std::string& revision) const {
    return commit_of(inside_, revision);
  }

  std::string merge_base(const std::string& a, const std::string& b) const {
    return split(ask({"merge-base", a, b}), '\n').front();
  }

  Platforms at(const std::string& commit, const std::string& revision) const {
    Platforms platforms;
    const Path below = folder_.lexically_relative(inside_);
    for (const Path path :
         split(ask({"ls-tree", "-r", "-z", "--name-only", commit, "--", below}), '\0')) {
      const Path relative = path.lexically_relative(below);
      if (!is_json_name(path) || !relative.has_parent_path()) continue;
      const Path platform = *relative.begin();
      platforms[platform][relative.lexically_relative(platform)] = parse_baseline(
          ask({"cat-file", "blob", commit + ":./" + path.string()}),
          printable(revision + ":" + path.string()), [](auto&, auto&) { return Tensors(); });
    }
    return platforms;
  }

 private:
  std::string ask(const Words& arguments) const {
    const std::optional<std::string> answer = git(inside_, arguments);
    if (!answer)
      reject("`git {}` failed; a shallow clone may lack the history",
             printable(shell_line(arguments)));
    return *answer;
  }

  Path folder_;
  Path inside_;
};

// None stands for HEAD, and a missing second one for the working tree.
BaselineDiff diff_revisions(Words revisions, const Path& folder, const std::string& only) {
  const GitBaselines history(folder);
  if (revisions.empty()) revisions = {"HEAD"};
  const std::string range = revisions.size() == 1 ? revisions.front() : "";
  const bool from_merge_base = range.find("...") != std::string::npos;
  if (const size_t dots = range.find(".."); dots != std::string::npos) {
    revisions = {range.substr(0, dots), range.substr(dots + (from_merge_base ? 3 : 2))};
    std::ranges::replace(revisions, std::string(), std::string("HEAD"));
  }
  Words commits;
  for (const std::string& revision : revisions) {
    commits.push_back(history.commit_named(revision));
    if (commits.back().empty()) {
      reject("git knows no commit {} here; name git revisions, or two platforms of {}: {}",
             in_quotes(revision), printable(folder.string()), join(stored_platforms(folder), ", "));
    }
  }
  if (from_merge_base) commits.front() = history.merge_base(commits[0], commits[1]);
  Platforms before = history.at(commits.front(), revisions.front());
  Platforms after =
      commits.size() == 2 ? history.at(commits.back(), revisions.back()) : Platforms();
  for (const std::string& name : commits.size() == 2 ? Words() : stored_platforms(folder))
    after[name] = read_snapshot(folder / name);
  for (const auto& entry : before) after.try_emplace(entry.first);
  BaselineDiff diff = {revisions.front(),
                       commits.size() == 2 ? revisions.back() : "the working tree"};
  Words names;
  for (const auto& [name, snapshot] : after) {
    names.push_back(name);
    if (only.empty() || name == only)
      diff.platforms.emplace_back(diff_snapshots(before[name], snapshot, true)).platform = name;
  }
  if (!only.empty() && diff.platforms.empty())
    throw InputError(unknown_word("platform", only, names));
  return diff;
}

BaselineDiff find_diff(const Arguments& arguments) {
  const Path folder = baselines_folder(arguments, {});
  const Words& names = arguments.paths;
  if (names.size() > 2) reject("name two platforms, or up to two git revisions");
  std::vector<Path> platforms;
  for (const std::string& name : names) {
    if (name.find('/') != std::string::npos && fs::is_directory(name)) platforms.emplace_back(name);
    if (contains(stored_platforms(folder), name)) platforms.push_back(folder / name);
  }
  if (platforms.size() == 2)
    return {names[0],
            names[1],
            {diff_snapshots(read_snapshot(platforms[0]), read_snapshot(platforms[1]), false)}};
  if (platforms.size() == 1 && GitBaselines(folder).commit_named(names.front()).empty()) {
    const Words known = stored_platforms(folder);
    if (names.size() == 1)
      reject("name a second platform; {} has: {}", printable(folder.string()), join(known, ", "));
    reject("{}: {}", printable(folder.string()),
           unknown_word("platform", contains(known, names[0]) ? names[1] : names[0], known));
  }
  return diff_revisions(names, folder, arguments.platform);
}

int diff(const Arguments& arguments) {
  BaselineDiff found = find_diff(arguments);
  if (!arguments.markdown.empty()) require_output("--markdown", arguments.markdown, arguments);
  bool differs = false;
  for (PlatformDiff& platform : found.platforms) {
    std::erase_if(platform.lines, [&](const LineDiff& line) {
      return !passes_filters(arguments.filters, line.id, case_name_in(line.id));
    });
    differs = differs || std::ranges::any_of(platform.lines, [](auto& line) {
                return line.state != LineDiff::State::same;
              });
  }
  Console console;
  for (const std::string& line : describe(found)) console.line(printable(line));
  if (!arguments.markdown.empty()) write_file(arguments.markdown, render_markdown(found));
  return arguments.strict && differs ? exit_status::failed : exit_status::ok;
}

}  // namespace

Command baseline_diff_command() {
  return {
      "diff", "Compare the baselines of git revisions, on all platforms, or those of two platforms",
      "  ulpgate baseline diff                 # HEAD against the working tree\n"
      "  ulpgate baseline diff main...HEAD --markdown baselines.md\n"
      "  ulpgate baseline diff onednn-x86_64-avx2 onednn-x86_64-avx512_bf16",
      Flags{{"WHAT", "", "Up to two revisions, A..B or A...B; or two platforms' names or folders",
             &Arguments::paths},
            {"--platform", "NAME", "Of revisions, only this platform", &Arguments::platform},
            {"--markdown", "FILE", "Write it there for a pull request", &Arguments::markdown},
            {"--strict", "", "Exit with 1 if they differ", &Arguments::strict}} +
          shared_flags({"--baselines", "--filter"}),
      diff};
}

}  // namespace ulpgate
