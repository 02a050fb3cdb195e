// ulpgate-kernel-alone CASES BACKEND: the floor under any check. It prints the CPU and wall seconds
// that the back end takes in this process to prepare each case and call it once, on warm memory.
#include <fmt/format.h>

#include <chrono>
#include <ctime>

#include "schedule/plan.h"
#include "support/error.h"
#include "worker/kernel_buffers.h"

namespace ulpgate {
namespace {

struct Stopwatch {
  double cpu = 0;
  std::chrono::duration<double> wall = {};

  void time(const std::function<Reply()>& request) {
    const auto wall_start = std::chrono::steady_clock::now();
    const std::clock_t cpu_start = std::clock();
    const Reply reply = request();
    cpu += static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC;
    wall += std::chrono::steady_clock::now() - wall_start;
    if (reply.status != 0) reject("the kernel did not run: {}", reply.fact("message"));
  }
};

void measure(const Path& cases, const std::string& backend) {
  Selection selection;
  selection.paths = {cases};
  selection.targets.backends = {backend};
  const Plan plan(selection);
  Launch launch = plan.targets().usable.front().launch;
  launch.in_process = true;
  Worker worker(launch);
  Stopwatch watch;
  for (const Job& job : plan.jobs()) {
    const Problem problem = problem_of(job.instance);
    const KernelBuffers buffers(problem, worker);
    watch.time([&] { return worker.ask(buffers.wire({}, INT64_MAX)); });
    fill_inputs(job.instance, problem, buffers.inputs());
    worker.ask(Execute{Padding::nans});
    watch.time([&] { return worker.ask(Execute{Padding::nans}); });
  }
  fmt::print("{} {}\n", watch.cpu, watch.wall.count());
}

}  // namespace
}  // namespace ulpgate

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  ulpgate::measure(argv[1], argv[2]);
}
