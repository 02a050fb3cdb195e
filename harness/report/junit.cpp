#include <pugixml.hpp>
#include <sstream>

#include "report/formats.h"
#include "report/wording.h"

namespace ulpgate {
namespace {

using Node = pugi::xml_node;

Node add_element(Node parent, const char* name,
                 const std::vector<std::pair<const char*, std::string>>& attributes) {
  Node element = parent.append_child(name);
  for (const auto& [key, value] : attributes)
    element.append_attribute(key) = clean_text(value).c_str();
  return element;
}

Node add_counted(Node parent, const char* element, const std::string& name) {
  return add_element(
      parent, element,
      {{"name", name}, {"tests", "0"}, {"failures", "0"}, {"errors", "0"}, {"skipped", "0"}});
}

void count(Node suite, const char* counter) {
  for (const Node node : {suite, suite.parent()})
    node.attribute(counter) = node.attribute(counter).as_llong() + 1;
}

// GitLab shows no properties, so a failure repeats them.
std::string fingerprint_line(const Platform& platform) {
  Words parts;
  for (const auto& [name, value] : fingerprint_facts(platform))
    parts.push_back(fmt::format("{} {}", name, value));
  return parts.empty() ? "" : "fingerprint  " + join(parts, "; ") + "\n";
}

void add_result(Node suite, const Result& result, const Results& results) {
  // Jenkins takes what precedes the last dot as a package, and the rest as a class.
  const std::string group =
      join(split(Path(result.baseline_file).replace_extension().string(), '.'), "_");
  Node test = add_element(suite, "testcase",
                          {{"name", result.id},
                           {"classname", result.platform + "." + group},
                           {"file", result.file},
                           {"line", std::to_string(result.line)}});
  count(suite, "tests");
  const std::string message = headline(result, results);
  if (fails_run(result, results)) {
    const bool lost = result.verdict == Verdict::crash || result.verdict == Verdict::timeout;
    const std::string text = fingerprint_line(results.platforms.at(result.platform)) +
                             join(account(result, results), "\n") + "\n";
    add_element(test, lost ? "error" : "failure",
                {{"type", name_of(result.verdict)}, {"message", message}})
        .text() = text.c_str();
    count(suite, lost ? "errors" : "failures");
  } else if (result.verdict == Verdict::skip || result.verdict == Verdict::xfail) {
    add_element(test, "skipped", {{"message", message}});
    count(suite, "skipped");
  } else {
    test.append_child("system-out").text() = join(details_of(result), "\n").c_str();
  }
}

// A test for the run itself: the results before an interruption must not pass for a green run,
// and Jenkins refuses a file without tests, as a hunt that found nothing would leave.
void add_completion(Node root, bool interrupted) {
  const Node suite = add_counted(root, "testsuite", "ulpgate");
  const Node test =
      add_element(suite, "testcase", {{"name", "complete"}, {"classname", "ulpgate.run"}});
  count(suite, "tests");
  if (!interrupted) return;
  add_element(test, "error", {{"type", "interrupted"}, {"message", "the run was interrupted"}});
  count(suite, "errors");
}

}  // namespace

std::string render_junit(const Results& results) {
  pugi::xml_document document;
  const Node root = add_counted(document, "testsuites", "ulpgate");
  std::map<std::string, Node> suites;
  for (const auto& [key, platform] : results.platforms) {
    suites[key] = add_counted(root, "testsuite", key);
    const Node properties = suites[key].append_child("properties");
    for (const auto& [name, value] : fingerprint_facts(platform))
      add_element(properties, "property", {{"name", name}, {"value", value}});
  }
  for (const Result& result : results.results)
    add_result(suites.at(result.platform), result, results);
  if (results.interrupted || results.results.empty()) add_completion(root, results.interrupted);
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace ulpgate
