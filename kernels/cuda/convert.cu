#include <deque>

#include "common/types.h"
#include "cuda/convert.h"
#include "cuda/device.cuh"

namespace ulpgate::kernels::cuda {
namespace {

struct Conversion {
  struct Axis {
    int64_t size;
    int64_t stride;
    int64_t block;
  };

  // In the stored tensor, and among the blocks.
  struct Place {
    int64_t offset = 0;
    int64_t block = 0;
  };

  // A dense array with a value for each block, or one for all.
  struct Parameter {
    Pointer data = {};
    int64_t step = 0;
  };

  Conversion(const Array& array, const Sizes& block)
      : type(info_of(array.data.type)),
        stored(array.data.address),
        rank(array.layout.rank()),
        count(array.layout.count()) {
    for (int i = 0; i < rank; ++i)
      axes.at(i) = {array.layout.shape[i], array.layout.strides[i], block[i]};
  }

  constexpr Place locate(int64_t index) const {
    Place place;
    int64_t step = 1;
    for (int i = rank; i-- > 0; index /= axes[i].size) {
      place.offset += index % axes[i].size * axes[i].stride;
      place.block += index % axes[i].size / axes[i].block * step;
      step *= divide_up(axes[i].size, axes[i].block);
    }
    return place;
  }

  sdk::TypeInfo type;
  void* stored;
  int rank;
  int64_t count;
  std::array<Axis, highest_rank> axes = {};
  Parameter scale = {};
  Parameter zero_point = {};
};

template <class Real>
__device__ Real value_at(const Conversion::Parameter& parameter, int64_t block, Real absent) {
  return load_or<Real>(parameter.data, block * parameter.step, absent);
}

template <class Real>
__global__ void dequantize_elements(const __grid_constant__ Conversion from, Real* values) {
  const int64_t first = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  for (int64_t i = first; i < from.count; i += int64_t{gridDim.x} * blockDim.x) {
    const Conversion::Place at = from.locate(i);
    const double stored = sdk::decode(from.type, sdk::load_bits(from.type, from.stored, at.offset));
    values[i] = static_cast<Real>(stored - value_at<Real>(from.zero_point, at.block, 0)) *
                value_at<Real>(from.scale, at.block, 1);
  }
}

// Elements that share a byte are stored in turn, each by the launch with its `turn`.
template <class Real>
__global__ void quantize_elements(const __grid_constant__ Conversion to, const Real* values,
                                  int turn, int turns) {
  const int64_t first = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  for (int64_t i = first; i < to.count; i += int64_t{gridDim.x} * blockDim.x) {
    const Conversion::Place at = to.locate(i);
    if (at.offset % turns != turn) continue;
    const double steps = values[i] / value_at<Real>(to.scale, at.block, 1);
    const double value = (to.type.is_integer() ? std::rint(steps) : steps) +
                         value_at<Real>(to.zero_point, at.block, 0);
    sdk::store_bits(to.type, to.stored, at.offset, sdk::encode(to.type, value));
  }
}

Conversion conversion_of(const Call& call, const sdk::TensorView& tensor, Type real) {
  const auto parameter = [&](const std::string& name) -> Conversion::Parameter {
    if (name.empty()) return {};
    return {dequantized(call, call.input(name), real).data, call.input(name).count() > 1 ? 1 : 0};
  };
  Conversion conversion(Array::of(tensor), tensor.block());
  conversion.scale = parameter(tensor.scale());
  conversion.zero_point = parameter(tensor.zero_point());
  return conversion;
}

Array run(const Call& call, const Conversion& from, const Sizes& shape, Type real) {
  Array values = scratch(call, real, shape);
  if (from.count == 0) return values;
  with_accumulator(real, [&](auto number) {
    using Real = decltype(number);
    launch(dequantize_elements<Real>, blocks_for(divide_up(from.count, block_size)), block_size,
           from, static_cast<Real*>(values.data.address));
  });
  return values;
}

// Attention reads its flags and lengths as the integers that they are.
bool selects_keys(const sdk::TensorView& tensor) {
  return info_of(tensor.type()).is_integer() &&
         (tensor.name() == "mask" || tensor.name() == "nonpad_kv_seqlen");
}

// The tensors that a kernel is shown in place of a call's own.
class StandIns {
 public:
  const ulpgate_tensor* add(const sdk::TensorView& tensor, const Array& array) {
    Sizes& strides = strides_.emplace_back(array.layout.strides);
    ulpgate_tensor& raw = tensors_.emplace_back(tensor.raw());
    raw.tensor.data = array.data.address;
    raw.tensor.dtype.code = info_of(array.data.type).code;
    raw.tensor.dtype.bits = info_of(array.data.type).bits;
    raw.tensor.strides = strides.data();
    raw.scale = raw.zero_point = nullptr;
    return &raw;
  }

 private:
  std::deque<Sizes> strides_;
  std::deque<ulpgate_tensor> tensors_;
};

}  // namespace

Array converted(const Call& call, const Array& stored, Type real) {
  return run(call, {stored, stored.layout.shape}, stored.layout.shape, real);
}

Array dequantized(const Call& call, const sdk::TensorView& input, Type real) {
  return run(call, conversion_of(call, input, real), input.shape(), real);
}

void quantize(const Call& call, const Array& values, const sdk::TensorView& output) {
  if (output.count() == 0) return;
  const Conversion to = conversion_of(call, output, values.data.type);
  const int turns = std::max(8 / to.type.bits, 1);
  with_accumulator(values.data.type, [&](auto number) {
    using Real = decltype(number);
    for (int turn = 0; turn < turns; ++turn) {
      launch(quantize_elements<Real>, blocks_for(divide_up(to.count, block_size)), block_size, to,
             static_cast<const Real*>(values.data.address), turn, turns);
    }
  });
}

sdk::Kernel with_conversions(sdk::Kernel plain) {
  return [plain = std::move(plain)](const Call& call) {
    const Type real = working_type(call);
    const auto is_direct = [&](const sdk::TensorView& tensor) {
      return !tensor.is_quantized() &&
             (accumulator_of(tensor.type()) == real || selects_keys(tensor));
    };
    StandIns stand_ins;
    std::vector<const ulpgate_tensor*> inputs;
    for (const sdk::TensorView& input : call.inputs()) {
      if (call.is_parameter(input)) continue;
      inputs.push_back(is_direct(input) ? &input.raw()
                                        : stand_ins.add(input, dequantized(call, input, real)));
    }
    std::vector<const ulpgate_tensor*> outputs;
    for (const sdk::TensorView& output : call.outputs())
      outputs.push_back(is_direct(output)
                            ? &output.raw()
                            : stand_ins.add(output, scratch(call, real, output.shape())));
    call.with_tensors(inputs, outputs, [&](const Call& converted_call) {
      plain(converted_call);
      for (const sdk::TensorView& output : call.outputs()) {
        if (!is_direct(output))
          quantize(call, Array::of(converted_call.output(output.name())), output);
      }
    });
  };
}

}  // namespace ulpgate::kernels::cuda
