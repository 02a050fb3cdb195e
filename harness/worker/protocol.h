// What the harness and a worker say to each other over a socket. Both come from the same sources,
// so nothing here is a stable format. They may be of two architectures.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace ulpgate {

// A digest of this file, which a worker reports as the fact "protocol".
extern const char* const protocol_version;

// The descriptors that a worker inherits.
constexpr int socket_descriptor = 3;
constexpr int memory_descriptor = 4;
constexpr int crash_pipe_descriptor = 5;

// Where a tensor lies in the shared memory.
struct BufferSlot {
  int64_t number = 0;
  int64_t offset = 0;  // in the file
  int64_t capacity = 0;
  int64_t bytes = 0;
  int64_t tail = 0;  // the least number of canary bytes after it
};

struct WireTensor {
  std::string name;
  uint8_t type_code = 0;  // DLPack's
  uint8_t bits = 0;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  uint32_t flags = 0;
  std::string alias;
  BufferSlot slot;
  std::string scale;
  std::string zero_point;
  std::vector<int64_t> block;
};

struct WireAttribute {
  std::string name;
  bool is_text = false;
  std::string text = {};
  std::vector<int64_t> integers = {};
  std::vector<double> reals = {};
  bool is_list = false;
};

struct WireStep {
  std::string op;
  std::vector<WireAttribute> attributes;
  std::string input;
};

struct WireProblem {
  std::string op;
  std::vector<WireTensor> inputs;
  std::vector<WireTensor> outputs;
  std::vector<WireAttribute> attributes;
  std::vector<WireStep> epilogue;
  std::vector<WireAttribute> options;
  int64_t scratch_limit = 0;
  uint32_t flags = 0;
};

// What surrounds the buffers of a call. padding.h says why there are two kinds.
enum class Padding { nans, numbers };

struct Execute {
  Padding padding;
};

struct Release {};

// A worker first replies unasked, with its facts. Then a problem asks it to prepare, and the other
// requests are about the last problem.
using Request = std::variant<Release, Execute, WireProblem>;

// Beside the ABI's statuses.
constexpr int32_t status_bad_plugin = -1;

enum class Side { before, after };

// The bits of Reply::changed_modes.
namespace float_mode {
constexpr uint32_t rounding = 1;
constexpr uint32_t flush_to_zero = 2;
constexpr uint32_t other = 4;
}  // namespace float_mode

struct Reply {
  int32_t status = 0;
  std::vector<std::pair<std::string, std::string>> facts = {};
  // The scratch buffers, by their numbers from 1, beyond which the kernel wrote.
  std::vector<std::pair<int64_t, Side>> overruns = {};
  // What the plugin left changed in the floating-point state, which the worker has restored.
  uint32_t changed_modes = 0;

  // The last one reported, or "".
  std::string fact(const std::string& key) const;
  std::vector<std::string> all(const std::string& key) const;
};

// A peer that has gone is noticed by the next receive, which then gives false.
// `wait` is called before each read, and may throw.
void send(int socket, const Request& request);
void send(int socket, const Reply& reply);
bool receive(int socket, Request& request);
bool receive(int socket, Reply& reply, const std::function<void()>& wait);

}  // namespace ulpgate
