// The device side of a CUDA plugin. With ULPGATE_CUDA_HOST defined, a plain C++ compiler builds
// the same plugin for the CPU, with no toolkit. docs/cuda.md has an example.
#pragma once

#include <charconv>
#include <cstdlib>
#include <fstream>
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

// Reports the GPU, or throws Unsupported with what is missing.
inline void open_device(const Host& host, const ulpgate_settings& settings, Backend& /*backend*/) {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0) throw Unsupported("no NVIDIA driver was found");
  int count = 0;
  if (const cudaError_t error = cudaGetDeviceCount(&count); error != cudaSuccess) {
    throw Unsupported(std::string("no usable GPU: ") + cudaGetErrorString(error) +
                      " (driver for CUDA " + dotted(driver) + ", built with " + runtime_version() +
                      ")");
  }
  if (settings.device_index >= count) {
    throw Unsupported("there is no GPU " + std::to_string(settings.device_index) +
                      "; the last is " + std::to_string(count - 1));
  }
  cudaDeviceProp properties;
  check(cudaGetDeviceProperties(&properties, settings.device_index), "reading the GPU's name");
  check(cudaSetDevice(settings.device_index), "choosing the GPU");
  // A blocking stream: its kernels wait for the uploads, which use the default stream.
  check(cudaStreamCreate(&stream), "creating a stream");
  host.report("device", "gpu");
  host.report("gpu", "sm_" + std::to_string(properties.major * 10 + properties.minor));
  host.report("gpu_model", properties.name);
  host.report("version.CUDA runtime", runtime_version());
  host.report("version.CUDA driver", dotted(driver));
  // The runtime knows only the driver's API level, which many releases share.
  if (std::string release; std::ifstream("/sys/module/nvidia/version") >> release) {
    host.report("version.NVIDIA driver", release);
  }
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
