// The device side of a CUDA plugin. With ULPGATE_CUDA_HOST defined, a plain C++ compiler builds
// the same plugin for the CPU, with no toolkit. docs/cuda.md has an example.
#pragma once

#include <charconv>
#include <cstdlib>
#include <fstream>
#include <ulpgate/compute_capability.hpp>
#include <ulpgate/cuda_launch.hpp>
#include <ulpgate/plugin.hpp>

// Not `cuda`, which would clash with the namespace of NVIDIA's C++ libraries.
namespace ulpgate::sdk::gpu {

// Running out of memory becomes a skip, and any other error a failure.
inline void check(cudaError_t error, const std::string& doing) {
  if (error == cudaSuccess) return;
  cudaGetLastError();  // or the next call would be blamed for it too
  if (error == cudaErrorMemoryAllocation) throw std::bad_alloc();
  throw std::runtime_error("CUDA error in " + doing + ": " + cudaGetErrorString(error));
}

inline const ulpgate_device device = {
    sizeof(ulpgate_device),
    kDLCUDA,
    []() -> void* { return stream; },
    [](const ulpgate_host* host, size_t bytes, void** memory) {
      return guarded(host, [&] { check(cudaMalloc(memory, bytes), "an allocation"); });
    },
    [](void* memory) { cudaFree(memory); },
    [](const ulpgate_host* host, void* to, const void* from, size_t bytes) {
      return guarded(
          host, [&] { check(cudaMemcpy(to, from, bytes, cudaMemcpyHostToDevice), "an upload"); });
    },
    [](const ulpgate_host* host, void* to, const void* from, size_t bytes) {
      return guarded(
          host, [&] { check(cudaMemcpy(to, from, bytes, cudaMemcpyDeviceToHost), "a download"); });
    },
    [](const ulpgate_host* host) {
      return guarded(host, [] {
        check(cudaDeviceSynchronize(), "a kernel");
        // Waiting does not report a launch that was refused.
        check(cudaGetLastError(), "a launch");
      });
    }};

#ifdef ULPGATE_CUDA_HOST

inline void open_device(const Host& host, const ulpgate_settings& settings, Backend& backend) {
  if (settings.device_index != 0) throw Unsupported("cuda-host has only device 0");
  const char* variable = std::getenv("ULPGATE_CUDA_HOST_SEED");
  const std::string_view text = variable != nullptr ? variable : "1";
  uint64_t seed = 0;
  const auto read = std::from_chars(text.begin(), text.end(), seed);
  if (read.ec != std::errc() || read.ptr != text.end()) {
    throw std::invalid_argument("ULPGATE_CUDA_HOST_SEED must be a whole number, not negative");
  }
  // Each problem starts from the seed, so that no result depends on what ran before it.
  for (auto& entry : backend.planners) {
    entry.second = [seed, plan = entry.second](const Call& call) {
      cuda_host::launcher.seed(seed);
      return plan(call);
    };
  }
  host.report("emulated", "cuda-host");
}

#else

// From 13010 to "13.1".
inline std::string dotted(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

inline std::string runtime_version() { return dotted(CUDART_VERSION); }

// A kernel that was compiled as the plugin's are, unless the plugin only calls libraries.
inline const void* sample_kernel = nullptr;

#ifdef __CUDACC__
namespace {
__global__ void empty_kernel() {}
[[maybe_unused]] const void* const registered_kernel = sample_kernel =
    reinterpret_cast<const void*>(empty_kernel);
}  // namespace
#endif

// What goes wrong while a GPU is opened is the machine's doing, and no kernel's.
inline void require(cudaError_t error, const std::string& trouble, const std::string& hint = "") {
  if (error != cudaSuccess) throw Unsupported(trouble + ": " + cudaGetErrorString(error) + hint);
}

// What changes the results on one model of GPU goes among the versions. A baseline then still gates
// the machine, and names the setting in a difference.
inline void report_settings(const Host& host, const cudaDeviceProp& properties) {
  host.report("version.multiprocessors", std::to_string(properties.multiProcessorCount));
  for (const char* variable : {"NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_SINGLE_PRECISION",
                               "CUBLAS_EMULATE_DOUBLE_PRECISION", "CUBLAS_EMULATION_STRATEGY",
                               "CUBLAS_FIXEDPOINT_EMULATION_MANTISSA_BIT_COUNT",
                               "CUBLAS_WORKSPACE_CONFIG", "CUDA_FORCE_PTX_JIT"}) {
    if (const char* value = std::getenv(variable); value != nullptr && *value != '\0')
      host.report(std::string("version.") + variable, value);
  }
}

// Reports the GPU, or throws Unsupported with what is missing.
inline void open_device(const Host& host, const ulpgate_settings& settings, Backend& /*backend*/) {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0) throw Unsupported("no NVIDIA driver was found");
  const std::string versions =
      " (driver for CUDA " + dotted(driver) + ", built with " + runtime_version() + ")";
  int count = 0;
  require(cudaGetDeviceCount(&count), "no usable GPU", versions);
  const std::string name = "GPU " + std::to_string(settings.device_index);
  if (settings.device_index >= count)
    throw Unsupported("there is no " + name + "; the last is " + std::to_string(count - 1));
  cudaDeviceProp properties;
  require(cudaGetDeviceProperties(&properties, settings.device_index), "cannot open " + name);
  require(cudaSetDevice(settings.device_index), "cannot open " + name);
  // A blocking stream: its kernels wait for the uploads, which use the default stream.
  require(cudaStreamCreate(&stream), "cannot open " + name);
  opened_capability = properties.major * 10 + properties.minor;
  const std::string capability = std::to_string(opened_capability);
  if (cudaFuncAttributes unused; sample_kernel != nullptr) {
    require(cudaFuncGetAttributes(&unused, sample_kernel),
            std::string("its kernels do not load on the ") + properties.name,
            versions + "; build them for sm_" + capability);
  }
  host.report("device", "gpu");
  host.report("gpu", "sm_" + capability);
  host.report("gpu_model", properties.name);
  host.report("version.CUDA runtime", runtime_version());
  host.report("version.CUDA driver", dotted(driver));
  // The runtime knows only the driver's API level, which many releases share.
  if (std::string release; std::ifstream("/sys/module/nvidia/version") >> release) {
    host.report("version.NVIDIA driver", release);
  }
  report_settings(host, properties);
}

#endif

// Puts the back end's tensors on the device. `then` runs once that is open.
inline void use_device(Backend& backend, const std::function<void(const Host&)>& then = {}) {
  backend.device = &device;
  backend.open = [&backend, then](const Host& host, const ulpgate_settings& settings) {
    open_device(host, settings, backend);
    if (then) then(host);
  };
}

}  // namespace ulpgate::sdk::gpu
