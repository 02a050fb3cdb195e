#include "noise/arithmetic.h"

#include <charconv>
#include <nlohmann/json.hpp>
#include <ulpgate/matrix_units.hpp>

namespace ulpgate {
namespace {

// From the most exact to the least.
const Words narrow_types = {"", "f32", "tf32", "f16", "bf16"};

const std::string& narrower(const std::string& a, const std::string& b) {
  return std::ranges::find(narrow_types, a) < std::ranges::find(narrow_types, b) ? b : a;
}

std::string read_type(const JsonNode& node, const Words& valid) {
  return valid[node.choice("type", valid)];
}

// By its name, or by the architecture that its driver reports. "" for one without a matrix unit.
std::string read_gpu(const JsonNode& node) {
  const std::string name = node.text();
  if (name == "gfx90a") return "mi200";
  if (name == "gfx942") return "mi300";
  int capability = 0;
  if (const char* end = name.data() + name.size();
      name.starts_with("sm_") && std::from_chars(name.data() + 3, end, capability).ptr == end &&
      capability > 0)
    return std::string(sdk::gpu_like(capability));
  const Words known = sdk::gpu_names();
  return known[node.choice("GPU", known)];
}

// Of two kernels' promotions, the rarer. 0 means never.
int64_t rarer_promotion(const Arithmetic& a, const Arithmetic& b) {
  const auto [sooner, later] = std::minmax(a.promote_every, b.promote_every);
  return sooner > 0 || a.tensor_cores.empty() || b.tensor_cores.empty() ? later : 0;
}

}  // namespace

FloatFormat narrow_format(const std::string& name) {
  if (name == "tf32") return {11, 0x1p-126, 0x1.ffcp127};
  return format_of(type_named(name));
}

std::string inner_type(const Arithmetic& arithmetic, const std::string& name) {
  const auto named = arithmetic.may_round.find(name);
  return named == arithmetic.may_round.end() ? arithmetic.intermediates
                                             : narrower(arithmetic.intermediates, named->second);
}

bool looser(const Arithmetic& now, const Arithmetic& before) {
  return loosest(now, before) != before;
}

Arithmetic loosest(const Arithmetic& a, const Arithmetic& b) {
  // Smaller blocks truncate more often, and 0 means never.
  const auto [smaller, larger] = std::minmax(a.truncating_block, b.truncating_block);
  auto may_round = a.may_round;
  for (const auto& [name, type] : b.may_round) may_round[name] = narrower(may_round[name], type);
  auto tensor_cores = a.tensor_cores;
  tensor_cores.insert(b.tensor_cores.begin(), b.tensor_cores.end());
  return {narrower(a.inputs, b.inputs),   narrower(a.intermediates, b.intermediates),
          smaller > 0 ? smaller : larger, std::max(a.winograd_tile, b.winograd_tile),
          std::move(may_round),           std::move(tensor_cores),
          rarer_promotion(a, b)};
}

Arithmetic read_arithmetic(const JsonNode& node, const Words* roundable) {
  node.allow_keys({"inputs", "intermediates", "truncating_block", "winograd_tile", "may_round",
                   "tensor_core", "promote_every"});
  const Words rounding_types(narrow_types.begin() + 1, narrow_types.end());
  Arithmetic arithmetic;
  if (const auto type = node.find("inputs")) arithmetic.inputs = read_type(*type, {"tf32", "bf16"});
  if (const auto type = node.find("intermediates")) {
    arithmetic.intermediates = read_type(*type, rounding_types);
  }
  if (const auto block = node.find("truncating_block")) {
    arithmetic.truncating_block = block->integer(1, 1 << 20);
  }
  if (const auto tile = node.find("winograd_tile")) {
    arithmetic.winograd_tile = tile->integer(2, 6);
    if (arithmetic.winograd_tile % 2 != 0) tile->reject("expected 2, 4 or 6");
  }
  if (const auto values = node.find("may_round")) {
    if (roundable != nullptr) values->allow_keys(*roundable, "value");
    for (const auto& [name, type] : values->members())
      arithmetic.may_round[name] = read_type(type, rounding_types);
  }
  if (const auto gpus = node.find("tensor_core")) {
    for (const JsonNode& gpu : gpus->items()) arithmetic.tensor_cores.insert(read_gpu(gpu));
    arithmetic.tensor_cores.erase("");
  }
  if (const auto terms = node.find("promote_every")) {
    if (!node.find("tensor_core"))
      terms->reject("this needs \"tensor_core\", whose sums it cuts short");
    const int64_t every = terms->integer(1, 1 << 20);
    if (!arithmetic.tensor_cores.empty()) arithmetic.promote_every = every;
  }
  return arithmetic;
}

nlohmann::ordered_json to_json(const Arithmetic& arithmetic) {
  auto json = nlohmann::ordered_json::object();
  if (!arithmetic.inputs.empty()) json["inputs"] = arithmetic.inputs;
  if (!arithmetic.intermediates.empty()) json["intermediates"] = arithmetic.intermediates;
  if (arithmetic.truncating_block > 0) json["truncating_block"] = arithmetic.truncating_block;
  if (arithmetic.winograd_tile > 0) json["winograd_tile"] = arithmetic.winograd_tile;
  if (!arithmetic.may_round.empty()) json["may_round"] = arithmetic.may_round;
  const auto& gpus = arithmetic.tensor_cores;
  if (gpus.size() == 1) json["tensor_core"] = *gpus.begin();
  if (gpus.size() > 1) json["tensor_core"] = gpus;
  if (arithmetic.promote_every > 0) json["promote_every"] = arithmetic.promote_every;
  return json;
}

std::string describe(const Arithmetic& arithmetic) {
  std::string text;
  for (const char c : json_line(to_json(arithmetic))) {
    text += c;
    if (c == ':' || c == ',') text += ' ';
  }
  return text;
}

}  // namespace ulpgate
