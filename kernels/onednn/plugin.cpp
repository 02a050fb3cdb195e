// The oneDNN back end. It hands problems over as they are, and works round none of its bugs.
//
// It declares no arithmetic of its own: oneDNN documents that its default, strict mode
// accumulates bf16 and f16 in f32, and applies post-ops in f32, which is what the budget assumes.
#include <dlfcn.h>

#include "architecture/architectures.h"
#include "onednn/program.h"

namespace ulpgate::kernels::onednn {
namespace {

dnnl_cpu_isa_t value_of(const Isa& isa) {
  return static_cast<dnnl_cpu_isa_t>(
      ULPGATE_ONEDNN_SINCE(3, 0) ? isa.onednn.value : isa.onednn.value_before_version_3);
}

void limit_isa(const Isa& isa) {
  const dnnl_status_t status = dnnl_set_max_cpu_isa(value_of(isa));
  if (status == dnnl_unimplemented) {
    // On Arm there is only the variable.
    setenv("ONEDNN_MAX_CPU_ISA", isa.onednn.names.front().c_str(), 1);
  } else if (status != dnnl_success) {
    throw Unsupported("this oneDNN cannot be limited to " + isa.name);
  }
}

// Of the OpenMP runtime that oneDNN loaded. A build without one runs on a single thread.
int thread_count() {
  const auto max_threads = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "omp_get_max_threads"));
  return max_threads != nullptr ? max_threads() : 1;
}

// oneDNN ignores a value that it does not know.
void check_isa_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || is_among({"", "all", "default"}, value)) return;
  const Isa* isa = find_isa(own_architecture(), value);
  if (isa == nullptr || !is_among(isa->onednn.names, value))
    throw Unsupported(std::string(name) + "=" + value + " would have no effect");
}

void open(const sdk::Host& host, const ulpgate_settings& settings) {
  for (const char* name : {"ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA"}) check_isa_variable(name);
  if (settings.isa != nullptr) limit_isa(*find_isa(own_architecture(), settings.isa));
  // The default of 1,024 primitives grows to hundreds of megabytes in each worker.
  if (std::getenv("ONEDNN_PRIMITIVE_CACHE_CAPACITY") == nullptr)
    dnnl_set_primitive_cache_capacity(64);
  const dnnl_version_t* version = dnnl_version();
  host.report("library", "oneDNN");
  host.report("version", std::to_string(version->major) + "." + std::to_string(version->minor) +
                             "." + std::to_string(version->patch));
  host.report("threads", std::to_string(thread_count()));
  for (const std::string form :
       {"causal_alignment", "left_window_size", "right_window_size", "short_mask"})
    host.report("attribute", "attention." + form);
  for (const Isa& isa : own_architecture().isas) {
    if (value_of(isa) == dnnl_get_effective_cpu_isa()) host.report("isa", isa.name);
  }
}

void check_in_place(const Call& call, const Translation& translation) {
  const std::vector<sdk::Step> steps = call.epilogue();
  for (const sdk::TensorView& output : call.outputs()) {
    if (output.alias().empty()) continue;
    const bool in_epilogue = std::ranges::count(steps, output.alias(), &sdk::Step::input) > 0;
    if (!in_epilogue && output.alias() != translation.overwritable) {
      throw Unsupported("no " + call.op() + " that overwrites " + output.alias());
    }
  }
}

sdk::Kernel plan(const Call& call) {
  const Translation& translation = translations().at(call.op());
  if (!translation.fuses) call.require_no_epilogue();
  check_in_place(call, translation);
  Program program;
  try {
    translation.translate(call, program);
  } catch (const dnnl::error& error) {
    if (error.status == dnnl_out_of_memory) throw std::bad_alloc();
    if (error.status != dnnl_unimplemented && error.status != dnnl_invalid_arguments) throw;
    if (!call.is_plain())
      throw Unsupported("no " + call.op() + " kernel for these types and scales on this ISA");
    throw Unsupported("no " + name_of(call.type()) + " kernel for this " +
                      (call.type() == sdk::Type::f32 ? call.op() : "problem on this ISA"));
  }
  call.report("implementation", program.implementation());
  return program;
}

}  // namespace
}  // namespace ulpgate::kernels::onednn

ULPGATE_PLUGIN("onednn", backend) {
  namespace onednn = ulpgate::kernels::onednn;
  backend.open = onednn::open;
  for (const auto& entry : onednn::translations()) {
    backend.planners[entry.first] = onednn::plan;
    backend.takes[entry.first] = entry.second.takes;
  }
}
