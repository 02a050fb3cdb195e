#include "openblas/library.h"

#include <dlfcn.h>

#include <cstdlib>
#include <sstream>

#include "architecture/architectures.h"

namespace ulpgate::kernels::openblas {
namespace {

void* library = nullptr;

template <class Signature>
Signature* symbol(const char* name) {
  void* address = dlsym(library, name);
  if (address == nullptr) throw sdk::Unsupported(std::string("OpenBLAS has no ") + name);
  return reinterpret_cast<Signature*>(address);
}

bool is_on_arm() { return own_architecture().name == "aarch64"; }

void ask_for(const Isa& isa) {
  // Most Arm CPUs have kernels of their own for one ISA, and a replay must get those again.
  if (is_on_arm() && isa.name == best_isa()) return;
  if (isa.openblas_cores.empty()) throw sdk::Unsupported("OpenBLAS has no kernels for " + isa.name);
  setenv("OPENBLAS_CORETYPE", isa.openblas_cores.front().c_str(), 1);
}

std::string effective_isa() {
  std::string found = is_on_arm() ? "neon" : "generic";
  for (const Isa& isa : own_architecture().isas) {
    if (is_among(isa.openblas_cores, core_name()) && (isa.is_usable || isa.sve_bytes == 0))
      found = isa.name;
  }
  return found;
}

// From "OpenBLAS 0.3.21 DYNAMIC_ARCH ...".
std::string version() {
  std::string word;
  std::istringstream(symbol<const char*()>("openblas_get_config")()) >> word >> word;
  return word;
}

template <class Real>
void call_gemm(const char* name, const Gemm& gemm, const Real* first, const Real* second, Real beta,
               Real* y) {
  // The values of CBLAS's enums.
  constexpr int column_major = 102;
  const auto operation = [](const GemmOperand& operand) { return operand.transposed ? 112 : 111; };
  static const auto function = symbol<void(int, int, int, int, int, int, Real, const Real*, int,
                                           const Real*, int, Real, Real*, int)>(name);
  function(column_major, operation(gemm.first), operation(gemm.second), gemm.m, gemm.n, gemm.k, 1,
           first, gemm.first.leading, second, gemm.second.leading, beta, y, gemm.leading_y);
}

}  // namespace

void load(const sdk::Host& host, const ulpgate_settings& settings) {
  if (settings.isa != nullptr) ask_for(*find_isa(own_architecture(), settings.isa));
  setenv("OPENBLAS_NUM_THREADS", std::to_string(settings.threads).c_str(), 1);
  // The least that it allows: idle threads would otherwise spin for 2^26 cycles.
  setenv("OPENBLAS_THREAD_TIMEOUT", "4", 0);
  library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw sdk::Unsupported(dlerror());
  // Unlike the variable, this may exceed the number of cores.
  symbol<void(int)>("openblas_set_num_threads")(settings.threads);
  host.report("library", "OpenBLAS");
  host.report("version", version());
  host.report("isa", effective_isa());
  host.report("threads", std::to_string(symbol<int()>("openblas_get_num_threads")()));
}

std::string core_name() { return symbol<const char*()>("openblas_get_corename")(); }

void gemm(const Gemm& gemm, const float* first, const float* second, float beta, float* y) {
  call_gemm("cblas_sgemm", gemm, first, second, beta, y);
}

void gemm(const Gemm& gemm, const double* first, const double* second, double beta, double* y) {
  call_gemm("cblas_dgemm", gemm, first, second, beta, y);
}

}  // namespace ulpgate::kernels::openblas
