// A matmul whose source code is the file library.txt in the working folder, so that a test can
// commit its versions without a compiler. Each line is a setting and its value.
#include <unistd.h>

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

void matmul(const Call& call) {
  const TensorView a = call.input("a");
  const TensorView b = call.input("b");
  const int64_t inner = b.shape()[0];
  const int64_t columns = b.shape()[1];
  const bool small_cache = sysconf(_SC_LEVEL2_CACHE_SIZE) < (1 << 20);
  const bool backwards = setting("backwards") != 0 || happens(setting("atomics")) ||
                         (setting("blocks_by_cache") != 0 && small_cache && inner > 64);
  const double loss = setting("loss", 1);
  auto* y = call.output().data<float>();
  for (int64_t i = 0; i < call.output().count(); ++i) {
    float sum = 0;
    double exact = 0;
    for (int64_t step = 0; step < inner; ++step) {
      const int64_t k = backwards ? inner - 1 - step : step;
      const double term = double{a.data<float>()[i / columns * inner + k]} *
                          b.data<float>()[k * columns + i % columns];
      sum += static_cast<float>(term);
      exact += term;
    }
    // A quarter of a running sum's error, which leaves room to lose some within the budget.
    y[i] = static_cast<float>(exact + (sum - exact) * loss / 4);
  }
  if (happens(setting("race"))) y[0] += 1;
}

}  // namespace

ULPGATE_PLUGIN("evolving", backend) {
  backend.open = [](const Host& host, const ulpgate_settings& /*settings*/) {
    host.report("version", std::to_string(static_cast<int>(setting("version", 1))));
    if (setting("broken") != 0) throw std::runtime_error("it does not open");
  };
  if (setting("deleted") == 0) backend.kernel("matmul", {Type::f32}, matmul);
  backend.kernel("relu", {Type::f32}, [](const Call& call) {
    for (int64_t i = 0; i < call.output().count(); ++i)
      call.output().data<float>()[i] = std::max(call.input("x").data<float>()[i], 0.0F);
  });
}
