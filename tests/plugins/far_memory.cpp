// A back end whose memory is not the host's, as a GPU's is not: the harness may only copy to it.
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>
#include <ulpgate/plugin.hpp>

namespace {

using namespace ulpgate::sdk;

// A pointer with this bit set faults if anything but the "device" uses it.
constexpr uintptr_t far = uintptr_t{1} << 62;
bool sticky_error = false;
std::map<const std::byte*, size_t> allocations;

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
        void* near = operator new(bytes);
        allocations[static_cast<std::byte*>(near)] = bytes;
        *memory = flipped(near);
      });
    },
    [](void* memory) {
      allocations.erase(static_cast<std::byte*>(flipped(memory)));
      operator delete(flipped(memory));
    },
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

// All that a sanitizer knows.
bool is_allocated(const float* address) {
  const auto* byte = reinterpret_cast<const std::byte*>(address);
  return std::ranges::any_of(allocations, [&](const auto& allocation) {
    return byte >= allocation.first && byte < allocation.first + allocation.second;
  });
}

// With FAR_GPU, it is a GPU that notes each process in that file. FAR_EXCLUSIVE admits one at a
// time.
void open_gpu(const Host& host, const ulpgate_settings& /*settings*/) {
  const char* log = std::getenv("FAR_GPU");
  if (log == nullptr) return;
  host.report("device", "gpu");
  const int file = open(log, O_WRONLY | O_CREAT | O_APPEND, 0600);
  const bool alone = flock(file, LOCK_EX | LOCK_NB) == 0;
  dprintf(file, alone ? "alone\n" : "beside another\n");
  if (!alone && std::getenv("FAR_EXCLUSIVE") != nullptr) throw Unsupported("the GPU is busy");
}

void add(const Call& call) {
  const std::string fault = call.options().text_or("fault", "");
  const float* a = flipped(call.input("a").data<float>());
  const float* b = flipped(call.input("b").data<float>());
  float* y = flipped(call.output().data<float>());
  const int64_t count = call.output().count();
  for (int64_t i = fault == "unwritten" ? 1 : 0; i < count; ++i) y[i] = a[i] + b[i];
  if (fault == "overrun") y[count] = 0;
  if (fault == "overread" && !is_allocated(a + count)) throw std::runtime_error("an invalid read");
  if (fault == "scratch") flipped(call.allocate<float>(count))[count] = 0;
  if (fault == "varies" && !call.deterministic()) call.report("nondeterministic", "atomics");
  // Passes within a wide tolerance, and is the same for other data.
  if (fault == "constant") std::fill_n(y, count, 0);
  sticky_error = sticky_error || fault == "sticky";
}

}  // namespace

ULPGATE_PLUGIN("far", backend) {
  backend.device = &device;
  backend.open = open_gpu;
  backend.options = {"fault"};
  backend.kernel("add", {Type::f32}, add);
}
