// The fused kernels of the scoreboard. A case chooses with
//   "options": {"fused": {"method": "online narrow:p", "fault": "stale_maximum"}}
#include <ulpgate/plugin.hpp>

#include "family.h"

namespace ulpgate::fused {
namespace {

void choose(Choices& chosen, const sdk::Call& call, const std::string& option, const Words& known) {
  const std::string refusal = call.op() + " has no " + option + " ";
  for (const std::string& word : switches_in(call.options().text_or(option, ""))) {
    if (std::ranges::count(known, word) == 0) throw std::invalid_argument(refusal + word);
    chosen.switches.insert(word);
  }
}

sdk::Kernel plan(const sdk::Call& call) {
  call.require_dense();
  call.require_no_epilogue();
  const Family& family = families().at(call.op());
  Words methods = common_forms;
  methods.emplace_back("eager");
  for (const std::string& form : family.forms)
    std::ranges::copy(switches_in(form), std::back_inserter(methods));
  Choices chosen = {{}, narrow_type(call.input(family.inputs.front().name).type())};
  choose(chosen, call, "method", methods);
  choose(chosen, call, "fault", faults_of(family));
  return [chosen, kernel = family.kernel](const sdk::Call& now) {
    choices = chosen;
    kernel(Work(now));
  };
}

}  // namespace
}  // namespace ulpgate::fused

ULPGATE_PLUGIN("fused", backend) {
  backend.options = {"fault", "method"};
  for (const auto& entry : ulpgate::fused::families()) {
    backend.own_ops.push_back(entry.first);
    backend.planners[entry.first] = ulpgate::fused::plan;
    backend.takes[entry.first].types = ulpgate::sdk::all_types();
  }
}
