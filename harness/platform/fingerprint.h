#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "support/json.h"

namespace ulpgate {

// What a worker really ran on, as it reported it.
struct Fingerprint {
  // device, arch, cpu, caches, isa and threads; for a GPU also gpu and gpu_model; and
  // emulated, with the emulator's name.
  std::map<std::string, std::string> hardware;
  // By library or driver.
  std::map<std::string, std::string> versions;

  bool operator==(const Fingerprint&) const = default;

  // Empty if it was not reported.
  std::string get(const std::string& key) const;
};

struct Difference {
  std::string key;
  std::string before;  // empty if it was not reported
  std::string now;

  bool operator==(const Difference&) const = default;
};

// The versions come first.
std::vector<Difference> differences(const Fingerprint& before, const Fingerprint& now);

nlohmann::ordered_json to_json(const Fingerprint& fingerprint);
Fingerprint read_fingerprint(const JsonNode& node);

// Where results come from.
struct Platform {
  std::string name;  // its folder among the baselines
  std::string backend;
  std::string version;  // of the back end's library
  std::string variant;
  Fingerprint fingerprint;
  // What a replay needs of the variant, beyond the fingerprint.
  std::string named_variant = {};
  std::string emulated_cpu = {};
  // What was tested. The commit is the project's, if it has one.
  std::string plugin_hash = {};
  std::string commit = {};
};

// "onednn-x86_64-avx2", "cublas-sm90"
std::string platform_name(const std::string& backend, const Fingerprint& fingerprint);
// Whether it has the form of the second.
bool names_a_gpu(const std::string& platform_name);
// Whether the name is safe as a folder's: letters, digits and ._+- after a letter or digit.
bool is_plain_name(const std::string& name);

inline bool is_python(const Path& plugin) { return plugin.extension() == ".py"; }
inline bool is_plugin_file(const Path& path) {
  return path.extension() == ".so" || is_python(path);
}

// A plain name that cannot be taken for a plugin's path.
inline bool is_backend_name(const std::string& name) {
  return is_plain_name(name) && !is_plugin_file(name);
}

}  // namespace ulpgate
