// The C interface that python/ulpgate/_native.py loads.
#include <cfenv>

#include "architecture/architectures.h"
#include "cases/read_case.h"
#include "ops/op.h"
#include "python/requests.h"
#include "worker/child/serve.h"

namespace ulpgate::python {
namespace {

// The caller may flush subnormals, as after torch.set_flush_denormal, and the reference must not.
class DefaultFloatState {
 public:
  DefaultFloatState() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatState(const DefaultFloatState&) = delete;
  DefaultFloatState& operator=(const DefaultFloatState&) = delete;
  ~DefaultFloatState() { std::fesetenv(&callers_); }

 private:
  std::fenv_t callers_{};
};

Answer signatures() {
  Answer all;
  for (const std::string& name : op_names()) {
    const Op& op = *find_op(name);
    Answer& signature = all[name];
    for (const InputSpec& input : op.inputs) signature["inputs"].push_back(input.name);
    signature["attributes"] = Answer::array();
    signature["flags"] = Answer::array();
    for (const AttributeSpec& spec : op.attributes) {
      signature["attributes"].push_back(spec.name);
      if (spec.kind == AttributeSpec::Kind::flag) signature["flags"].push_back(spec.name);
    }
    signature["optional_outputs"] = op.optional_outputs;
  }
  return all;
}

// Returns the variables that hold PyTorch, its oneDNN and its MKL to the ISA.
Answer limit_isa(const std::string& name) {
  Answer variables = Answer::object();
  const Isa* isa = enter_isa(name);
  if (isa == nullptr) return variables;
  variables["ONEDNN_MAX_CPU_ISA"] = isa->onednn.names.front();
  if (!isa->torch.empty()) variables["ATEN_CPU_CAPABILITY"] = isa->torch;
  if (!isa->mkl.empty()) variables["MKL_ENABLE_INSTRUCTIONS"] = isa->mkl;
  return variables;
}

Answer answer(const std::string& command, const JsonNode& request, std::byte* const* data) {
  if (command == "check") return check(request, data);
  if (command == "finish") return finish(request);
  if (command == "signatures") return signatures();
  if (command == "limit_isa") return limit_isa(request.at("isa").text());
  if (command == "validate") read_case(request, "");
  if (command == "validate_gates") policy_in(request);
  return Answer::object();
}

}  // namespace
}  // namespace ulpgate::python

#pragma GCC visibility push(default)
extern "C" {

// The answer lasts until this thread asks again.
const char* ulpgate_ask(const char* command, const char* request, std::byte* const* data) {
  using namespace ulpgate;
  thread_local std::string text;
  const python::DefaultFloatState float_state;
  const auto failure = [](const char* kind, const std::exception& error) {
    return json_line({{"error", kind}, {"message", error.what()}});
  };
  try {
    text = json_line(python::answer(command, JsonNode::parse(request, "request"), data));
  } catch (const InputError& error) {
    text = failure("input", error);
  } catch (const std::bad_alloc& error) {
    text = failure("memory", error);
  } catch (const std::exception& error) {
    text = failure("other", error);
  }
  return text.c_str();
}

void ulpgate_end_with_the_harness() { ulpgate::end_with_the_harness(); }

void ulpgate_serve(const ulpgate_plugin* plugin, int threads, const char* isa, int device) {
  ulpgate::serve(plugin, threads, isa, device);
}
}
#pragma GCC visibility pop
