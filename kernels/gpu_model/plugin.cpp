// Products on the CPU, as a GPU's matrix unit computes them. See docs/tensor-cores.md.
#include <charconv>
#include <ulpgate/plugin.hpp>

#include "common/setting.h"
#include "common/visible_keys.h"
#include "gpu_model/ops.h"

namespace ulpgate::kernels::gpu_model {
namespace {

using sdk::Call;
using sdk::TensorView;
using sdk::Type;
using sdk::Unsupported;

enum class Declares { own, nothing };
const Setting declares = {"declares", "ULPGATE_GPU_MODEL_DECLARES", {"own", "nothing"}};

std::string gpu;

void open(const sdk::Host& host, const ulpgate_settings& /*settings*/) {
  const char* chosen = std::getenv("ULPGATE_GPU_MODEL");
  gpu = chosen != nullptr ? chosen : "h100";
  if (std::ranges::count(sdk::gpu_names(), gpu) == 0)
    throw std::invalid_argument("ULPGATE_GPU_MODEL names no GPU that has a model");
  host.report("version", ULPGATE_VERSION);
  host.report("emulated", "gpu-model");
  host.report("isa", "generic");
  host.report("gpu", gpu);
  host.report("gpu_model", gpu);
  report_attention_forms(host);
}

std::vector<TensorView> factors_of(const Call& call) {
  std::vector<TensorView> factors;
  for (const char* name : {"a", "b", "x", "w", "q", "k", "v", "dy"}) {
    if (call.has_input(name)) factors.push_back(call.input(name));
  }
  return factors;
}

const sdk::MatrixUnit& unit_for(const Call& call) {
  const sdk::MatrixUnit* unit = nullptr;
  for (const TensorView& factor : factors_of(call)) {
    const sdk::MatrixUnit* own = sdk::find_matrix_unit(gpu, factor.type());
    if (info_of(factor.type()).is_integer() || factor.type() == Type::f64)
      throw Unsupported("no model for " + name_of(factor.type()));
    if (own == nullptr)
      throw Unsupported(gpu + " has no matrix unit for " + name_of(factor.type()));
    if (unit != nullptr && own != unit)
      throw Unsupported("no matrix unit takes these types together");
    unit = own;
  }
  if (call.has_input("q") && unit->inputs == sdk::MatrixUnit::Inputs::fp8)
    throw Unsupported("no attention in fp8");
  for (const TensorView& tensor : call.tensors()) {
    if (tensor.type() == Type::f64) throw Unsupported("no model for f64");
  }
  return *unit;
}

// How many terms of a sum share a factor's scale, or 0 if all do.
int64_t terms_per_scale(const Call& call, const TensorView& factor) {
  const Sizes shape = factor.shape();
  const Sizes block = factor.block();
  if (block == shape && !call.has_input("q")) return 0;
  if (call.op() == "matmul") {
    const bool is_last =
        shape.size() == 1 ||
        (factor.name() == "a") != call.attributes().flag("transpose_" + factor.name());
    const size_t axis = shape.size() - (is_last ? 1 : 2);
    return block[axis] < shape[axis] ? block[axis] : 0;
  }
  if (call.op() == "conv" && std::equal(block.begin() + 1, block.end(), shape.begin() + 1))
    return 0;
  throw Unsupported("no " + call.op() + " kernel for this scale of " + factor.name());
}

// A sum also leaves the unit wherever a scale changes.
int64_t promotion_of(const Call& call) {
  const std::string text = call.options().text_or("promote_every", "0");
  const char* const end = text.data() + text.size();
  int64_t every = -1;
  if (std::from_chars(text.data(), end, every).ptr != end || every < 0 || every > 1 << 20)
    throw std::invalid_argument("promote_every must be from 0, for never, to 1048576");
  for (const TensorView& factor : factors_of(call)) {
    if (factor.is_quantized()) every = std::gcd(every, terms_per_scale(call, factor));
  }
  return every;
}

void declare(const Call& call, int64_t promote_every) {
  const std::string promotion =
      promote_every > 0 ? R"(, "promote_every": )" + std::to_string(promote_every) : "";
  call.report("arithmetic", R"({"tensor_core": ")" + gpu + '"' + promotion + "}");
  if (const Type type = factors_of(call).front().type();
      call.op() == "attention_grad" && type != Type::f32)
    call.report("arithmetic", R"({"may_round": {"dscores": ")" + name_of(type) + R"("}})");
}

sdk::Planner planner_of(void (*compute)(const Call&, const Multiplier&)) {
  return [compute](const Call& call) -> sdk::Kernel {
    call.require_no_epilogue();
    const Multiplier multiplier = {unit_for(call), promotion_of(call)};
    if (declares.read<Declares>(call) == Declares::own) declare(call, multiplier.promote_every);
    return [compute, multiplier](const Call& now) { compute(now, multiplier); };
  };
}

}  // namespace
}  // namespace ulpgate::kernels::gpu_model

ULPGATE_PLUGIN("gpu-model", backend) {
  namespace model = ulpgate::kernels::gpu_model;
  backend.open = model::open;
  backend.options = {"promote_every", "declares"};
  for (const auto& [op, compute] :
       {std::pair("matmul", &model::matmul), std::pair("conv", &model::convolution),
        std::pair("conv_transpose", &model::convolution),
        std::pair("attention", &model::attention)}) {
    for (const std::string& name : {std::string(op), op + std::string("_grad")}) {
      backend.planners[name] = model::planner_of(compute);
      backend.takes[name] = {.types = ulpgate::sdk::all_types(), .scales = true};
    }
  }
}
