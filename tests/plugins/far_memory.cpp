// A back end whose memory is not the host's, as a GPU's is not: the harness may only copy to it.
#include <cstring>
#include <ulpgate/plugin.hpp>

namespace {

using namespace ulpgate::sdk;

// A pointer with this bit set faults if anything but the "device" uses it.
constexpr uintptr_t far = uintptr_t{1} << 62;
bool sticky_error = false;

template <class T>
T* flipped(T* pointer) {
  return std::bit_cast<T*>(std::bit_cast<uintptr_t>(pointer) ^ far);
}

const ulpgate_device device = {
    sizeof device,
    kDLExtDev,
    []() -> void* { return nullptr; },
    [](const ulpgate_host* host, size_t bytes, void** memory) {
      return guarded(host, [&] {
        if (bytes > 1 << 20) throw std::bad_alloc();
        *memory = flipped(operator new(bytes));
      });
    },
    [](void* memory) { operator delete(flipped(memory)); },
    [](const ulpgate_host* host, void* to, const void* from, size_t bytes) {
      return guarded(host, [&] { std::memcpy(flipped(to), from, bytes); });
    },
    [](const ulpgate_host* host, void* to, const void* from, size_t bytes) {
      return guarded(host, [&] { std::memcpy(to, flipped(from), bytes); });
    },
    [](const ulpgate_host* host) {
      return guarded(host, [] {
        if (sticky_error) throw std::runtime_error("an illegal address");
      });
    }};

void add(const Call& call) {
  const std::string fault = call.options().text_or("fault", "");
  const float* a = flipped(call.input("a").data<float>());
  const float* b = flipped(call.input("b").data<float>());
  float* y = flipped(call.output().data<float>());
  const int64_t count = call.output().count();
  for (int64_t i = fault == "unwritten" ? 1 : 0; i < count; ++i) y[i] = a[i] + b[i];
  if (fault == "overrun") y[count] = 0;
  sticky_error = sticky_error || fault == "sticky";
}

}  // namespace

ULPGATE_PLUGIN("far", backend) {
  backend.device = &device;
  backend.options = {"fault"};
  backend.kernel("add", {Type::f32}, add);
}
