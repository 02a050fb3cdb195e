// Kernels whose source code is the file library.txt in the working folder, so that a test can
// commit its versions without a compiler. Each line is a setting and its value.
#include <unistd.h>
#include <algorithm>

#include <cmath>
#include <fstream>
#include <map>
#include <random>
#include <ulpgate/plugin.hpp>

namespace {

using namespace ulpgate::sdk;

double setting(const std::string& name, double otherwise = 0) {
  static const auto settings = [] {
    std::map<std::string, double> found;
    std::ifstream file("library.txt");
    for (std::string key; file >> key;) file >> found[key];
    return found;
  }();
  return settings.contains(name) ? settings.at(name) : otherwise;
}

// As a race does, these differ between processes.
bool happens(double share) {
  static std::mt19937 dice(std::random_device{}());
  return std::bernoulli_distribution(share)(dice);
}

// It has a quarter of a running sum's error, which leaves room to lose some within the budget.
template <class Term>
float sum_of(int64_t count, bool backwards, Term term) {
  static const double loss = setting("loss", 1);
  float sum = 0;
  double exact = 0;
  for (int64_t step = 0; step < count; ++step) {
    const double value = term(backwards ? count - 1 - step : step);
    sum += static_cast<float>(value);
    exact += value;
  }
  return static_cast<float>(exact + (sum - exact) * loss / 4);
}

void matmul(const Call& call) {
  const TensorView a = call.input("a");
  const TensorView b = call.input("b");
  const int64_t inner = b.shape()[0];
  const int64_t columns = b.shape()[1];
  const bool small_cache = sysconf(_SC_LEVEL2_CACHE_SIZE) < (1 << 20);
  const bool backwards = setting("backwards") != 0 || happens(setting("atomics")) ||
                         (setting("blocks_by_cache") != 0 && small_cache && inner > 64);
  auto* y = call.output().data<float>();
  for (int64_t i = 0; i < call.output().count(); ++i) {
    y[i] = sum_of(inner, backwards, [&](int64_t k) {
      return double{a.data<float>()[i / columns * inner + k]} *
             b.data<float>()[k * columns + i % columns];
    });
  }
  if (happens(setting("race"))) y[0] += 1;
}

// The values of a row share the error of its sums.
void normalise(const Call& call) {
  const TensorView input = call.input("x");
  const int64_t length = input.shape().back();
  const bool is_softmax = call.op() == "softmax";
  for (int64_t row = 0; row < input.count(); row += length) {
    const float* x = input.data<float>() + row;
    const auto mean_of = [&](auto term) {
      return sum_of(length, setting("backwards") != 0, term) / static_cast<float>(length);
    };
    const float largest = *std::max_element(x, x + length);
    const float mean =
        mean_of([&](int64_t k) { return is_softmax ? std::exp(x[k] - largest) : x[k]; });
    const float variance = mean_of([&](int64_t k) { return (x[k] - mean) * (x[k] - mean); });
    for (int64_t k = 0; k < length; ++k) {
      call.output().data<float>()[row + k] =
          is_softmax
              ? std::exp(x[k] - largest) / (mean * static_cast<float>(length))
              : (x[k] - mean) / std::sqrt(variance + 1e-5F) * call.input("scale").data<float>()[k];
    }
  }
}

}  // namespace

ULPGATE_PLUGIN("evolving", backend) {
  backend.open = [](const Host& host, const ulpgate_settings& /*settings*/) {
    host.report("version", std::to_string(static_cast<int>(setting("version", 1))));
    if (setting("broken") != 0) throw std::runtime_error("it does not open");
  };
  if (setting("deleted") == 0) backend.kernel("matmul", {Type::f32}, matmul);
  backend.kernel("softmax", {Type::f32}, normalise);
  backend.kernel("layer_norm", {Type::f32}, normalise);
}
