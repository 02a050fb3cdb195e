#include <set>

#include "baseline/update.h"
#include "cli/baseline_diff.h"
#include "cli/flags.h"
#include "cli/run.h"
#include "discovery/git.h"
#include "report/baselines.h"
#include "results/file.h"
#include "support/error.h"
#include "support/interrupt.h"

namespace ulpgate {
namespace {

UpdateOptions update_options(const Arguments& arguments, const std::vector<Path>& paths) {
  catch_interrupts();
  const Path folder = baselines_folder(arguments, paths);
  return {folder,
          project_folder(paths),
          arguments.accept_regressions,
          arguments.reason,
          arguments.rejudge,
          arguments.dry_run,
          [folder] {
            Console().line(fmt::format("waiting for the lock on {}, which another process holds",
                                       printable(folder.string())));
          }};
}

void check_reason(const Arguments& arguments) {
  if (!arguments.reason.empty() && !arguments.accept_regressions)
    reject("--reason goes with --accept-regressions");
}

int report(const std::vector<LineChange>& changes, const Arguments& arguments,
           const UpdateOptions& options, Console& console) {
  show_changes(changes, options, arguments.verbose || arguments.dry_run, console);
  return any_refused(changes) ? exit_status::failed : exit_status::ok;
}

int update(const Arguments& arguments) {
  check_reason(arguments);
  Console console;
  return run_selected(
      arguments, console, Purpose::recording, [&](const Results& results, const Suite& suite) {
        if (const int status = incomplete_status(results); status != exit_status::ok) {
          console.line("no baseline was changed");
          return status;
        }
        const UpdateOptions options = update_options(arguments, case_paths(arguments));
        return report(record_results(results, suite, options), arguments, options, console);
      });
}

// A baseline should hold what this checkout gives, and only its user can tell whether it does.
void warn_of_other_commits(const Results& results, const Path& project, Console& console) {
  std::set<std::string> commits;
  for (const auto& [key, platform] : results.platforms) commits.insert(platform.commit);
  commits.erase("");
  const std::string here = commits.empty() ? "" : commit_of(project);
  for (const std::string& commit : commits) {
    if (here.empty() || commit == here) continue;
    console.line(fmt::format("{}  these results are of commit {}, and this checkout is at {}",
                             console.paint("WARNING", Colour::yellow), printable(commit), here));
  }
}

// Two builds or variants on one machine would overwrite each other's lines.
void require_distinct_machines(const Results& results, const std::string& path) {
  std::set<std::pair<std::string, std::map<std::string, std::string>>> machines;
  for (const auto& [key, platform] : results.platforms) {
    if (!machines.emplace(platform.name, platform.fingerprint.hardware).second)
      reject("{}: two of its back ends or variants share the platform {}", printable(path),
             platform.name);
  }
}

void merge_selected(Results& merged, const std::string& path, const Arguments& arguments) {
  Results results = read_results(path);
  if (!results.compared) reject("{}: only the results of `run` can be recorded", printable(path));
  if (!arguments.platform.empty() && results.platforms.size() != 1) {
    reject("{}: --platform names one platform, and the file has {}", printable(path),
           results.platforms.size());
  }
  std::erase_if(results.platforms, [&](const auto& entry) {
    return !arguments.backends.empty() && !contains(arguments.backends, entry.second.backend);
  });
  require_distinct_machines(results, path);
  for (Result result : results.results) {
    if (!results.platforms.contains(result.platform) ||
        !passes_filters(arguments.filters, result.id, result.case_name))
      continue;
    Platform platform = results.platforms.at(result.platform);
    if (!arguments.platform.empty()) platform.name = arguments.platform;
    result.platform = path + ":" + result.platform;
    merged.platforms.emplace(result.platform, std::move(platform));
    merged.results.push_back(std::move(result));
  }
}

// They only tell what was renamed, so results can be accepted without them.
Suite cases_if_any(const Path& project) {
  try {
    return load_suite({project / "cases"});
  } catch (const InputError&) {
    return {};
  }
}

int accept(const Arguments& arguments) {
  check_reason(arguments);
  require_platform_name(arguments.platform);
  Results merged;
  for (const Path& path : results_files(arguments.paths)) merge_selected(merged, path, arguments);
  if (merged.results.empty()) reject("nothing to accept: no result was selected");
  Console console;
  const UpdateOptions options = update_options(arguments, {});
  warn_of_other_commits(merged, options.project, console);
  return report(record_results(merged, cases_if_any(options.project), options), arguments, options,
                console);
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
  Console console;
  return report(prune(suite, platforms, options), arguments, options, console);
}

Command baseline_command() {
  const Flags recording = shared_flags({"--accept-regressions", "--reason", "--dry-run"});
  return {.name = "baseline",
          .summary = "Record, compare, accept and prune baselines",
          .subcommands = {
              {"update", "Run cases, and record the results that are right",
               "  ulpgate baseline update --backend onednn --dry-run", running_flags() + recording,
               update},
              baseline_diff_command(),
              {"accept", "Record the results that another machine wrote with --json",
               "  ulpgate baseline accept results.json",
               Flags{{"RESULTS", "", "Results files, or folders of them", &Arguments::paths},
                     {"--backend", "NAME", "Only this back end's results; repeatable",
                      &Arguments::backends}} +
                   shared_flags({"--filter", "--baselines", "--platform", "--verbose"}) + recording,
               accept},
              {"prune", "Remove the lines that are missing, and move those of renamed cases",
               "  ulpgate baseline prune --dry-run",
               shared_flags({"PATH", "--baselines", "--dry-run", "--verbose"}) +
                   Flags{{"--platform", "NAME", "Only this platform (default: all)",
                          &Arguments::platform}},
               prune_orphans},
          }};
}

const RegisterCommand registered_baseline(baseline_command);

}  // namespace

}  // namespace ulpgate
