#include "worker/child/machine.h"

#include <unistd.h>

#include "architecture/architectures.h"

namespace ulpgate {
namespace {

std::string cache_size(int which) { return std::to_string(sysconf(which) / 1024) + "K"; }

}  // namespace

void report_machine(Reply& reply) {
  reply.facts.emplace_back("arch", own_architecture().name);
  reply.facts.emplace_back("cpu", own_architecture().cpu_name());
  // Arm's are only in /sys, which under an emulator describes the host.
  if (own_architecture().name == "x86_64") {
    reply.facts.emplace_back("caches", "L1 " + cache_size(_SC_LEVEL1_DCACHE_SIZE) + ", L2 " +
                                           cache_size(_SC_LEVEL2_CACHE_SIZE) + ", L3 " +
                                           cache_size(_SC_LEVEL3_CACHE_SIZE));
  }
  reply.facts.emplace_back("isa", best_isa());
}

}  // namespace ulpgate
