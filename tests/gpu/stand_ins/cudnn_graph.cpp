// cuDNN's graph interface. The real library still checks the tensors, the convolution, the
// operation and the variant pack; the graph, its engines and their plans are made up here.
#include <dlfcn.h>

#include <array>
#include <cstring>
#include <map>

#include "cudnn_values.h"

namespace {

using namespace ulpgate::test;
using Key = cudnnBackendAttributeName_t;

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

struct Engine {
  std::vector<cudnnBackendNumericalNote_t> notes;
  bool refuses = false;
};

// In the heuristic's order.
const std::vector<Engine> engines = {
    {{CUDNN_NUMERICAL_NOTE_FFT}},
    {{CUDNN_NUMERICAL_NOTE_TENSOR_CORE, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS}},
    {{}, true},
    {{CUDNN_NUMERICAL_NOTE_TENSOR_CORE}},
    {{}}};

struct Record {
  cudnnBackendDescriptorType_t type;
  std::map<Key, Sizes> attributes = {};
  int64_t engine = 0;
  const Record* graph = nullptr;

  bool is_made_up() const {
    return type == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR ||
           type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR ||
           type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR;
  }
  const Sizes& operator[](Key key) const { return attributes.at(key); }
  const Record& part(Key key) const;
};

std::map<void*, Record> records;

const Record& Record::part(Key key) const {
  return records.at(std::bit_cast<void*>((*this)[key].at(0)));
}

struct Tensor {
  Layout layout;
  Values values;
};

Tensor tensor_of(const Record& tensor, const Record& pack) {
  const Sizes& ids = pack[CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS];
  const auto slot = std::ranges::find(ids, tensor[CUDNN_ATTR_TENSOR_UNIQUE_ID][0]) - ids.begin();
  return {{tensor[CUDNN_ATTR_TENSOR_DIMENSIONS], tensor[CUDNN_ATTR_TENSOR_STRIDES]},
          values_of(std::bit_cast<void*>(pack[CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS].at(slot)),
                    static_cast<cudnnDataType_t>(tensor[CUDNN_ATTR_TENSOR_DATA_TYPE][0]))};
}

// Each product of y = x * w adds to one of the three tensors, given here as x, w, y.
void convolve(const std::array<Tensor, 3>& tensors, size_t result, const Record& windows,
              bool tf32) {
  const Layout& x = tensors[0].layout;
  const Layout& w = tensors[1].layout;
  const Layout& y = tensors[2].layout;
  const int64_t outputs_per_group = w.shape[0] / (x.shape[1] / w.shape[1]);
  std::map<int64_t, double> sums;
  for_each_place(tensors[result].layout.shape,
                 [&](const Sizes& at) { sums[offset_of(tensors[result].layout, at)] = 0; });
  Sizes filter = w.shape;
  filter[0] = 1;
  for_each_place(y.shape, [&](const Sizes& out) {
    Sizes in = out;
    for_each_place(filter, [&](const Sizes& tap) {
      in[1] = out[1] / outputs_per_group * w.shape[1] + tap[1];
      for (size_t i = 0; i + 2 < in.size(); ++i) {
        in[2 + i] = out[2 + i] * windows[CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES][i] +
                    tap[2 + i] * windows[CUDNN_ATTR_CONVOLUTION_DILATIONS][i] -
                    windows[CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS][i];
      }
      if (!holds(x, in)) return;
      const std::array at = {offset_of(x, in), offset_of(w, tap) + out[1] * w.strides[0],
                             offset_of(y, out)};
      const auto factor = [&](size_t i) {
        const double value = tensors[i % 3].values.get(at[i % 3]);
        return tf32 ? to_tf32(value) : value;
      };
      sums[at[result]] += factor(result + 1) * factor(result + 2);
    });
  });
  const Values& written = tensors[result].values;
  for (const auto& [offset, sum] : sums) written.set(offset, sum);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are NVIDIA's names.
cudnnStatus_t cudnnCreate(cudnnHandle_t*) { return CUDNN_STATUS_SUCCESS; }
cudnnStatus_t cudnnSetStream(cudnnHandle_t, cudaStream_t) { return CUDNN_STATUS_SUCCESS; }

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type, void** created) {
  const cudnnStatus_t status = REAL(cudnnBackendCreateDescriptor)(type, created);
  records.insert_or_assign(*created, Record{type});
  return status;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(void* descriptor) {
  records.erase(descriptor);
  return REAL(cudnnBackendDestroyDescriptor)(descriptor);
}

cudnnStatus_t cudnnBackendSetAttribute(void* descriptor, Key key, cudnnBackendAttributeType_t kind,
                                       int64_t count, const void* values) {
  Record& record = records.at(descriptor);
  const bool wide = kind == CUDNN_TYPE_INT64 || kind == CUDNN_TYPE_VOID_PTR ||
                    kind == CUDNN_TYPE_BACKEND_DESCRIPTOR;
  std::memcpy((record.attributes[key] = Sizes(count)).data(), values, count * (wide ? 8 : 4));
  if (record.is_made_up()) return CUDNN_STATUS_SUCCESS;
  return REAL(cudnnBackendSetAttribute)(descriptor, key, kind, count, values);
}

cudnnStatus_t cudnnBackendFinalize(void* descriptor) {
  const Record& record = records.at(descriptor);
  if (!record.is_made_up()) return REAL(cudnnBackendFinalize)(descriptor);
  const bool refused = record.type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR &&
                       engines[record.part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).engine].refuses;
  return refused ? CUDNN_STATUS_NOT_SUPPORTED : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendGetAttribute(void* descriptor, Key key, cudnnBackendAttributeType_t,
                                       int64_t room, int64_t* count, void* values) {
  const Record& record = records.at(descriptor);
  const auto given = [&](int64_t i) -> Record& {
    return records.at(static_cast<void**>(values)[i]);
  };
  *count = 1;
  if (key == CUDNN_ATTR_ENGINEHEUR_RESULTS) {
    *count = std::ssize(engines);
    for (int64_t i = 0; i < room; ++i) {
      given(i).engine = i;
      given(i).graph = &record.part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
    }
  } else if (key == CUDNN_ATTR_ENGINECFG_ENGINE) {
    given(0).engine = record.engine;
  } else if (key == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE) {
    *count = std::ssize(engines[record.engine].notes);
    std::ranges::copy(engines[record.engine].notes,
                      static_cast<cudnnBackendNumericalNote_t*>(values));
  } else {
    *static_cast<int64_t*>(values) = key == CUDNN_ATTR_ENGINE_GLOBAL_INDEX ? record.engine : 1000;
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t, void* plan, void* pack) {
  const Record& configuration = records.at(plan).part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
  const Record& operation = configuration.graph->part(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  const auto run = [&](Key x, Key w, Key y, size_t result, Key windows) {
    const auto tensor = [&](Key key) { return tensor_of(operation.part(key), records.at(pack)); };
    convolve({tensor(x), tensor(w), tensor(y)}, result, operation.part(windows),
             !engines[configuration.engine].notes.empty() &&
                 tensor(x).values.type == ulpgate::sdk::Type::f32);
  };
  if (operation.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR) {
    run(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, 2,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC);
  } else if (operation.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR) {
    run(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, 0,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC);
  } else {
    run(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, 1,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC);
  }
  return CUDNN_STATUS_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
