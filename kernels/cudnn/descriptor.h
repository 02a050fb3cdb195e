// An object of cuDNN's graph interface.
#pragma once

#include <memory>

#include "cudnn/library.h"

namespace ulpgate::kernels::cudnn {

class Descriptor {
 public:
  using Key = cudnnBackendAttributeName_t;
  using Kind = cudnnBackendAttributeType_t;

  explicit Descriptor(cudnnBackendDescriptorType_t type) {
    cudnnBackendDescriptor_t created = nullptr;
    ULPGATE_CUDNN(cudnnBackendCreateDescriptor, type, &created);
    raw_.reset(created, cudnnBackendDestroyDescriptor);
  }

  cudnnBackendDescriptor_t raw() const { return raw_.get(); }

  Descriptor& set(Key key, Kind kind, size_t count, const void* values) {
    ULPGATE_CUDNN(cudnnBackendSetAttribute, raw(), key, kind, count, values);
    return *this;
  }

  template <class Value>
  Descriptor& set(Key key, Kind kind, const Value& value) {
    return set(key, kind, 1, &value);
  }

  Descriptor& set(Key key, const Sizes& numbers) {
    return set(key, CUDNN_TYPE_INT64, numbers.size(), numbers.data());
  }

  Descriptor& set(Key key, const Descriptor& part) {
    keep(part);
    return set(key, CUDNN_TYPE_BACKEND_DESCRIPTOR, part.raw());
  }

  Descriptor& set(Key key, const std::vector<Descriptor>& parts) {
    std::vector<cudnnBackendDescriptor_t> raws;
    for (const Descriptor& part : parts) {
      keep(part);
      raws.push_back(part.raw());
    }
    return set(key, CUDNN_TYPE_BACKEND_DESCRIPTOR, raws.size(), raws.data());
  }

  // cuDNN may refer to the parts of a descriptor for as long as it lives.
  void keep(const Descriptor& part) {
    parts_.push_back(part.raw_);
    parts_.insert(parts_.end(), part.parts_.begin(), part.parts_.end());
  }

  Descriptor finalized() const {
    ULPGATE_CUDNN(cudnnBackendFinalize, raw());
    return *this;
  }

  template <class Value>
  std::vector<Value> get(Key key, Kind kind, std::vector<Value> room) const {
    int64_t count = 0;
    ULPGATE_CUDNN(cudnnBackendGetAttribute, raw(), key, kind, room.size(), &count, room.data());
    room.resize(std::min<size_t>(count, room.size()));
    return room;
  }

  int64_t number(Key key) const { return get(key, CUDNN_TYPE_INT64, Sizes(1)).at(0); }

  int64_t count_of_descriptors(Key key) const {
    int64_t count = 0;
    ULPGATE_CUDNN(cudnnBackendGetAttribute, raw(), key, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &count,
                  nullptr);
    return count;
  }

  // cuDNN fills descriptors that the caller has made.
  std::vector<Descriptor> descriptors(Key key, cudnnBackendDescriptorType_t type,
                                      int64_t most) const {
    std::vector<Descriptor> found;
    std::vector<cudnnBackendDescriptor_t> room;
    for (int64_t i = 0; i < most; ++i) {
      found.emplace_back(type).keep(*this);
      room.push_back(found.back().raw());
    }
    if (most > 0) room = get(key, CUDNN_TYPE_BACKEND_DESCRIPTOR, room);
    found.erase(found.begin() + std::ssize(room), found.end());
    return found;
  }

 private:
  std::vector<std::shared_ptr<void>> parts_;
  std::shared_ptr<void> raw_;
};

// Not yet finalized, so that the caller can add to it.
inline Descriptor describe_tensor(const Layout& layout, cudnnDataType_t type, int64_t id) {
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, layout.shape)
      .set(CUDNN_ATTR_TENSOR_STRIDES, layout.strides)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, Sizes{id})
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, Sizes{32});
}

}  // namespace ulpgate::kernels::cudnn
