#pragma once

#include <map>
#include <ulpgate/call.hpp>

namespace ulpgate::kernels {

// A library's own name for a type. Throws Unsupported if it has none.
template <class Name>
Name library_type(const std::map<sdk::Type, Name>& names, sdk::Type type) {
  if (!names.contains(type)) throw sdk::Unsupported("the library has no " + name_of(type));
  return names.at(type);
}

// The type in which a kernel of our own computes. f64 holds the sums of whole numbers exactly.
inline sdk::Type working_type(const sdk::Call& call) {
  const auto is_f64 = [](const sdk::TensorView& tensor) { return tensor.type() == sdk::Type::f64; };
  const auto is_whole = [](const sdk::TensorView& tensor) {
    return info_of(tensor.type()).is_integer() && tensor.scale().empty();
  };
  const bool wide = std::ranges::any_of(call.tensors(), is_f64) ||
                    std::ranges::all_of(call.inputs(), [&](const sdk::TensorView& input) {
                      return is_whole(input) || call.is_parameter(input);
                    });
  return wide ? sdk::Type::f64 : sdk::Type::f32;
}

}  // namespace ulpgate::kernels
