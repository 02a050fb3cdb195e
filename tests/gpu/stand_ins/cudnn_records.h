// What a plugin has told cuDNN about each descriptor, and the stand-ins that compute from that.
#pragma once

#include <dlfcn.h>

#include <map>

#include "cudnn_values.h"

// The library's own function, which a stand-in hides.
#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

namespace ulpgate::test {

using Key = cudnnBackendAttributeName_t;

struct DescriptorRecord {
  cudnnBackendDescriptorType_t type;
  std::map<Key, Sizes> attributes = {};
  // Of an engine or its configuration: its place in the heuristic's list, and what it is to run.
  int64_t engine = 0;
  const DescriptorRecord* graph = nullptr;
  void* real_engine = nullptr;

  bool has(Key key) const { return attributes.contains(key); }
  const Sizes& operator[](Key key) const { return attributes.at(key); }
  const DescriptorRecord& part(Key key, size_t i = 0) const;
};

inline std::map<void*, DescriptorRecord> descriptor_records;

inline const DescriptorRecord& DescriptorRecord::part(Key key, size_t i) const {
  return descriptor_records.at(std::bit_cast<void*>((*this)[key].at(i)));
}

struct BoundTensor {
  Layout layout;
  Values values;
};

// With the address that the variant pack gives it.
inline BoundTensor tensor_of(const DescriptorRecord& tensor, const DescriptorRecord& pack) {
  const Sizes& ids = pack[CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS];
  const auto slot = std::ranges::find(ids, tensor[CUDNN_ATTR_TENSOR_UNIQUE_ID][0]) - ids.begin();
  return {{tensor[CUDNN_ATTR_TENSOR_DIMENSIONS], tensor[CUDNN_ATTR_TENSOR_STRIDES]},
          values_of(std::bit_cast<void*>(pack[CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS].at(slot)),
                    static_cast<cudnnDataType_t>(tensor[CUDNN_ATTR_TENSOR_DATA_TYPE][0]))};
}

// A descriptor of the properties of a GPU with this compute capability.
void* describe_gpu(int sm);

void run_convolution(const DescriptorRecord& operation, const DescriptorRecord& pack,
                     bool tensor_cores);
void run_fused(const DescriptorRecord& graph, const DescriptorRecord& pack);

}  // namespace ulpgate::test
