#pragma once

#include <ulpgate/plugin.h>

#include <list>
#include <optional>

#include "worker/child/abi_problem.h"
#include "worker/guarded.h"

namespace ulpgate {

// One loaded plugin, and the host's side of the ABI.
class Session {
 public:
  explicit Session(int shared_memory);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  Reply open(const std::string& path, const ulpgate_settings& settings);
  Reply prepare(WireProblem problem);
  Reply execute();

  // The buffer of the running call whose guard pages hold this address. Safe in a signal handler.
  const char* name_near(const void* address, bool& past_the_end) const;

 private:
  struct Host : ulpgate_host {
    Session* session;
  };

  // A buffer of the running call and, for a device, its copy there.
  struct Lent {
    std::string name;
    Buffer buffer;
    bool is_scratch;
    size_t number;
    std::byte* on_device = nullptr;
  };

  // The address that the kernel sees. Throws the status if a device call fails.
  void* lend(const std::string& name, const Buffer& buffer, bool is_scratch);
  void* allocate_scratch(size_t bytes);
  void run_kernel();
  Reply finish(ulpgate_status status, const std::string& message = "");

  Host host_{};
  const ulpgate_plugin* plugin_ = nullptr;
  DLDevice device_ = {kDLCPU, 0};
  GuardedSlots shared_;
  GuardedSlots scratch_;
  std::optional<AbiProblem> problem_;
  std::optional<void*> plan_;
  std::list<Lent> lent_;
  int64_t scratch_slots_ = 0;
  int64_t scratch_bytes_ = 0;
  Reply reply_;
};

}  // namespace ulpgate
