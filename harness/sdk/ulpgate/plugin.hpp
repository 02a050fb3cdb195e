// A header-only C++20 layer over plugin.h:
//
//   ULPGATE_PLUGIN("mine", backend) {
//     backend.kernel("add", {Type::f32}, [](const Call& call) { ... });
//   }
#pragma once

#include <functional>
#include <map>
#include <ulpgate/call.hpp>
#include <utility>

namespace ulpgate::sdk {

// Runs a problem. It must take its pointers from the call, for they change between calls.
using Kernel = std::function<void(const Call&)>;
// Chooses the kernel for a problem, or throws Unsupported. The tensors have no data yet.
using Planner = std::function<Kernel(const Call&)>;

struct Backend {
  // Applies the settings and reports the version; throws Unsupported if it cannot run here.
  std::function<void(const Host&, const ulpgate_settings&)> open;
  std::map<std::string, Planner> planners;
  // The names that a case's "options" may set, and the ops that the harness does not know.
  std::vector<std::string> options;
  std::vector<std::string> own_ops;
  const ulpgate_device* device = nullptr;

  // The short way: dense tensors, out of place, no epilogue.
  void kernel(const std::string& op, const std::vector<Type>& types, const Kernel& run) {
    planners[op] = [types, run](const Call& call) {
      call.require_type(types);
      call.require_dense();
      call.require_no_epilogue();
      call.require_out_of_place();
      return run;
    };
  }
};

// Exceptions stop at the C boundary.
template <class Action>
ulpgate_status guarded(const ulpgate_host* host, Action&& action) {
  try {
    action();
    return ULPGATE_OK;
  } catch (const Unsupported& reason) {
    host->report(host, "message", reason.what());
    return ULPGATE_UNSUPPORTED;
  } catch (const std::bad_alloc&) {
    host->report(host, "message", "out of memory");
    return ULPGATE_OUT_OF_MEMORY;
  } catch (const std::exception& error) {
    host->report(host, "message", error.what());
    return ULPGATE_ERROR;
  }
}

template <void (*Define)(Backend&)>
class Plugin {
 public:
  static const ulpgate_plugin* entry(const char* name) {
    static std::vector<const char*> own_ops;
    Define(backend);
    own_ops.reserve(backend.own_ops.size() + 1);
    for (const std::string& op : backend.own_ops) own_ops.push_back(op.c_str());
    own_ops.push_back(nullptr);
    static const ulpgate_plugin plugin = {
        sizeof plugin, ULPGATE_ABI_VERSION, name,          open, prepare, execute,
        release,       backend.device,      own_ops.data()};
    return &plugin;
  }

 private:
  static ulpgate_status open(const ulpgate_host* host, const ulpgate_settings* settings) {
    return guarded(host, [&] {
      for (const std::string& option : backend.options) Host(*host).report("option", option);
      if (backend.open) backend.open(Host(*host), *settings);
    });
  }

  static ulpgate_status prepare(const ulpgate_host* host, const ulpgate_problem* problem,
                                void** plan) {
    return guarded(host, [&] {
      const auto planner = backend.planners.find(problem->op);
      if (planner == backend.planners.end()) throw Unsupported(std::string("no ") + problem->op);
      *plan = new Kernel(planner->second(Call(*host, *problem)));
    });
  }

  static ulpgate_status execute(const ulpgate_host* host, const ulpgate_problem* problem,
                                void* plan) {
    return guarded(host, [&] { (*static_cast<Kernel*>(plan))(Call(*host, *problem)); });
  }

  static void release(void* plan) { delete static_cast<Kernel*>(plan); }

  static inline Backend backend;
};

}  // namespace ulpgate::sdk

// NOLINTBEGIN(bugprone-macro-parentheses): `backend` is a parameter's name.
#define ULPGATE_PLUGIN(name, backend)                                   \
  static void ulpgate_define_backend(::ulpgate::sdk::Backend&);         \
  extern "C" const ulpgate_plugin* ulpgate_plugin_entry() {             \
    return ::ulpgate::sdk::Plugin<ulpgate_define_backend>::entry(name); \
  }                                                                     \
  static void ulpgate_define_backend(::ulpgate::sdk::Backend& backend)
// NOLINTEND(bugprone-macro-parentheses)
