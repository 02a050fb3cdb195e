#include <fmt/format.h>

#include <set>

#include "cli/flags.h"
#include "report/console.h"
#include "report/signature.h"

namespace ulpgate {
namespace {

int list_ops(const Arguments& arguments) {
  if (!arguments.paths.empty()) reject("--ops takes no PATH; choose ops with --filter");
  Console console;
  Words names = op_names();
  std::erase_if(names, [&](auto& name) { return !passes_filters(arguments.filters, name, name); });
  if (names.empty()) throw InputError(unknown_word("op", arguments.filters.front(), op_names()));
  for (const std::string& name : names) console.line(signature(*find_op(name)));
  return exit_status::ok;
}

int list(const Arguments& arguments) {
  if (arguments.ops) return list_ops(arguments);
  const Selection selected = selection(arguments);
  const Plan plan(selected);
  require_opened(plan.targets(), selected.targets);
  Console console;
  std::set<std::string> listed;
  for (const Job& job : plan.jobs()) {
    const std::string id = job.instance.id();
    if (arguments.verbose) {
      console.line(fmt::format("{}  {}  {}", id, job.target->key,
                               printable(canonical_key(problem_of(job.instance)))));
    } else if (listed.insert(id).second) {
      console.line(id);
    }
  }
  return exit_status::ok;
}

Command list_command() {
  return {
      "list", "Print the id of each instance that would run",
      "  ulpgate list cases/bert.json\n"
      "  ulpgate list --filter '*:bf16:*' --verbose\n"
      "  ulpgate list --ops --filter 'conv*'",
      shared_flags({"PATH", "--backend", "--filter", "--threads", "--isa", "--device", "--shard",
                    "--baselines", "--platform"}) +
          Flags{
              {"--verbose", "", "One line for each platform, with the shapes", &Arguments::verbose},
              {"--ops", "", "Print each op's inputs and attributes instead", &Arguments::ops}},
      list};
}

const RegisterCommand registered_list(list_command);

}  // namespace

}  // namespace ulpgate
