#include "cli/report_files.h"

#include "report/console.h"
#include "report/formats.h"

namespace ulpgate {
namespace {

namespace fs = std::filesystem;

struct Format {
  std::string flag;
  std::string help;
  std::string Arguments::*file;
  std::string (*render)(const Results&);
};

const std::vector<Format> formats = {
    {"--json", "Write the results there", &Arguments::json, render_results},
    {"--junit", "Write JUnit XML there", &Arguments::junit, render_junit},
    {"--html", "Write a page there that needs no other file", &Arguments::html, render_html},
    {"--markdown", "Write a summary for a pull request there", &Arguments::markdown,
     render_markdown}};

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

void require_report_files(const Arguments& arguments) {
  std::map<Path, std::string> uses;
  for (const std::string& path : arguments.paths) {
    std::error_code no_path;
    if (fs::is_regular_file(path, no_path)) uses[fs::canonical(path)] = "an input";
  }
  for (const Format& format : formats) {
    const std::string& file = arguments.*format.file;
    if (file.empty()) continue;
    require_writable(file);
    if (fs::exists(file) && !fs::is_regular_file(file)) continue;
    const auto [other, is_new] =
        uses.emplace(fs::weakly_canonical(fs::absolute(file)), "the file of " + format.flag);
    if (!is_new) reject("{} {} would overwrite {}", format.flag, printable(file), other->second);
  }
}

void write_report_files(const Arguments& arguments, const Results& results) {
  for (const Format& format : formats) {
    const std::string& file = arguments.*format.file;
    if (!file.empty()) write_file(file, format.render(results));
  }
  if (!arguments.annotations) return;
  for (const std::string& command : render_annotations(results)) Console().line(command);
}

}  // namespace ulpgate
