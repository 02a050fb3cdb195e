// The ids of instance.h: how they are spelt, and read back.
#include <algorithm>
#include <charconv>

#include "cases/instance.h"
#include "cases/sweep.h"

namespace ulpgate {
namespace {

std::string id_word(const std::string& text) {
  std::string word;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool plain =
        std::isalnum(byte) != 0 || std::string_view("_./+-").find(c) != std::string::npos;
    word += plain ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return word;
}

// The number after `key`, which is taken off the end of the id.
std::optional<int64_t> take_number(std::string& id, const std::string& key) {
  const size_t start = id.rfind(key);
  int64_t number = -1;
  const char* end = id.data() + id.size();
  if (start == std::string::npos ||
      std::from_chars(id.data() + start + key.size(), end, number).ptr != end || number < 0)
    return std::nullopt;
  id.erase(start);
  return number;
}

}  // namespace

std::string Instance::id() const {
  std::string id = id_word(source->name) + ":" + name_of(dtype);
  if (id.starts_with('-')) id.replace(0, 1, "%2D");
  for (const auto& [name, value] : source->sweep)
    id += ":" + name + "=" + id_word(swept_text(value));
  return fmt::format("{}{}:seed={}", id, batch ? fmt::format(":batch={}", *batch) : "", seed);
}

std::string case_name_in(const std::string& id) {
  std::string name;
  for (size_t i = 0; i < id.size() && id[i] != ':'; ++i) {
    auto byte = static_cast<uint8_t>(id[i]);
    if (byte == '%' && i + 2 < id.size()) {
      std::from_chars(id.data() + i + 1, id.data() + i + 3, byte, 16);
      i += 2;
    }
    name += static_cast<char>(byte);
  }
  return name;
}

std::string name_and_type_in(const std::string& id) {
  return id.substr(0, id.find(':', id.find(':') + 1));
}

std::string seed_in(const std::string& id) { return id.substr(std::min(id.rfind(':'), id.size())); }

std::optional<Instance> instance_named(const std::string& id, const Case& source,
                                       const Platform& platform) {
  std::string rest = id;
  const std::optional<int64_t> seed = take_number(rest, ":seed=");
  const std::optional<int64_t> batch = take_number(rest, ":batch=");
  for (Instance instance : instances_on(source, platform)) {
    if (!seed || instance.batch.has_value() != batch.has_value()) break;
    instance.seed = *seed;
    instance.batch = batch;
    if (instance.id() == id) return instance;
  }
  return std::nullopt;
}

}  // namespace ulpgate
