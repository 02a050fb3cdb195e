#include "worker/protocol.h"

#include <sys/socket.h>

#include <cstring>
#include <nlohmann/json.hpp>

namespace ulpgate {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BufferSlot, number, offset, capacity, bytes, tail)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WireTensor, name, type_code, bits, shape, strides, flags, alias,
                                   slot, scale, zero_point, block)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WireAttribute, name, is_text, text, integers, reals, is_list)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WireStep, op, attributes, input)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WireProblem, op, inputs, outputs, attributes, epilogue, options,
                                   scratch_limit, flags)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Reply, status, facts, overruns, changed_modes)

namespace {

using nlohmann::json;

// A kernel that scribbles on its worker can make it send anything.
constexpr uint32_t longest_message = 64 << 20;

void send_message(int socket, const json& message) {
  uint32_t length = 0;
  std::vector<uint8_t> bytes(sizeof length);
  json::to_cbor(message, bytes);
  length = bytes.size() - sizeof length;
  std::memcpy(bytes.data(), &length, sizeof length);
  for (size_t sent = 0; sent < bytes.size();) {
    const ssize_t count = ::send(socket, bytes.data() + sent, bytes.size() - sent, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;
    sent += std::max<ssize_t>(count, 0);
  }
}

bool receive_bytes(int socket, void* bytes, size_t size, const std::function<void()>& wait) {
  for (size_t received = 0; received < size;) {
    wait();
    const ssize_t count = recv(socket, static_cast<char*>(bytes) + received, size - received, 0);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    received += std::max<ssize_t>(count, 0);
  }
  return true;
}

std::optional<json> receive_message(int socket, const std::function<void()>& wait) {
  uint32_t length = 0;
  if (!receive_bytes(socket, &length, sizeof length, wait) || length > longest_message) return {};
  std::vector<uint8_t> bytes(length);
  if (!receive_bytes(socket, bytes.data(), length, wait)) return {};
  json message = json::from_cbor(bytes, true, false);
  if (message.is_discarded()) return {};
  return std::make_optional(std::move(message));
}

}  // namespace

const char* const protocol_version = ULPGATE_PROTOCOL;

std::string Reply::fact(const std::string& key) const {
  const std::vector<std::string> values = all(key);
  return values.empty() ? "" : values.back();
}

std::vector<std::string> Reply::all(const std::string& key) const {
  std::vector<std::string> values;
  for (const auto& [name, value] : facts) {
    if (name == key) values.push_back(value);
  }
  return values;
}

void send(int socket, const Request& request) {
  json message;
  if (const auto* problem = std::get_if<WireProblem>(&request)) message = *problem;
  if (const auto* execute = std::get_if<Execute>(&request)) message = execute->padding;
  send_message(socket, message);
}

void send(int socket, const Reply& reply) { send_message(socket, reply); }

bool receive(int socket, Request& request) {
  const std::optional<json> message = receive_message(socket, [] {});
  if (!message) return false;
  request = message->is_object()   ? Request(message->get<WireProblem>())
            : message->is_number() ? Request(Execute{message->get<Padding>()})
                                   : Request(Release());
  return true;
}

bool receive(int socket, Reply& reply, const std::function<void()>& wait) {
  const std::optional<json> message = receive_message(socket, wait);
  if (message) message->get_to(reply);
  return message.has_value();
}

}  // namespace ulpgate
