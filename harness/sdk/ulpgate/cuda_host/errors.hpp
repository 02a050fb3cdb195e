// CUDA's error codes, with what cuda-host knows of the cause behind CUDA's own words.
#pragma once

#include <array>
#include <cstdarg>
#include <cstdio>
#include <ulpgate/cuda_host/launcher.hpp>

// NOLINTBEGIN(readability-identifier-naming): these are CUDA's names.
enum cudaError {
  cudaSuccess = 0,
  cudaErrorInvalidValue = 1,
  cudaErrorMemoryAllocation = 2,
  cudaErrorInvalidConfiguration = 9,
  cudaErrorNoDevice = 100,
  cudaErrorInvalidDevice = 101,
  cudaErrorNotReady = 600,
  cudaErrorIllegalAddress = 700,
  cudaErrorLaunchOutOfResources = 701,
  cudaErrorMisalignedAddress = 716,
  cudaErrorLaunchFailure = 719,
  cudaErrorNotSupported = 801,
  cudaErrorUnknown = 999
};
using cudaError_t = cudaError;
// NOLINTEND(readability-identifier-naming)

namespace ulpgate::sdk::cuda_host {

struct ErrorInfo {
  cudaError_t code;
  const char* name;
  const char* text;
};

inline constexpr auto error_table = std::to_array<ErrorInfo>(
    {{cudaSuccess, "cudaSuccess", "no error"},
     {cudaErrorInvalidValue, "cudaErrorInvalidValue", "invalid argument"},
     {cudaErrorMemoryAllocation, "cudaErrorMemoryAllocation", "out of memory"},
     {cudaErrorInvalidConfiguration, "cudaErrorInvalidConfiguration",
      "invalid configuration argument"},
     {cudaErrorNoDevice, "cudaErrorNoDevice", "no CUDA-capable device is detected"},
     {cudaErrorInvalidDevice, "cudaErrorInvalidDevice", "invalid device ordinal"},
     {cudaErrorNotReady, "cudaErrorNotReady", "device not ready"},
     {cudaErrorIllegalAddress, "cudaErrorIllegalAddress",
      "an illegal memory access was encountered"},
     {cudaErrorLaunchOutOfResources, "cudaErrorLaunchOutOfResources",
      "too many resources requested for launch"},
     {cudaErrorMisalignedAddress, "cudaErrorMisalignedAddress", "misaligned address"},
     {cudaErrorLaunchFailure, "cudaErrorLaunchFailure", "unspecified launch failure"},
     {cudaErrorNotSupported, "cudaErrorNotSupported", "operation not supported"},
     {cudaErrorUnknown, "cudaErrorUnknown", "unknown error"}});

inline const ErrorInfo& error_info(cudaError_t code) {
  for (const ErrorInfo& info : error_table) {
    if (info.code == code) return info;
  }
  return error_table.back();
}

// Reading the last error clears it. A sticky one comes back from every later call.
inline cudaError_t last_error = cudaSuccess;
inline cudaError_t sticky_error = cudaSuccess;

// Every CUDA file compiles the messages, and sums of std::strings would double the time it takes.
using Text = std::array<char, 768>;

[[gnu::format(printf, 1, 2)]] inline Text formatted(const char* format, ...) {
  Text text;
  va_list values;
  va_start(values, format);
  std::vsnprintf(text.data(), text.size(), format, values);
  va_end(values);
  return text;
}

inline Text spelled(const dim3& at) { return formatted("(%u, %u, %u)", at.x, at.y, at.z); }

// The latest error, and its text with the cause.
inline cudaError_t explained_error = cudaSuccess;
inline Text explanation = {"no error"};
// Only the translator knows a kernel's own name.
inline const char* kernel_name = "the kernel";

// Fails one call, and leaves the device usable.
[[gnu::cold]] inline cudaError_t refuse(cudaError_t code, const Text& cause = {}) {
  if (sticky_error != cudaSuccess) return sticky_error;
  explained_error = code;
  explanation = formatted("%s%s%s", error_info(code).text, cause[0] != 0 ? ": " : "", cause.data());
  return last_error = code;
}

[[gnu::cold]] inline void break_device(cudaError_t code, const Text& cause) {
  sticky_error = refuse(code, formatted("in %s, %s", kernel_name, cause.data()));
  last_error = cudaSuccess;
}

// Ends the launch, because the running thread `does` something.
[[noreturn, gnu::cold]] inline void fault(cudaError_t code, const Text& does) {
  break_device(code, formatted("thread %s of block %s %s", spelled(threadIdx).data(),
                               spelled(blockIdx).data(), does.data()));
  launcher.abandon();
}

}  // namespace ulpgate::sdk::cuda_host

// NOLINTBEGIN(readability-identifier-naming): these are CUDA's names.
inline const char* cudaGetErrorName(cudaError_t error) {
  return ulpgate::sdk::cuda_host::error_info(error).name;
}

inline const char* cudaGetErrorString(cudaError_t error) {
  using namespace ulpgate::sdk::cuda_host;
  return error == explained_error ? explanation.data() : error_info(error).text;
}

inline cudaError_t cudaDeviceSynchronize() { return ulpgate::sdk::cuda_host::sticky_error; }

inline cudaError_t cudaPeekAtLastError() {
  using namespace ulpgate::sdk::cuda_host;
  return sticky_error != cudaSuccess ? sticky_error : last_error;
}

inline cudaError_t cudaGetLastError() {
  const cudaError_t error = cudaPeekAtLastError();
  ulpgate::sdk::cuda_host::last_error = cudaSuccess;
  return error;
}
// NOLINTEND(readability-identifier-naming)
