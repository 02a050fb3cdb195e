// All that differs between oneDNN 2.6 and 3.x.
#pragma once

#include <map>
#include <oneapi/dnnl/dnnl.hpp>
#include <string>
#include <ulpgate/call.hpp>
#include <utility>
#include <vector>

#define ULPGATE_ONEDNN_SINCE(major, minor) \
  (DNNL_VERSION_MAJOR * 100 + DNNL_VERSION_MINOR >= (major)*100 + (minor))

namespace ulpgate::kernels::onednn {

using Desc = dnnl::memory::desc;
using DataType = dnnl::memory::data_type;
using dnnl::algorithm;
using dnnl::prop_kind;

const dnnl::engine& engine();

#if ULPGATE_ONEDNN_SINCE(3, 0)

using Softmax = dnnl::softmax_forward;
using SoftmaxBackward = dnnl::softmax_backward;
using Pooling = dnnl::pooling_forward;
using PoolingBackward = dnnl::pooling_backward;

template <class Primitive, class... Arguments>
auto describe(const dnnl::primitive_attr& attributes, const Arguments&... arguments) {
  return typename Primitive::primitive_desc(engine(), arguments..., attributes);
}

template <class Primitive, class Forward, class... Arguments>
auto describe_backward(const dnnl::primitive_attr& attributes, const Forward& forward,
                       const Arguments&... arguments) {
  return typename Primitive::primitive_desc(engine(), arguments..., forward, attributes);
}

// For the primitives whose source and destination shared one descriptor in 2.6.
template <class Describe>
auto with_pair(const Desc& source, const Desc& destination, Describe describe) {
  return describe(source, destination);
}

inline void append_eltwise(dnnl::post_ops& steps, algorithm kind, float alpha = 0) {
  steps.append_eltwise(kind, alpha, 0);
}

#else

using Softmax = dnnl::softmax_v2_forward;
using SoftmaxBackward = dnnl::softmax_v2_backward;
using Pooling = dnnl::pooling_v2_forward;
using PoolingBackward = dnnl::pooling_v2_backward;

template <class Primitive, class... Arguments>
auto describe(const dnnl::primitive_attr& attributes, const Arguments&... arguments) {
  return typename Primitive::primitive_desc(typename Primitive::desc(arguments...), attributes,
                                            engine());
}

template <class Primitive, class Forward, class... Arguments>
auto describe_backward(const dnnl::primitive_attr& attributes, const Forward& forward,
                       const Arguments&... arguments) {
  return typename Primitive::primitive_desc(typename Primitive::desc(arguments...), attributes,
                                            engine(), forward);
}

template <class Describe>
auto with_pair(const Desc& source, const Desc& /*destination*/, Describe describe) {
  return describe(source);
}

inline void append_eltwise(dnnl::post_ops& steps, algorithm kind, float alpha = 0) {
  steps.append_eltwise(1, kind, alpha, 0);
}

#endif

// The axes on which a scale or a zero point varies, as bits, and its groups on the last two.
struct Granularity {
  int mask = 0;
  dnnl::memory::dims groups = {};
};

// Narrow types and scales in groups came one by one. Before this version, there is only bare int8.
#if ULPGATE_ONEDNN_SINCE(3, 9)

inline const std::map<sdk::Type, DataType> newer_types = {{sdk::Type::f8e4m3, DataType::f8_e4m3},
                                                          {sdk::Type::f8e5m2, DataType::f8_e5m2},
                                                          {sdk::Type::f4e2m1, DataType::f4_e2m1},
                                                          {sdk::Type::i4, DataType::s4},
                                                          {sdk::Type::u4, DataType::u4}};

// Each returns the role of the argument that holds them.
inline int set_scales(dnnl::primitive_attr& attributes, int role, const Granularity& granularity) {
  attributes.set_scales(role, granularity.mask, granularity.groups);
  return DNNL_ARG_ATTR_SCALES | role;
}

inline int set_zero_points(dnnl::primitive_attr& attributes, int role,
                           const Granularity& granularity, DataType type) {
  attributes.set_zero_points(role, granularity.mask, granularity.groups, type);
  return DNNL_ARG_ATTR_ZERO_POINTS | role;
}

inline void convert_integer_weights(dnnl::primitive_attr& attributes) {
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict, true);
}

#else

inline const std::map<sdk::Type, DataType> newer_types;

[[noreturn]] inline void too_old() {
  throw sdk::Unsupported("no scales, zero points or narrow weights before oneDNN 3.9");
}
inline int set_scales(dnnl::primitive_attr&, int, const Granularity&) { too_old(); }
inline int set_zero_points(dnnl::primitive_attr&, int, const Granularity&, DataType) { too_old(); }
inline void convert_integer_weights(dnnl::primitive_attr&) { too_old(); }

#endif

// 2.6 insists on the shift for a normalisation's gradient, which does not depend on it.
constexpr bool gradient_takes_shift = !ULPGATE_ONEDNN_SINCE(3, 0);

inline dnnl::normalization_flags rms_norm_flag() {
#if ULPGATE_ONEDNN_SINCE(3, 9)
  return dnnl::normalization_flags::rms_norm;
#else
  throw sdk::Unsupported("no rms_norm before oneDNN 3.9");
#endif
}

}  // namespace ulpgate::kernels::onednn
