#pragma once

#include <string>
#include <ulpgate/call.hpp>

#include "common/gemm.h"

namespace ulpgate::kernels::openblas {

// Loads OpenBLAS with these settings, and reports those that hold. Throws Unsupported.
void load(const sdk::Host& host, const ulpgate_settings& settings);

// The family of kernels that it chose, such as "Haswell".
std::string core_name();

// y = first * second + beta * y
void gemm(const Gemm& gemm, const float* first, const float* second, float beta, float* y);
void gemm(const Gemm& gemm, const double* first, const double* second, double beta, double* y);

}  // namespace ulpgate::kernels::openblas
