#include "schedule/check_files.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cases/read_case.h"
#include "cli/flags.h"
#include "cli/run.h"
#include "ops/op.h"
#include "report/findings.h"
#include "report/terminal.h"
#include "support/error.h"
#include "tensor/npy.h"

namespace ulpgate {
namespace {

using nlohmann::ordered_json;

// 2, true, tanh, 1,1 or [1,1].
ordered_json attribute_value(const std::string& text) {
  for (const std::string& reading : {text, "[" + text + "]"}) {
    if (ordered_json::accept(reading)) return ordered_json::parse(reading);
  }
  return text;
}

// The case that NAME=VALUE words stand for. Its type is that of its first output, unless given.
Case case_from_words(const Arguments& arguments) {
  const Op* op = find_op(arguments.op);
  if (op == nullptr) throw InputError(unknown_word("op", arguments.op, op_names()));
  ordered_json json = {{"name", op->name}, {"op", op->name}, {"inputs", ordered_json::object()}};
  if (!arguments.dtype.empty()) json["dtypes"] = arguments.dtype;
  for (const std::string& word : arguments.paths) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos)
      reject("expected NAME=FILE or ATTRIBUTE=VALUE, found {}", in_quotes(word));
    const std::string name = word.substr(0, equals);
    const std::string value = word.substr(equals + 1);
    const bool is_input = std::ranges::count(op->inputs, name, &InputSpec::name) > 0;
    const bool is_output =
        !is_input && (name == "y" || (name.starts_with('d') && name != "dilations"));
    const bool is_file = is_input || is_output || value.ends_with(".npy");
    ordered_json& place = json[is_output ? "outputs" : is_file ? "inputs" : "attrs"][name];
    if (!place.is_null()) reject("{} is given twice", in_quotes(name));
    place = is_file ? ordered_json{{"file", value}} : attribute_value(value);
    if (is_output && !json.contains("dtypes")) json["dtypes"] = name_of(read_npy(value).dtype());
  }
  if (!json.contains("outputs")) reject("name an output to check, such as y=y.npy");
  std::string text = json_line(json);
  for (const auto& [key, value] : {std::pair("tolerance", arguments.tolerance),
                                   std::pair("arithmetic", arguments.arithmetic)}) {
    if (!value.empty()) text.insert(1, fmt::format("\"{}\":{},", key, value));
  }
  Case result = read_case(JsonNode::parse(text, "arguments"), "arguments");
  result.baseline_file = "arguments";
  return result;
}

int check(const Arguments& arguments) {
  const bool from_words = !arguments.op.empty();
  if (!from_words && arguments.paths.empty()) reject("name a case file, or give --op");
  if (!from_words && !(arguments.dtype + arguments.tolerance + arguments.arithmetic).empty()) {
    reject("--dtype, --tolerance and --arithmetic go with --op; a case file sets its own");
  }
  Console console;
  TerminalReport report(console, {arguments.verbose || from_words});
  const std::vector<Case> cases = from_words ? std::vector{case_from_words(arguments)}
                                             : load_suite(case_paths(arguments)).cases;
  ReportFiles files(arguments);
  Results results = check_files(cases, arguments.filters, {put_into_words});
  static_cast<Policy&>(results) = policy_of(arguments);
  results.compared = false;
  for (Result& result : results.results) {
    if (!fails_run(result, results)) continue;
    Words words = arguments.command_line;
    if (!from_words)
      words = {arguments.program, "check", path_argument(result.file), "--filter", result.id};
    result.repro = shell_line(words);
  }
  report.show_all(results);
  files.write(results);
  return files.status(exit_status_of(results));
}

Command check_command() {
  return {
      "check", "Judge tensors that another program wrote to .npy files",
      "  ulpgate check --op matmul a=a.npy b=b.npy y=y.npy\n"
      "  ulpgate check --op conv x=x.npy w=w.npy y=y.npy strides=2,2 --dtype bf16\n"
      "  ulpgate check dumps/cases.json",
      Flags{
          {"FILE", "",
           "Case files whose outputs name files; with --op, NAME=FILE and ATTRIBUTE=VALUE",
           &Arguments::paths},
          {"--op", "NAME", "Check one call of this op, with no case file", &Arguments::op},
          {"--dtype", "TYPE", "The kernel's type (default: the output file's)", &Arguments::dtype},
          {"--tolerance", "JSON", "As in a case: {\"rtol\": 1e-5}", &Arguments::tolerance},
          {"--arithmetic", "JSON", "As in a case: {\"inputs\": \"tf32\"}", &Arguments::arithmetic},
          {"--strict", "", "Also fail on inconclusive and xpass", &Arguments::strict}} +
          shared_flags({"--fail-on", "--filter", "--verbose"}) + report_flags(),
      check};
}

const RegisterCommand registered(check_command);

}  // namespace

}  // namespace ulpgate
