#include "worker/child/abi_problem.h"

namespace ulpgate {
namespace {

const char* text_or_null(const std::string& text) { return text.empty() ? nullptr : text.c_str(); }

ulpgate_attribute abi_attribute(const WireAttribute& wire) {
  return {sizeof(ulpgate_attribute),
          wire.name.c_str(),
          wire.is_text ? 1 : wire.reals.size(),
          wire.integers.empty() ? nullptr : wire.integers.data(),
          wire.reals.empty() ? nullptr : wire.reals.data(),
          wire.is_text ? wire.text.c_str() : nullptr,
          wire.is_list ? 1 : 0};
}

}  // namespace

template <class Item>
template <class Wire, class Convert>
const Item* const* AbiProblem::Lists<Item>::add(std::vector<Wire>& wires, Convert convert) {
  std::vector<const Item*>& list = lists.emplace_back();
  for (Wire& wire : wires) list.push_back(&items.emplace_back(convert(wire)));
  list.push_back(nullptr);
  return list.data();
}

AbiProblem::AbiProblem(WireProblem wire, DLDevice device) : wire_(std::move(wire)) {
  const auto abi_tensor = [&](WireTensor& tensor) {
    return ulpgate_tensor{sizeof(ulpgate_tensor),
                          tensor.name.c_str(),
                          {nullptr,
                           device,
                           static_cast<int>(tensor.shape.size()),
                           {tensor.type_code, tensor.bits, 1},
                           tensor.shape.data(),
                           tensor.strides.data(),
                           0},
                          tensor.flags,
                          text_or_null(tensor.alias),
                          text_or_null(tensor.scale),
                          text_or_null(tensor.zero_point),
                          tensor.block.empty() ? nullptr : tensor.block.data()};
  };
  const auto abi_step = [&](WireStep& step) {
    return ulpgate_step{sizeof(ulpgate_step), step.op.c_str(),
                        attributes_.add(step.attributes, abi_attribute), text_or_null(step.input)};
  };
  problem_ = {sizeof problem_,
              wire_.op.c_str(),
              tensors_.add(wire_.inputs, abi_tensor),
              tensors_.add(wire_.outputs, abi_tensor),
              attributes_.add(wire_.attributes, abi_attribute),
              steps_.add(wire_.epilogue, abi_step),
              attributes_.add(wire_.options, abi_attribute),
              wire_.flags};
}

void AbiProblem::bind(const std::function<void*(const WireTensor&)>& locate) {
  auto tensor = tensors_.items.begin();
  for (const WireTensor& input : wire_.inputs) tensor++->tensor.data = locate(input);
  for (const WireTensor& output : wire_.outputs) tensor++->tensor.data = locate(output);
}

}  // namespace ulpgate
