#include "schedule/memory_gate.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

#include "support/files.h"

namespace ulpgate {
namespace {

int64_t available_on_machine() {
  std::ifstream info("/proc/meminfo");
  for (std::string word; info >> word;) {
    if (int64_t kilobytes = 0; word == "MemAvailable:" && info >> kilobytes) return kilobytes << 10;
  }
  return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE);
}

// Containers and Slurm jobs are limited by their own group or by one above it.
int64_t control_group_limit() {
  int64_t lowest = INT64_MAX;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool unified = line.starts_with("0::");
    if (!unified && line.find(":memory:") == std::string::npos) continue;
    for (Path group = line.substr(line.find(":/") + 2);; group = group.parent_path()) {
      std::ifstream file(unified ? "/sys/fs/cgroup" / group / "memory.max"
                                 : "/sys/fs/cgroup/memory" / group / "memory.limit_in_bytes");
      if (int64_t limit = 0; file >> limit) lowest = std::min(lowest, limit);
      if (!group.has_relative_path()) break;
    }
  }
  return lowest;
}

}  // namespace

int64_t usable_memory() { return std::min(available_on_machine(), control_group_limit()) / 10 * 9; }

MemoryGate::Ticket::Ticket(MemoryGate& gate, int64_t bytes)
    : gate_(gate), bytes_(std::min(bytes, gate.total_)) {
  std::unique_lock lock(gate_.mutex_);
  gate_.freed_.wait(lock, [&] { return gate_.free_ >= bytes_; });
  gate_.free_ -= bytes_;
}

MemoryGate::Ticket::~Ticket() {
  const std::scoped_lock lock(gate_.mutex_);
  gate_.free_ += bytes_;
  gate_.freed_.notify_all();
}

}  // namespace ulpgate
