#include "ops/attention_decode.h"

#include <algorithm>

#include "ops/attention_layout.h"

namespace ulpgate {
namespace {

Tensor cut(const Tensor& whole, size_t axis, int64_t first, int64_t count) {
  Shape shape = whole.shape();
  shape[axis] = count;
  const Strides strides = dense_strides(whole.shape());
  Indices places = offsets_of_range(0, element_count(shape), shape, strides);
  for (int64_t& place : places) place += first * strides[axis];
  return Tensor::of(whole.dtype(), shape, whole.gather(places));
}

// Adds to `cache` the first `count` positions of an input, and the scales and zero points of those.
void add_leading(Tensors& cache, const Problem& problem, const Tensors& inputs,
                 const std::string& name, int64_t count) {
  const Operand& operand = problem.inputs.at(name);
  const size_t axis = operand.shape.size() - 2;
  cache.emplace(name, cut(inputs.at(name), axis, 0, count));
  for (const std::string& parameter :
       {operand.quantisation.scale, operand.quantisation.zero_point}) {
    if (parameter.empty() || problem.shape(parameter).empty() ||
        problem.shape(parameter)[axis] == 1)
      continue;
    add_leading(cache, problem, inputs, parameter,
                divide_up(count, operand.quantisation.block[axis]));
  }
}

Tensor row_of_mask(Tensor mask, int64_t query, int64_t keys) {
  const size_t rank = mask.shape().size();
  if (rank > 1 && mask.shape()[rank - 2] > 1) mask = cut(mask, rank - 2, query, 1);
  return rank > 0 && mask.shape().back() > keys ? cut(mask, rank - 1, 0, keys) : mask;
}

}  // namespace

std::optional<LoneRow> decode_step(const Problem& whole, const Tensors& inputs,
                                   const Problem& single, int64_t query) {
  const AttentionLayout layout(whole);
  const AttentionLayout one(single);
  const bool is_causal =
      whole.attributes.flag("is_causal") || whole.attributes.integer("right_window_size") == 0;
  if (!is_causal || one.queries() != 1 || layout.queries() == 1 ||
      one.batches() != layout.batches())
    return std::nullopt;
  const auto keys_up_to_it = [&](int64_t length) {
    return std::clamp<int64_t>(layout.position(query, length) + 1, 0, length);
  };
  LoneRow step = {whole.attributes, {}};
  // With lengths, the cache stays whole and they grow, as in serving.
  const int64_t keys = whole.has(key_lengths) ? layout.keys() : keys_up_to_it(layout.keys());
  for (const char* name : {"k", "v"}) add_leading(step.inputs, whole, inputs, name, keys);
  if (whole.has(key_lengths)) {
    std::vector<double> lengths(layout.batches());
    for (int64_t batch = 0; batch < layout.batches(); ++batch)
      lengths[batch] = static_cast<double>(keys_up_to_it(layout.length(inputs, batch)));
    step.inputs.emplace(key_lengths,
                        Tensor::of(inputs.at(key_lengths).dtype(), {layout.batches()}, lengths));
  }
  if (whole.has("mask")) step.inputs.emplace("mask", row_of_mask(inputs.at("mask"), query, keys));
  // A lone query at the top left would see only the first key. With no window it needs no mask at
  // all, which a plugin that knows no other alignment can run too.
  if (whole.attributes.contains("causal_alignment") ||
      whole.attributes.integer("left_window_size") >= 0) {
    step.attributes["causal_alignment"] = "bottom_right";
  } else {
    step.attributes["is_causal"] = int64_t{0};
    step.attributes["right_window_size"] = int64_t{-1};
  }
  return step;
}

}  // namespace ulpgate
