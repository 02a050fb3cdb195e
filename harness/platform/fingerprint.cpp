#include "platform/fingerprint.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace ulpgate {
namespace {

using Entries = std::map<std::string, std::string>;

void add_differences(std::vector<Difference>& changes, const Entries& before, const Entries& now) {
  Entries both = before;
  both.insert(now.begin(), now.end());
  for (const auto& entry : both) {
    const auto value = [&](const Entries& in) {
      return in.contains(entry.first) ? in.at(entry.first) : "";
    };
    if (value(before) == value(now)) continue;
    changes.push_back({entry.first, value(before), value(now)});
  }
}

}  // namespace

std::string Fingerprint::get(const std::string& key) const {
  return hardware.contains(key) ? hardware.at(key) : "";
}

std::vector<Difference> differences(const Fingerprint& before, const Fingerprint& now) {
  std::vector<Difference> changes;
  add_differences(changes, before.versions, now.versions);
  add_differences(changes, before.hardware, now.hardware);
  return changes;
}

nlohmann::ordered_json to_json(const Fingerprint& fingerprint) {
  nlohmann::ordered_json json = fingerprint.hardware;
  json["versions"] = fingerprint.versions;
  return json;
}

Fingerprint read_fingerprint(const JsonNode& node) {
  Fingerprint fingerprint;
  for (const auto& [key, value] : node.members()) {
    if (key != "versions") fingerprint.hardware[key] = value.text();
  }
  for (const auto& [library, version] : node.at("versions").members()) {
    fingerprint.versions[library] = version.text();
  }
  return fingerprint;
}

std::string platform_name(const std::string& backend, const Fingerprint& fingerprint) {
  std::string gpu = fingerprint.get("gpu");
  std::erase(gpu, '_');
  return backend + "-" +
         (gpu.empty() ? fingerprint.get("arch") + "-" + fingerprint.get("isa") : gpu);
}

bool names_a_gpu(const std::string& platform_name) {
  return glob_match("*-sm[0-9]*", platform_name);
}

bool is_plain_name(const std::string& name) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '+' || c == '-';
  };
  return !name.empty() && name.size() <= 200 && std::ranges::all_of(name, plain) &&
         std::isalnum(name.front()) != 0;
}

}  // namespace ulpgate
