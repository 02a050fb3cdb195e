#include "translator/unsupported.h"

#include <algorithm>

namespace ulpgate::translator {
namespace {

struct Feature {
  std::string name;
  std::vector<std::string_view> words;
  std::vector<std::string_view> headers;  // how their paths start
};

// mma.h and cublas_v2.h exist, empty, since many files include them and use nothing.
const std::vector<Feature> features = {
    {"tensor cores (wmma)", {"wmma"}, {}},
    {"CUB", {}, {"cub/"}},
    {"Thrust", {}, {"thrust/"}},
    {"CUTLASS", {}, {"cutlass/", "cute/"}},
    {"libcu++",
     {},
     {"cuda/std/", "cuda/atomic", "cuda/barrier", "cuda/pipeline", "cuda/ptx", "cuda/functional"}},
    {"cuBLAS",
     {"cublasHandle_t", "cublasLtHandle_t", "cublasStatus_t"},
     {"cublasLt.h", "cublas.h", "cublasXt.h"}},
    {"NVIDIA's libraries",
     {},
     {"cudnn.h", "curand.h", "curand_kernel.h", "cufft.h", "cusparse.h", "cusolverDn.h", "nccl.h"}},
    {"asynchronous copies",
     {"memcpy_async"},
     {"cuda_pipeline.h", "cuda_pipeline_primitives.h", "cooperative_groups/memcpy_async"}},
    {"textures and surfaces", {"cudaTextureObject_t", "cudaSurfaceObject_t", "tex1Dfetch"}, {}},
    {"blocks that wait for each other", {"cudaLaunchCooperativeKernel"}, {}},
    {"thread block clusters", {"__cluster_dims__", "this_cluster"}, {}},
    {"groups other than grids, blocks and tiles",
     {"coalesced_threads", "coalesced_group", "labeled_partition", "binary_partition"},
     {}},
    {"graphs", {"cudaGraph_t", "cudaStreamBeginCapture"}, {}},
    {"the driver API", {"CUresult", "CUdeviceptr", "CUtensorMap"}, {}}};

std::string lacks(const Feature& feature) {
  return "cuda-host does not support " + feature.name +
         "; leave this code out with #ifndef ULPGATE_CUDA_HOST";
}

// The feature whose header the text names, right after one of `leads`.
const Feature* feature_of_header(std::string_view text, const std::vector<std::string>& leads) {
  for (const Feature& feature : features) {
    for (const std::string_view header : feature.headers) {
      for (const std::string& lead : leads) {
        if (text.find(lead + std::string(header)) != std::string_view::npos) return &feature;
      }
    }
  }
  return nullptr;
}

}  // namespace

void reject_if_unsupported(const Source& source, int at) {
  const Token& word = source[at];
  // A variable or a function of the user's may have this name.
  if (word.text == "wmma" && source[at - 1].text != "::" && source[at + 1].text != "::" &&
      source[at - 1].text != "namespace") {
    return;
  }
  for (const Feature& feature : features) {
    if (std::ranges::count(feature.words, word.text) > 0) throw SourceError(word, lacks(feature));
  }
}

void reject_unsupported_headers(const Source& source) {
  for (const Token& include : source.includes()) {
    if (const Feature* feature = feature_of_header(include.text, {"include/", "cccl/"})) {
      throw SourceError(include, lacks(*feature));
    }
  }
}

std::string note_on_headers(std::string_view errors) {
  // The first two are how g++ and clang++ begin the name of a missing one.
  const Feature* feature = feature_of_header(errors, {"error: ", "error: '", "include/", "cccl/"});
  return feature != nullptr ? "note: " + lacks(*feature) + "\n" : "";
}

}  // namespace ulpgate::translator
