#include <algorithm>

#include "baseline/update.h"
#include "cli/flags.h"
#include "cli/run.h"
#include "report/baselines.h"
#include "support/error.h"
#include "support/interrupt.h"

namespace ulpgate {
namespace {

namespace fs = std::filesystem;
using Kind = LineChange::Kind;

constexpr int64_t most_lines_shown = 20;

UpdateOptions update_options(const Arguments& arguments, const std::vector<Path>& paths) {
  catch_interrupts();
  const Path folder = baselines_folder(arguments, paths);
  return {folder, arguments.accept_regressions, arguments.dry_run, [folder] {
            Console().line(fmt::format("waiting for the lock on {}, which another process holds",
                                       printable(folder.string())));
          }};
}

int report(const std::vector<LineChange>& changes, const Arguments& arguments, const Path& folder,
           Console& console) {
  const Words names = {"unchanged", "added", "changed", "removed", "refused"};
  std::map<Kind, int64_t> counts;
  for (const LineChange& change : changes) {
    const bool refused = change.kind == Kind::refused;
    const bool few = ++counts[change.kind] <= most_lines_shown;
    if (change.kind == Kind::unchanged ||
        !(few || refused || arguments.verbose || arguments.dry_run))
      continue;
    const std::string detail = explain(change);
    console.line(fmt::format("{}  {}  {}{}",
                             console.paint(names[static_cast<size_t>(change.kind)],
                                           refused ? Colour::red : Colour::yellow),
                             change.platform, printable(change.id),
                             detail.empty() ? "" : "  " + printable(detail)));
  }
  Words parts;
  for (const auto& [kind, count] : counts) {
    parts.push_back(with_commas(count) + " " + names[static_cast<size_t>(kind)]);
  }
  console.line(fmt::format("{}: {}{}", printable(folder.string()),
                           parts.empty() ? "no lines" : join(parts, ", "),
                           arguments.dry_run ? " (a dry run: nothing was written)" : ""));
  return counts.contains(Kind::refused) ? exit_status::failed : exit_status::ok;
}

int update(const Arguments& arguments) {
  Console console;
  return run_selected(arguments, console, Purpose::recording, [&](const Results& results) {
    if (const int status = incomplete_status(results); status != exit_status::ok) {
      console.line("no baseline was changed");
      return status;
    }
    const UpdateOptions options = update_options(arguments, case_paths(arguments));
    return report(record_results(results, options), arguments, options.folder, console);
  });
}

// Adds the selected results of one file. Two machines with one platform name would overwrite each
// other's baseline lines.
void merge_selected(Results& merged, const std::string& path, const Arguments& arguments) {
  const Results results = read_results(path);
  if (!results.compared) reject("{}: only the results of `run` can be recorded", printable(path));
  if (!arguments.platform.empty() && results.platforms.size() != 1) {
    reject("{}: --platform names one platform, and the file has {}", printable(path),
           results.platforms.size());
  }
  for (Result result : results.results) {
    Platform platform = results.platforms.at(result.platform);
    if (!passes_filters(arguments.filters, result.id, result.case_name)) continue;
    if (!arguments.backends.empty() && !contains(arguments.backends, platform.backend)) continue;
    if (result.platform != platform.name) {
      reject("{}: two of its back ends or variants share the platform {}", printable(path),
             platform.name);
    }
    if (!arguments.platform.empty()) platform.name = arguments.platform;
    result.platform = path + ":" + result.platform;
    merged.platforms.emplace(result.platform, std::move(platform));
    merged.results.push_back(std::move(result));
  }
}

int accept(const Arguments& arguments) {
  if (arguments.paths.empty()) reject("name the results files to accept");
  require_platform_name(arguments.platform);
  Results merged;
  for (const std::string& path : arguments.paths) merge_selected(merged, path, arguments);
  if (merged.results.empty()) reject("nothing to accept: no result was selected");
  Console console;
  const UpdateOptions options = update_options(arguments, {});
  return report(record_results(merged, options), arguments, options.folder, console);
}

// Whether a case file with this baseline would have been found in the folder.
bool folder_covers(const Path& folder, const std::string& file, const Path& project) {
  if (!fs::is_directory(folder)) return false;
  if (!enclosing_cases_folder(folder)) {
    return file.find('/') == std::string::npos && !fs::exists(project / "cases" / file);
  }
  const std::string prefix = baseline_file_of(folder);
  return prefix == "." || file.starts_with(prefix + "/");
}

int prune_orphans(const Arguments& arguments) {
  const std::vector<Path> paths = case_paths(arguments);
  const Suite suite = load_suite(paths);
  if (suite.baseline_files.empty()) reject("no case files were found, so nothing was pruned");
  const UpdateOptions options = update_options(arguments, paths);
  Words platforms = stored_platforms(options.folder);
  if (!arguments.platform.empty()) {
    if (!contains(platforms, arguments.platform)) {
      throw InputError(unknown_word("platform", arguments.platform, platforms));
    }
    platforms = {arguments.platform};
  }
  const Path project = project_folder(paths);
  const auto covers = [&](const std::string& file) {
    return std::ranges::any_of(paths,
                               [&](auto& path) { return folder_covers(path, file, project); });
  };
  Console console;
  return report(prune(suite, platforms, covers, options), arguments, options.folder, console);
}

Baseline read_platform(const std::string& name, const Path& folder) {
  const Words platforms = stored_platforms(folder);
  const bool is_path = name.find('/') != std::string::npos && fs::is_directory(name);
  if (!is_path && !contains(platforms, name)) {
    reject("{}: {}", printable(folder.string()), unknown_word("platform", name, platforms));
  }
  const Path platform = is_path ? Path(name) : folder / name;
  Baseline lines;
  for (const std::string& file : stored_files(platform))
    lines.merge(read_baseline(platform / file));
  return lines;
}

int diff(const Arguments& arguments) {
  const Path folder = baselines_folder(arguments, {});
  if (arguments.paths.size() != 2) {
    reject("name two platforms; {} has: {}", printable(folder.string()),
           join(stored_platforms(folder), ", "));
  }
  const Baseline before = read_platform(arguments.paths[0], folder);
  const Baseline after = read_platform(arguments.paths[1], folder);
  Console console;
  std::map<std::string, int64_t> counts;
  const auto show = [&](const std::string& state, const std::string& id,
                        const std::string& detail) {
    if (!passes_filters(arguments.filters, id, id.substr(0, id.find(':')))) return;
    ++counts[state];
    if (state != "same") console.line(printable(fmt::format("{:5}  {}  {}", state, id, detail)));
  };
  Words platform_changes;
  for (const auto& [id, entry] : after) {
    if (!before.contains(id)) {
      show("new", id, "only in " + arguments.paths[1]);
      continue;
    }
    // What differs between the platforms is said once, not on each line.
    const BaselineLine& stored = before.at(id);
    for (const Difference& difference : differences(*stored.fingerprint, *entry.fingerprint)) {
      if (!contains(platform_changes, describe(difference)))
        platform_changes.push_back(describe(difference));
    }
    const BaselineLine other = {entry.verdict, entry.record, stored.fingerprint};
    show(name_of(change_of(&stored, other)), id, explain(stored, other));
  }
  for (const auto& [id, entry] : before) {
    if (!after.contains(id)) show("gone", id, "only in " + arguments.paths[0]);
  }
  Words parts;
  for (const auto& [state, count] : counts) parts.push_back(with_commas(count) + " " + state);
  if (!platform_changes.empty()) console.line(printable(join(platform_changes, "; ")));
  console.line(printable(fmt::format("{} -> {}: {}", arguments.paths[0], arguments.paths[1],
                                     parts.empty() ? "no lines" : join(parts, ", "))));
  counts.erase("same");
  return arguments.strict && !counts.empty() ? exit_status::failed : exit_status::ok;
}

Command baseline_command() {
  const Flags recording = shared_flags({"--accept-regressions", "--dry-run"});
  return {.name = "baseline",
          .summary = "Record, compare, accept and prune baselines",
          .subcommands = {
              {"update", "Run cases, and record the results that are right",
               "  ulpgate baseline update --backend onednn --dry-run", running_flags() + recording,
               update},
              {"diff", "Compare the baselines of two platforms",
               "  ulpgate baseline diff onednn-x86_64-avx2 onednn-x86_64-avx512_bf16",
               Flags{{"PLATFORM", "", "Two names, or two platforms' folders", &Arguments::paths},
                     {"--strict", "", "Exit with 1 if they differ", &Arguments::strict}} +
                   shared_flags({"--baselines", "--filter"}),
               diff},
              {"accept", "Record the results that another machine wrote with --json",
               "  ulpgate baseline accept results.json",
               Flags{{"RESULTS", "", "Results files", &Arguments::paths},
                     {"--backend", "NAME", "Only this back end's results; repeatable",
                      &Arguments::backends}} +
                   shared_flags({"--filter", "--baselines", "--platform", "--verbose"}) + recording,
               accept},
              {"prune", "Remove the lines of instances that no longer exist",
               "  ulpgate baseline prune --dry-run",
               shared_flags({"PATH", "--baselines", "--dry-run", "--verbose"}) +
                   Flags{{"--platform", "NAME", "Only this platform (default: all)",
                          &Arguments::platform}},
               prune_orphans},
          }};
}

const RegisterCommand registered(baseline_command);

}  // namespace

}  // namespace ulpgate
