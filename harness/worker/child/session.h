#pragma once

#include <ulpgate/plugin.h>

#include <list>
#include <mutex>
#include <optional>

#include "worker/child/abi_problem.h"
#include "worker/child/float_state.h"
#include "worker/guarded.h"

namespace ulpgate {

// A shared library's path, or a plugin that the process has made itself, as Python does.
using PluginSource = std::variant<std::string, const ulpgate_plugin*>;

// One loaded plugin, and the host's side of the ABI.
class Session {
 public:
  explicit Session(int shared_memory);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  Reply open(const PluginSource& source, const ulpgate_settings& settings);
  Reply answer(const Request& request);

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
    int64_t scratch;  // its number from 1, or 0 for a tensor
    std::byte* on_device = nullptr;
    Bytes copied = {};  // the part of the buffer that is there
  };

  Reply prepare(WireProblem problem);
  Reply execute(Padding padding);
  Reply release();
  // The address that the kernel sees. Throws the status if a device call fails.
  void* lend(const std::string& name, const Buffer& buffer, int64_t scratch);
  void* allocate_scratch(size_t bytes);
  Reply load_and_open(const PluginSource& source, const ulpgate_settings& settings);
  Reply open_loaded(const ulpgate_plugin* theirs, const ulpgate_settings& settings);
  void download(const Lent& lent);
  void run_kernel();
  // Calls the plugin in the floating-point state that it chose when it opened, notes what it leaves
  // changed, and returns in this thread's own state.
  template <class Call>
  ulpgate_status in_plugin(Call call);
  Reply finish(ulpgate_status status, const std::string& message = "");

  Host host_{};
  void* library_ = nullptr;
  // Copies, in which the fields that the plugin's release lacked are null.
  ulpgate_plugin plugin_{};
  std::optional<ulpgate_device> device_calls_;
  // A sanitizer knows only allocations, so canaries inside them would hide overruns from it.
  bool exact_allocations_ = false;
  FloatState opened_state_;
  std::optional<OpenMpFloatStates> pool_states_;
  DLDevice device_ = {kDLCPU, 0};
  GuardedSlots shared_;
  GuardedSlots scratch_;
  std::optional<AbiProblem> problem_;
  std::optional<void*> plan_;
  std::list<Lent> lent_;
  Padding padding_ = Padding::nans;
  bool has_run_ = false;  // on this problem
  int64_t scratch_slots_ = 0;
  int64_t scratch_bytes_ = 0;
  Reply reply_;
  // A kernel's threads may report and allocate at once, and a device reports while it allocates.
  std::recursive_mutex host_mutex_;
};

}  // namespace ulpgate
