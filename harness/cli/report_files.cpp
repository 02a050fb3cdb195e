#include "cli/report_files.h"

#include "cli/flags.h"
#include "report/console.h"
#include "report/formats.h"
#include "support/interrupt.h"

namespace ulpgate {
namespace {

namespace fs = std::filesystem;

struct Format {
  std::string flag;
  std::string help;
  std::string Arguments::*file;
  void (*write)(const Results&, const PutText&);
};

template <std::string (*Render)(const Results&)>
void write_whole(const Results& results, const PutText& put) {
  put(Render(results));
}

const std::vector<Format> formats = {
    {"--json", "Write the results there", &Arguments::json, write_results},
    {"--junit", "Write JUnit XML there", &Arguments::junit, write_whole<render_junit>},
    {"--html", "Write a page there that needs no other file", &Arguments::html,
     write_whole<render_html>},
    {"--markdown", "Write a summary for a pull request there", &Arguments::markdown,
     write_whole<render_markdown>}};

}  // namespace

Flags report_flags() {
  Flags flags;
  flags.reserve(formats.size() + 1);
  for (const Format& format : formats)
    flags.push_back({format.flag, "FILE", format.help, format.file});
  flags.push_back({"--annotations", "", "Mark failing cases in their files, in GitHub Actions",
                   &Arguments::annotations});
  return flags;
}

void require_output(const std::string& flag, const Path& file, const Arguments& arguments) {
  if (fs::is_regular_file(file)) {
    const Path real = fs::canonical(file);
    const Words& paths = arguments.cases.empty() ? arguments.paths : arguments.cases;
    const std::vector<Path> cases(paths.begin(), paths.end());
    const auto lies_in = [&](const Path& folder) {
      const Path whole = fs::absolute(file).lexically_normal();
      return (is_json_name(file) || is_json_name(real)) && !is_results_file(file) &&
             (holds(fs::weakly_canonical(fs::absolute(folder)), real) ||
              holds(fs::absolute(folder).lexically_normal(), whole));
    };
    const char* victim = lies_in(project_folder(cases) / "cases")      ? "a case file"
                         : lies_in(baselines_folder(arguments, cases)) ? "a baseline"
                         : was_read(file) || is_plugin_file(real)      ? "an input"
                                                                       : nullptr;
    if (victim != nullptr)
      reject("{} {} would overwrite {}", flag, printable(file.string()), victim);
  }
  require_writable(file);
}

ReportFiles::ReportFiles(const Arguments& arguments) : arguments_(arguments) {
  std::map<Path, std::string> flags;
  for (const Format& format : formats) {
    const std::string& file = arguments.*format.file;
    if (file.empty()) continue;
    require_output(format.flag, file, arguments);
    if (fs::exists(file) && !fs::is_regular_file(file)) continue;
    const auto [other, is_new] =
        flags.emplace(fs::weakly_canonical(fs::absolute(file)), format.flag);
    if (!is_new)
      reject("{} {} would overwrite the file of {}", format.flag, printable(file), other->second);
  }
}

std::function<void(const Result&)> ReportFiles::begin(const Results& run) {
  Results nothing_yet = run;
  nothing_yet.interrupted = true;
  for (const Format& format : formats) {
    const std::string& file = arguments_.*format.file;
    if (file.empty() || !is_replaceable(file)) continue;
    try {
      if (format.file == &Arguments::json) {
        journal_.emplace(file, run);
      } else {
        write_file(file, std::bind_front(format.write, nothing_yet));
      }
    } catch (const std::system_error&) {
      // `write` tries again, and reports it.
    }
  }
  return [this](const Result& result) {
    if (journal_) journal_->add(result);
  };
}

void ReportFiles::write(const Results& results) {
  for (const Format& format : formats) {
    const std::string& file = arguments_.*format.file;
    try {
      if (!file.empty()) write_file(file, std::bind_front(format.write, std::cref(results)));
    } catch (const std::exception& error) {
      std::fprintf(stderr, "ulpgate: %s: %s\n", format.flag.c_str(), error.what());
      complete_ = false;
    }
  }
  if (!arguments_.annotations) return;
  for (const std::string& command : render_annotations(results)) Console().line(command);
}

int ReportFiles::status(int otherwise) const {
  return complete_ || interrupt_signal() != 0 ? otherwise : exit_status::bad_input;
}

}  // namespace ulpgate
