// A back end in one variant, which has been started once to see what it really is.
#pragma once

#include "discovery/project.h"
#include "platform/fingerprint.h"
#include "worker/worker.h"

namespace ulpgate {

constexpr double default_timeout_seconds = 120;

struct TargetRequest {
  Words backends;  // names or paths; none for every usable production back end
  VariantRequest variants;
  std::string platform;  // overrides the name
  double timeout_seconds = default_timeout_seconds;
  int device = 0;
  ProjectFile project = {};
  std::string commit = {};
};

struct Target {
  std::string key;       // the platform's name, made unique within the run
  std::string argument;  // what --backend takes to select it
  Launch launch;
  Platform platform;
  Words options;  // that a case may set for it
  std::vector<Path> project_plugins = {};
  // Its `open` returned an error, so each of its instances fails with this.
  std::optional<std::string> open_error = {};

  // For another back end in the same variant. Throws InputError or Unavailable.
  Launch launch_of(const std::string& backend) const;
};

struct Targets {
  std::vector<Target> usable;
  Words left_out;  // with the reasons
};

// Throws InputError unless --platform is absent or safe as a folder's name.
void require_platform_name(const std::string& name);

// Throws InputError, or Unavailable if this machine lacks something that was asked for by name.
Targets find_targets(const TargetRequest& request);

// Throw Unavailable if the back end, or one that was asked for by name, did not open.
void require_opened(const Target& target);
void require_opened(const Targets& targets, const TargetRequest& request);

// The same back end with another thread count, ISA or emulated CPU, if it can run so.
std::optional<Target> neighbour(const Target& target, const Variant& variant);

// The project's plugins go by their files' names, before the shipped ones. Throws InputError.
Path find_plugin(const std::string& backend, const std::vector<Path>& project_plugins);

}  // namespace ulpgate
