#include <fmt/format.h>

#include <set>

#include "cli/flags.h"
#include "report/console.h"

namespace ulpgate {
namespace {

int list(const Arguments& arguments) {
  const Plan plan(selection(arguments));
  Console console;
  std::set<std::string> listed;
  for (const Job& job : plan.jobs()) {
    const std::string id = job.instance.id();
    if (arguments.verbose) {
      console.line(fmt::format("{}  {}  {}", id, job.target->key,
                               printable(describe(problem_of(job.instance)))));
    } else if (listed.insert(id).second) {
      console.line(id);
    }
  }
  return exit_status::ok;
}

Command list_command() {
  return {"list", "Print the id of each instance that would run",
          "  ulpgate list cases/bert.json\n"
          "  ulpgate list --filter '*:bf16:*' --verbose",
          shared_flags({"PATH", "--backend", "--filter", "--threads", "--isa", "--device",
                        "--shard", "--baselines", "--platform"}) +
              Flags{{"--verbose", "", "One line for each platform, with the shapes",
                     &Arguments::verbose}},
          list};
}

const RegisterCommand registered(list_command);

}  // namespace

}  // namespace ulpgate
