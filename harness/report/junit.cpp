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
  return add_element(parent, element,
                     {{"name", name},
                      {"tests", "0"},
                      {"failures", "0"},
                      {"errors", "0"},
                      {"skipped", "0"},
                      {"time", "0"}});
}

void count(Node suite, const char* counter) {
  for (const Node node : {suite, suite.parent()})
    node.attribute(counter) = node.attribute(counter).as_llong() + 1;
}

void set_time(Node node, double seconds) {
  node.attribute("time") = fmt::format("{:.4f}", seconds).c_str();
}

Node add_test(Node suite, const std::string& name, const std::string& group, double seconds = 0) {
  const Node test =
      add_element(suite, "testcase", {{"name", name}, {"classname", group}, {"time", "0"}});
  count(suite, "tests");
  for (const Node node : {test, suite, suite.parent()})
    set_time(node, node.attribute("time").as_double() + seconds);
  return test;
}

// Jenkins takes what precedes the last dot as a package, and the rest as a class.
std::string class_name(const std::string& platform, const std::string& baseline_file) {
  return platform + "." + join(split(Path(baseline_file).replace_extension().string(), '.'), "_");
}

// GitLab shows no properties, so a failure repeats them.
std::string fingerprint_line(const Platform& platform) {
  Words parts;
  for (const auto& [name, value] : fingerprint_facts(platform))
    parts.push_back(fmt::format("{} {}", name, value));
  return parts.empty() ? "" : "fingerprint  " + join(parts, "; ") + "\n";
}

void add_result(Node suite, const Result& result, const Results& results) {
  Node test =
      add_test(suite, result.id, class_name(result.platform, result.baseline_file), result.seconds);
  test.append_attribute("file") = clean_text(result.file).c_str();
  test.append_attribute("line") = std::to_string(result.line).c_str();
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

void add_missing(Node suite, const MissingLine& line, bool fails) {
  const Node test = add_test(suite, line.id, class_name(line.platform, line.baseline_file));
  const std::string message =
      "missing: no case produces this stored line; `baseline prune` removes it";
  if (fails) {
    add_element(test, "failure", {{"type", "missing"}, {"message", message}});
  } else {
    add_element(test, "skipped", {{"message", message}});
  }
  count(suite, fails ? "failures" : "skipped");
}

// A test for the run itself: the results before an interruption must not pass for a green run,
// and Jenkins refuses a file without tests, as a hunt that found nothing would leave.
void add_completion(Node root, bool interrupted) {
  const Node suite = add_counted(root, "testsuite", "ulpgate");
  const Node test = add_test(suite, "complete", "ulpgate.run");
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
  for (const MissingLine& line : results.missing)
    add_missing(suites.at(line.platform), line, fails_on_missing(results));
  if (results.interrupted || results.results.empty()) add_completion(root, results.interrupted);
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace ulpgate
