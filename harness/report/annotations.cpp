#include <cstdlib>

#include "report/formats.h"
#include "report/wording.h"

namespace ulpgate {
namespace {

std::string escaped(const std::string& text, std::string_view special) {
  std::string result;
  for (const char c : text) {
    const bool plain = special.find(c) == std::string_view::npos;
    result += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<int>(c));
  }
  return result;
}

std::string property(const std::string& text) { return escaped(clean_text(text), "%:,"); }

// GitHub finds a file only by its path from the root of the checkout.
Path in_checkout(const Path& file) {
  const char* checkout = std::getenv("GITHUB_WORKSPACE");
  if (checkout == nullptr || file.empty()) return file;
  return std::filesystem::proximate(absolute(file), checkout);
}

}  // namespace

Words render_annotations(const Results& results) {
  // A step shows only ten, so one case must not use them up.
  std::map<std::pair<std::string, std::string>, std::vector<Result>> by_case;
  for (const Result& result : results.results) {
    if (fails_run(result, results)) by_case[{result.file, result.case_name}].push_back(result);
  }
  Words commands;
  for (const auto& [name, failures] : by_case) {
    const Result& first = failures.front();
    Words lines = account(first, results);
    if (first.message.empty() && failed_gate(first, results).empty())
      lines.insert(lines.begin(), headline(first, results));
    if (failures.size() > 1)
      lines.push_back("this case has " + counted(std::ssize(failures) - 1, "more failure"));
    commands.push_back(fmt::format(
        "::error file={},line={},title={}::{}", property(in_checkout(first.file)), first.line,
        property(first.id + " on " + first.platform), escaped(join(lines, "\n"), "%\n")));
  }
  if (fails_on_missing(results))
    commands.push_back(
        "::error title=missing baselines::" +
        escaped(missing_note(results) + ". The first is " + describe(results.missing.front()),
                "%\n"));
  return commands;
}

}  // namespace ulpgate
