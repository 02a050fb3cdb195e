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

// What an op's planner takes beyond plain problems. It must then look at each tensor's own type.
struct Takes {
  std::vector<Type> types = {};
  bool scales = false;
  bool zero_points = false;
  bool nested_scales = false;  // a scale with a scale of its own, as in NVFP4

  static Takes everything() { return {all_types(), true, true, true}; }

  // Throws Unsupported.
  void require(const Call& call) const {
    for (const TensorView& tensor : call.tensors()) {
      const auto refuse = [&](const std::string& what) {
        throw Unsupported("no " + call.op() + " kernel for " + tensor.name() + " " + what);
      };
      if (std::ranges::count(types, tensor.type()) == 0) refuse("in " + name_of(tensor.type()));
      if (!zero_points && !tensor.zero_point().empty()) refuse("with a zero point");
      if (tensor.scale().empty()) continue;
      if (!scales) refuse("with a scale");
      if (!nested_scales && call.input(tensor.scale()).is_quantized()) refuse("with two scales");
    }
  }
};

// The type of each tensor. "b.scale" and "b.zero_point" stand for the inputs that b names.
using TensorTypes = std::map<std::string, Type>;

inline void add_to_signature(TensorTypes& signature, const Call& call, const std::string& role,
                             const TensorView& tensor) {
  signature[role] = tensor.type();
  if (!tensor.scale().empty())
    add_to_signature(signature, call, role + ".scale", call.input(tensor.scale()));
  if (!tensor.zero_point().empty())
    add_to_signature(signature, call, role + ".zero_point", call.input(tensor.zero_point()));
}

inline TensorTypes signature_of(const Call& call) {
  TensorTypes signature;
  for (const TensorView& tensor : call.tensors()) {
    if (!call.is_parameter(tensor)) add_to_signature(signature, call, tensor.name(), tensor);
  }
  return signature;
}

struct Backend {
  // Applies the settings and reports the version; throws Unsupported if it cannot run here.
  std::function<void(const Host&, const ulpgate_settings&)> open;
  std::map<std::string, Planner> planners;
  // The names that a case's "options" may set, and the ops that the harness does not know.
  std::vector<std::string> options;
  std::vector<std::string> own_ops;
  const ulpgate_device* device = nullptr;
  // By op. Without an entry, a planner sees only plain problems.
  std::map<std::string, Takes> takes;

  // The short way: one type throughout, dense tensors, out of place, no epilogue.
  void kernel(const std::string& op, const std::vector<Type>& types, const Kernel& run) {
    if (!std::ranges::all_of(types, is_plain_float)) takes[op].types = types;
    planners[op] = [types, run](const Call& call) {
      call.require_type(types);
      require_simple_form(call);
      return run;
    };
  }

  // The same for exactly these tensors and types. Other problems go to the op's earlier kernels.
  void mixed_kernel(const std::string& op, const TensorTypes& signature, const Kernel& run) {
    const Takes earlier_takes = takes[op];
    for (const auto& [role, type] : signature) {
      takes[op].types.push_back(type);
      takes[op].scales |= role.ends_with(".scale");
      takes[op].zero_points |= role.ends_with(".zero_point");
      takes[op].nested_scales |= role.ends_with(".scale.scale");
    }
    planners[op] = [signature, run, earlier_takes, earlier = planners[op]](const Call& call) {
      if (signature_of(call) == signature) {
        require_simple_form(call);
        return run;
      }
      if (!earlier) throw Unsupported("no " + call.op() + " kernel for these tensors and types");
      if (!call.is_plain()) earlier_takes.require(call);
      return earlier(call);
    };
  }

 private:
  static void require_simple_form(const Call& call) {
    call.require_dense();
    call.require_no_epilogue();
    call.require_out_of_place();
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
      for (const auto& [op, takes] : backend.takes) {
        for (const Type type : takes.types) Host(*host).report("tensor_type", name_of(type));
        if (takes.scales) Host(*host).report("tensor_feature", "scale");
        if (takes.zero_points) Host(*host).report("tensor_feature", "zero_point");
        if (takes.nested_scales) Host(*host).report("tensor_feature", "nested_scale");
      }
      if (backend.open) backend.open(Host(*host), *settings);
    });
  }

  static ulpgate_status prepare(const ulpgate_host* host, const ulpgate_problem* problem,
                                void** plan) {
    return guarded(host, [&] {
      const auto planner = backend.planners.find(problem->op);
      if (planner == backend.planners.end()) throw Unsupported(std::string("no ") + problem->op);
      const Call call(*host, *problem);
      if (!call.is_plain()) backend.takes[problem->op].require(call);
      *plan = new Kernel(planner->second(call));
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
