// Plain kernels with faults to plant, for tests and demonstrations. A case chooses with
//   "options": {"faulty": {"fault": "overrun", "method": "pairwise"}}
// and ULPGATE_FAULT plants one in cases that name none, as a changed library would.
#include <cstdlib>
#include <ulpgate/plugin.hpp>

#include "common/visible_keys.h"
#include "faulty/fault_injection.h"

namespace ulpgate::kernels::faulty {

std::map<std::string, Math>& kernels() {
  static std::map<std::string, Math> all;
  return all;
}

namespace {

Circumstances circumstances;
int64_t largest_output = 0;

template <class Set>
void choose(const std::string& kind, const std::string& name) {
  if (!name.empty() && !Set::all().contains(name)) {
    std::string valid;
    for (const auto& entry : Set::all()) valid += " " + entry.first;
    throw std::invalid_argument("unknown " + kind + " \"" + name + "\"; there are:" + valid);
  }
  Set::chosen = name.empty() ? nullptr : Set::all().at(name);
}

void open(const sdk::Host& host, const ulpgate_settings& settings) {
  circumstances.threads = settings.threads;
  host.report("version", "1");
  report_attention_forms(host);
  if (settings.isa != nullptr) host.report("isa", circumstances.isa = settings.isa);
}

sdk::Kernel plan(const sdk::Call& call) {
  call.require_no_epilogue();
  const char* planted = std::getenv("ULPGATE_FAULT");
  const std::string method = call.options().text_or("method", "");
  choose<Fault>("fault", call.options().text_or("fault", planted != nullptr ? planted : ""));
  choose<Method>("method", method);
  call.report("implementation", method.empty() ? "loops" : method);
  circumstances.calls_of_problem = 0;
  circumstances.largest_earlier_output = largest_output;
  largest_output = std::max(largest_output, call.outputs().front().count());
  return [](const sdk::Call& now) {
    ++circumstances.calls_in_worker;
    ++circumstances.calls_of_problem;
    run_with_faults(now, kernels().at(now.op()), circumstances);
  };
}

}  // namespace
}  // namespace ulpgate::kernels::faulty

ULPGATE_PLUGIN("faulty", backend) {
  namespace faulty = ulpgate::kernels::faulty;
  backend.open = faulty::open;
  backend.options = {"fault", "method"};
  for (const auto& entry : faulty::kernels()) {
    backend.planners[entry.first] = faulty::plan;
    backend.takes[entry.first] = ulpgate::sdk::Takes::everything();
  }
}
