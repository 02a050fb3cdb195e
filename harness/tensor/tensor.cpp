#include "tensor/tensor.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "support/loops.h"
#include "tensor/codec.h"

namespace ulpgate {
namespace {

// Touching a large tensor's pages for the first time costs more than most uses of it.
std::shared_ptr<std::byte> zeroed_memory(size_t bytes) {
  constexpr size_t huge_page = 2 << 20;
  auto* const memory = static_cast<std::byte*>(std::calloc(bytes, 1));
  if (memory == nullptr) throw std::bad_alloc();
  if (bytes >= 4 * huge_page) {
    const size_t skipped = -reinterpret_cast<uintptr_t>(memory) % huge_page;
    madvise(memory + skipped, (bytes - skipped) / huge_page * huge_page, MADV_HUGEPAGE);
  }
  return {memory, std::free};
}

}  // namespace

struct Tensor::Mapping {
  Tensor source;
  Map map;
};

Tensor::Tensor(DType dtype, Shape shape) : Tensor(dtype, std::move(shape), nullptr) {
  owned_ = zeroed_memory(std::max<int64_t>(count_, 1) * size_of(dtype));
  data_ = owned_.get();
}

Tensor::Tensor(DType dtype, Shape shape, std::byte* data)
    : dtype_(dtype), shape_(std::move(shape)), count_(element_count(shape_)), data_(data) {}

Tensor Tensor::of(DType dtype, Shape shape, std::span<const double> values) {
  Tensor tensor(dtype, std::move(shape));
  tensor.store(0, values);
  return tensor;
}

std::span<std::byte> Tensor::bytes() const {
  return {data_, static_cast<size_t>(count_ * size_of(dtype_))};
}

Tensor Tensor::copy() const {
  Tensor result(dtype_, shape_);
  if (!mapping_) std::ranges::copy(bytes(), result.data_);
  for_each_block(0, mapping_ ? count_ : 0,
                 [&](int64_t first, int64_t count) { result.store(first, load(first, count)); });
  return result;
}

Tensor Tensor::mapped(DType dtype, Map map) const {
  Tensor view = viewed_as(dtype);
  view.mapping_ = std::make_shared<const Mapping>(Mapping{*this, std::move(map)});
  return view;
}

Tensor Tensor::reshaped(Shape shape) const {
  Tensor view = *this;
  view.shape_ = std::move(shape);
  return view;
}

Tensor Tensor::viewed_as(DType dtype) const {
  Tensor view = *this;
  view.dtype_ = dtype;
  return view;
}

double largest_magnitude(const Tensor& tensor) {
  return max_over(tensor.count(),
                  [&](size_t i) { return std::abs(tensor.at(static_cast<int64_t>(i))); });
}

int64_t few_distinct_values(const Tensor& tensor) {
  constexpr size_t few = 64;
  constexpr int64_t most_looked_at = 4099;
  std::vector<uint64_t> seen;
  const int64_t step = tensor.count() / most_looked_at | 1;
  for (int64_t i = 0; i < tensor.count() && seen.size() < few; i += step) {
    const auto bits = std::bit_cast<uint64_t>(tensor.at(i));
    if (std::ranges::find(seen, bits) == seen.end()) seen.push_back(bits);
  }
  return seen.size() < few ? std::ssize(seen) : tensor.count();
}

Tensors copy_of(const Tensors& tensors) {
  Tensors copies;
  for (const auto& [name, tensor] : tensors) copies.emplace(name, tensor.copy());
  return copies;
}

void copy_into(const Tensors& targets, const Tensors& sources) {
  for (const auto& [name, source] : sources)
    std::ranges::copy(source.bytes(), targets.at(name).bytes().begin());
}

double Tensor::at(int64_t index) const {
  if (mapping_) return load(index, 1).front();
  return with_codec(dtype_, [&]<class Codec>(Codec codec) {
    return codec.read(data<typename Codec::Stored>()[index]);
  });
}

std::vector<double> Tensor::gather(const Indices& indices) const {
  if (is_a_range(indices)) return load(indices[0], std::ssize(indices));
  if (mapping_) {
    std::vector<double> values = mapping_->source.gather(indices);
    for_each_range(indices, [&](size_t first, size_t count) {
      mapping_->map(indices[first], {&values[first], count});
    });
    return values;
  }
  std::vector<double> values(indices.size());
  with_codec(dtype_, [&]<class Codec>(Codec codec) {
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = codec.read(data<typename Codec::Stored>()[indices[i]]);
  });
  return values;
}

std::vector<double> Tensor::load(int64_t first, int64_t count) const {
  if (mapping_) {
    std::vector<double> values = mapping_->source.load(first, count);
    mapping_->map(first, values);
    return values;
  }
  std::vector<double> values(count);
  with_codec(dtype_, [&]<class Codec>(Codec codec) {
    for_each_index(values.size(),
                   [codec, target = values.data(), source = data<typename Codec::Stored>() + first](
                       size_t i) { target[i] = codec.read(source[i]); });
  });
  return values;
}

void Tensor::store(int64_t first, std::span<const double> values) const {
  if (size_of(dtype_) == 1) return encode_bytes(dtype_, values, data<uint8_t>() + first);
  with_codec(dtype_, [&]<class Codec>(Codec codec) {
    for_each_index(values.size(), [=, target = data<typename Codec::Stored>() + first](size_t i) {
      target[i] = codec.write(values[i]);
    });
  });
}

void for_each_block(int64_t first, int64_t end,
                    const std::function<void(int64_t, int64_t)>& visit) {
  for (; first < end; first += block_elements) visit(first, std::min(block_elements, end - first));
}

void scatter(const Tensor& tensor, const Strides& strides, std::byte* storage) {
  const TypeInfo type = info_of(tensor.dtype());
  with_bits(tensor.dtype(), [&]<class Bits>(Bits) {
    for_each_block(0, tensor.count(), [&](int64_t from_end, int64_t count) {
      const int64_t first = tensor.count() - from_end - count;
      const Indices places = offsets_of_range(first, count, tensor.shape(), strides);
      const Bits* source = tensor.data<Bits>() + first;
      for (int64_t i = count; i-- > 0;) {
        if (type.bits < 8) {
          sdk::store_bits(type, storage, places[i], source[i]);
        } else {
          std::memcpy(storage + places[i] * sizeof(Bits), source + i, sizeof(Bits));
        }
      }
    });
  });
}

void gather(const std::byte* storage, const Strides& strides, const Tensor& tensor) {
  const TypeInfo type = info_of(tensor.dtype());
  with_bits(tensor.dtype(), [&]<class Bits>(Bits) {
    for_each_block(0, tensor.count(), [&](int64_t first, int64_t count) {
      const Indices places = offsets_of_range(first, count, tensor.shape(), strides);
      Bits* target = tensor.data<Bits>() + first;
      for (int64_t i = 0; i < count; ++i) {
        if (type.bits < 8) {
          target[i] = sdk::load_bits(type, storage, places[i]);
        } else {
          std::memcpy(target + i, storage + places[i] * sizeof(Bits), sizeof(Bits));
        }
      }
    });
  });
}

}  // namespace ulpgate
