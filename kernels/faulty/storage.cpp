#include "faulty/storage.h"

#include <bit>

namespace ulpgate::kernels::faulty {
namespace {

using sdk::Call;
using sdk::TensorView;
using sdk::Type;

const Fault unwritten_tail("unwritten_tail"), read_output("read_output"),
    ignored_strides("ignored_strides"), short_index("short_index");
const Fault tf32_inputs("tf32_inputs"), bf16_inputs("bf16_inputs"), f16_output("f16_output"),
    truncated_output("truncated_output");
const Fault wrong_block("wrong_block"), wrong_channel("wrong_channel"), bf16_scale("bf16_scale"),
    dropped_zero_point("dropped_zero_point"), dropped_last_group("dropped_last_group"),
    swapped_nibbles("swapped_nibbles"), signed_for_unsigned("signed_for_unsigned"),
    fnuz_for_ocp("fnuz_for_ocp"), bf16_dequantized("bf16_dequantized"), wrapping("wrapping"),
    ties_away("ties_away");

const sdk::TypeInfo& taken_for(Type type) {
  if (signed_for_unsigned && type == Type::u8) return info_of(Type::i8);
  if (signed_for_unsigned && type == Type::u4) return info_of(Type::i4);
  if (fnuz_for_ocp && type == Type::f8e4m3) return info_of(Type::f8e4m3fnuz);
  if (fnuz_for_ocp && type == Type::f8e5m2) return info_of(Type::f8e5m2fnuz);
  return info_of(type);
}

std::vector<double> stored_values(const TensorView& tensor) {
  const Layout layout = Layout::of(tensor);
  const bool dense = tensor.dense();
  std::vector<double> values(layout.count());
  const auto read_all = [&](auto read) {
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      // Stands for a 32-bit index, at a size that a test can afford.
      const int64_t index = short_index ? i % 1024 : i;
      values[i] = read(dense ? index : layout.offset(index, layout.shape));
    }
  };
  const sdk::TypeInfo& type = taken_for(tensor.type());
  // C++'s own conversions hand a NaN's payload on, as a real kernel's do.
  if (is_plain_float(tensor.type())) {
    with_float_type(tensor.type(), [&]<class T>(T) {
      read_all([&](int64_t offset) { return static_cast<double>(tensor.data<T>()[offset]); });
    });
  } else {
    const int64_t flipped = swapped_nibbles && type.bits == 4 ? 1 : 0;
    read_all([&](int64_t offset) {
      return decode(type, load_bits(type, tensor.data(), offset ^ flipped));
    });
  }
  return values;
}

// A tensor's scale and zero point at each of its elements.
class Blocks {
 public:
  Blocks(const Call& call, const TensorView& tensor)
      : shape_(tensor.shape()),
        block_(tensor.block()),
        scales_(parameter(call, tensor.scale(), 1)),
        zero_points_(parameter(call, dropped_zero_point ? "" : tensor.zero_point(), 0)) {}

  Real scale(int64_t index) const {
    const int64_t block = block_of(index) + (wrong_channel ? 1 : 0);
    const Real value = scales_[block % scales_.count()];
    return bf16_scale ? float{BFloat16(value.value)} : value;
  }

  Real zero_point(int64_t index) const {
    return zero_points_[block_of(index) % zero_points_.count()];
  }

  // On an axis that has several groups.
  bool is_in_last_group(int64_t index) const {
    for (size_t axis = shape_.size(); axis-- > 0; index /= shape_[axis]) {
      const int64_t last = (shape_[axis] - 1) / block_[axis];
      if (block_[axis] > 1 && last > 0 && index % shape_[axis] / block_[axis] == last) return true;
    }
    return false;
  }

 private:
  static Array parameter(const Call& call, const std::string& name, double absent) {
    if (!name.empty()) return load(call, call.input(name));
    Array scalar(Sizes{});
    scalar[0] = absent;
    return scalar;
  }

  int64_t block_of(int64_t index) const {
    int64_t block = 0;
    int64_t step = 1;
    for (size_t axis = shape_.size(); axis-- > 0; index /= shape_[axis]) {
      // The fault lets each group reach one element into the next.
      const int64_t late = wrong_block && block_[axis] > 1 ? 1 : 0;
      block += std::max<int64_t>(index % shape_[axis] - late, 0) / block_[axis] * step;
      step *= (shape_[axis] + block_[axis] - 1) / block_[axis];
    }
    return block;
  }

  Sizes shape_;
  Sizes block_;
  Array scales_;
  Array zero_points_;
};

template <class T>
T narrowed(double value) {
  const auto nearest = static_cast<T>(f16_output ? float{Float16(value)} : value);
  if (!truncated_output || !(std::abs(static_cast<double>(nearest)) > std::abs(value)))
    return nearest;
  using Bits = std::conditional_t<sizeof(T) == 2, uint16_t,
                                  std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;
  return std::bit_cast<T>(static_cast<Bits>(std::bit_cast<Bits>(nearest) - 1));
}

uint64_t coarse_bits(const sdk::TypeInfo& type, double steps, double zero_point) {
  if (type.is_integer()) {
    const double whole = zero_point + (truncated_output ? std::trunc(steps)
                                       : ties_away      ? std::round(steps)
                                                        : std::rint(steps));
    return wrapping && std::abs(whole) < 0x1p62 ? static_cast<int64_t>(whole) : encode(type, whole);
  }
  const double value = steps + zero_point;
  const uint64_t nearest = encode(type, ties_away ? value * (1 + 0x1p-40) : value);
  const bool rounded_up = std::abs(decode(type, nearest)) > std::abs(value) && type.has_zero();
  return truncated_output && rounded_up
             ? encode(type, decode(type, nearest) * (1 - 0.75 / (1 << (type.digits - 1))))
             : nearest;
}

}  // namespace

Array load(const Call& call, const TensorView& tensor) {
  const std::vector<double> values = stored_values(tensor);
  Array array(tensor.shape());
  std::ranges::copy(values, array.values.begin());
  if (tensor.is_quantized()) {
    const Blocks blocks(call, tensor);
    for (int64_t i = 0; i < array.count(); ++i) {
      array[i] = Real(values[i] - blocks.zero_point(i).value) * blocks.scale(i);
      if (bf16_dequantized) array[i] = float{BFloat16(array[i].value)};
      if (dropped_last_group && blocks.is_in_last_group(i)) array[i] = 0;
    }
  }
  if (tensor.name() == "mask" && info_of(tensor.type()).is_integer()) {
    for (Real& flag : array.values) flag = flag.value != 0 ? 0 : -INFINITY;
  }
  // A rounded scale is a fault of its own.
  const bool is_parameter = std::ranges::any_of(call.tensors(), [&](const TensorView& owner) {
    return owner.scale() == tensor.name() || owner.zero_point() == tensor.name();
  });
  for (Real& value : array.values) {
    if ((tf32_inputs || bf16_inputs) && !is_parameter)
      value = round_to_digits(value.value, tf32_inputs ? 11 : 8, 0x1p-126);
  }
  return array;
}

void store(const Call& call, const Array& array, const TensorView& tensor) {
  const Sizes shape = tensor.shape();
  const Layout layout = ignored_strides ? Layout::dense(shape) : Layout::of(tensor);
  const int64_t width = shape.empty() ? 1 : shape.back();
  const Blocks blocks(call, tensor);
  const bool quantized = tensor.is_quantized();
  const auto write_all = [&](auto write) {
    for (int64_t i = 0; i < array.count(); ++i) {
      if (unwritten_tail && i % width >= width / 16 * 16) continue;
      write(layout.offset(i, shape), quantized ? divide(array[i], blocks.scale(i)) : array[i],
            quantized ? blocks.zero_point(i) : -0.0);
    }
  };
  if (is_plain_float(tensor.type())) {
    return with_float_type(tensor.type(), [&]<class T>(T) {
      write_all([&](int64_t offset, Real steps, Real zero_point) {
        T& place = tensor.data<T>()[offset];
        const double value = (steps + zero_point).value;
        place = narrowed<T>(read_output ? 0 * static_cast<double>(place) + value : value);
      });
    });
  }
  const sdk::TypeInfo& type = taken_for(tensor.type());
  write_all([&](int64_t offset, Real steps, Real zero_point) {
    store_bits(type, tensor.data(), offset, coarse_bits(type, steps.value, zero_point.value));
  });
}

}  // namespace ulpgate::kernels::faulty
