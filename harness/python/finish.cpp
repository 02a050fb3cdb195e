#include "baseline/update.h"
#include "python/requests.h"
#include "report/baselines.h"
#include "report/formats.h"
#include "report/margins.h"
#include "results/merge.h"

namespace ulpgate::python {
namespace {

// Sorted, so that the order in which xdist ran the tests does not matter.
Results merged(const JsonNode& request) {
  Results all;
  std::vector<Result> results;
  for (const JsonNode& text : request.at("results").items()) {
    const Results one = results_in(JsonNode::parse(text.text(), "a test's result"));
    add_gates(all, one);
    Result& result = results.emplace_back(one.results.at(0));
    result.platform = add_platform(all, result.platform, one.platforms.at(result.platform));
  }
  all.results = sorted(std::move(results));
  all.interrupted = request.at("interrupted").flag();
  return all;
}

// Returns false if any line was refused.
bool record(const Results& results, const JsonNode& request, Console& console) {
  UpdateOptions options = {.folder = request.at("baselines").text(),
                           .project = request.at("root").text(),
                           .accept_regressions = !request.at("reason").is_null(),
                           .reason = optional_text(request, "reason"),
                           .on_wait = [] {}};
  for (const Result& result : results.results)
    options.test_files[result.baseline_file] = options.project / result.file;
  const std::vector<LineChange> changes = record_results(results, {}, options);
  show_changes(changes, options, false, console);
  return !any_refused(changes);
}

}  // namespace

Answer finish(const JsonNode& request) {
  const Results results = merged(request);
  std::string summary;
  Console console(summary);
  for (const std::string& line : margins(results)) console.line(line);
  bool succeeded = true;
  // One that fails costs neither the others nor the summary.
  const auto attempt = [&](const std::function<void()>& work) {
    try {
      work();
    } catch (const std::exception& error) {
      console.line(printable(error.what()));
      succeeded = false;
    }
  };
  for (const auto& format : {std::pair("html", &render_html), std::pair("json", &render_results)}) {
    const std::string file = optional_text(request, format.first);
    if (!file.empty()) attempt([&] { write_file(file, format.second(results)); });
  }
  if (request.at("update").flag() && (results.interrupted || results.results.empty())) {
    console.line("no baseline was changed");
  } else if (request.at("update").flag()) {
    attempt([&] { succeeded = record(results, request, console) && succeeded; });
  }
  return {{"summary", summary}, {"succeeded", succeeded}};
}

}  // namespace ulpgate::python
