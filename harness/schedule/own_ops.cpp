#include "schedule/own_ops.h"

#include <ulpgate/plugin.h>

#include <algorithm>
#include <set>

#include "call/worker_kernel.h"
#include "discovery/install.h"
#include "ops/op.h"

namespace ulpgate {
namespace {

// A plugin need not list its ops, so it is also offered the problem.
bool accepts(const std::shared_ptr<Worker>& worker, const Instance& instance) {
  const Problem problem = problem_of(instance);
  const Options options = instance.source->options_for(worker->handshake().fact("name"));
  return std::ranges::none_of(
      kernel_in(worker, problem, options, 0)->prepare(),
      [](const Finding& finding) { return finding.is(CallFailure::Kind::unsupported); });
}

// Takes off the list the jobs whose op this plugin has, or may have, and adds the ops that it
// lists.
void strike_out(const Launch& launch, std::vector<Job>& unknown, Words& names) {
  std::set<std::string> found;
  try {
    const auto worker = std::make_shared<Worker>(launch);
    const Words listed = worker->handshake().all("own_op");
    const bool opened = worker->handshake().status == ULPGATE_OK;
    if (!opened && listed.empty()) return unknown.clear();
    names.insert(names.end(), listed.begin(), listed.end());
    found.insert(listed.begin(), listed.end());
    for (const Job& job : unknown) {
      const std::string& op = job.instance.source->op;
      if (opened && !found.contains(op) && accepts(worker, job.instance)) found.insert(op);
    }
  } catch (const WorkerLost&) {
    return unknown.clear();
  } catch (const std::bad_alloc&) {
    return unknown.clear();
  }
  std::erase_if(unknown, [&](const Job& job) { return found.contains(job.instance.source->op); });
}

void strike_out_listed(const Launch& launch, std::vector<Job>& unknown) {
  try {
    const Words listed = Worker(launch).handshake().all("own_op");
    std::erase_if(unknown,
                  [&](const Job& job) { return contains(listed, job.instance.source->op); });
  } catch (const WorkerLost&) {
    // It was not asked for, so its failure to load is no matter.
  }
}

// A plugin that is only asked for its ops need not have been built for another architecture.
Launch native_launch(const Path& plugin, const Target& like) {
  Launch launch = like.launch;
  launch.plugin = plugin;
  if (launch.is_foreign()) {
    launch.program = worker_program();
    launch.sysroot = launch.variant.cpu = launch.variant.isa = "";
  }
  return launch;
}

}  // namespace

void require_known_ops(const std::vector<Job>& jobs) {
  std::vector<Job> unknown = jobs;
  std::erase_if(unknown,
                [](const Job& job) { return job.instance.settings->skip_reason.has_value(); });
  std::map<Path, Launch> plugins;
  for (const Job& job : jobs) plugins.emplace(job.target->launch.plugin, job.target->launch);
  for (const Path& plugin :
       jobs.empty() ? std::vector<Path>() : jobs.front().target->project_plugins) {
    const Path path = std::filesystem::weakly_canonical(std::filesystem::absolute(plugin));
    plugins.emplace(path, native_launch(path, *jobs.front().target));
  }
  Words names = op_names();
  for (const auto& [path, launch] : plugins) {
    if (!unknown.empty()) strike_out(launch, unknown, names);
  }
  // The shipped formulas run where a back end has their ops, and are skipped elsewhere. Those in
  // Python have only built-in ops, and are slow to start.
  for (const Path& plugin : shipped_plugins()) {
    if (unknown.empty() || plugins.contains(plugin) || is_python(plugin)) continue;
    strike_out_listed(native_launch(plugin, *jobs.front().target), unknown);
  }
  if (unknown.empty()) return;
  const Case& source = *unknown.front().instance.source;
  reject("{}:{}: no back end of this run or of ulpgate.json has this op: {}",
         printable(source.file.string()), source.line, unknown_word("op", source.op, names));
}

}  // namespace ulpgate
