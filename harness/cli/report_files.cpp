#include "cli/report_files.h"

namespace ulpgate {

Flags report_flags() { return {{"--json", "FILE", "Write the results there", &Arguments::json}}; }

void require_report_files(const Arguments& arguments) {
  if (!arguments.json.empty()) require_writable(arguments.json);
}

void write_report_files(const Arguments& arguments, const Results& results) {
  if (!arguments.json.empty()) write_file(arguments.json, render_results(results));
}

}  // namespace ulpgate
