// Commands describe their flags as data; only main.cpp knows the parsing library.
#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "schedule/schedule.h"

namespace ulpgate {

namespace exit_status {
constexpr int ok = 0;
constexpr int failed = 1;
constexpr int bad_input = 2;
constexpr int unavailable = 3;
constexpr int untestable = 125;  // what `git bisect run` skips
}  // namespace exit_status

// Everything that any command can be told.
struct Arguments {
  std::string program;
  Words command_line;
  Words paths;
  Words backends;
  Words filters;
  std::string threads;
  std::string isas;
  std::string cpus;
  std::string gpus;
  std::string variants;
  std::string seeds;
  std::string repeats;
  std::string workers;
  std::string fail_on;
  std::string reason;
  std::string time;
  std::string batch_sizes;
  std::string artifacts;
  std::string output;
  Words cases;
  Words after;
  bool in_process = false;
  bool bisect = false;
  ProjectFile project;
  std::string jobs;
  std::string timeout;
  std::string shard;
  std::string baselines;
  std::string platform;
  std::string device;
  std::string op;
  std::string formula;
  std::string dtype;
  std::string tolerance;
  std::string arithmetic;
  std::string json;
  std::string junit;
  std::string html;
  std::string markdown;
  bool annotations = false;
  bool ops = false;
  bool strict = false;
  bool rejudge = false;
  bool verbose = false;
  bool dry_run = false;
  bool accept_regressions = false;
};

struct Flag {
  std::string name;   // without dashes, it is positional
  std::string value;  // what --help calls its value
  std::string help;
  std::variant<bool Arguments::*, std::string Arguments::*, Words Arguments::*> field;
};

using Flags = std::vector<Flag>;

struct Command {
  std::string name;
  std::string summary;
  std::string examples = {};
  Flags flags = {};
  std::function<int(const Arguments&)> action = {};
  std::vector<Command> subcommands = {};
};

// Each file in this folder registers its own.
struct RegisterCommand {
  explicit RegisterCommand(Command (*make)()) { all().push_back(make); }

  static std::vector<Command (*)()>& all() {
    static std::vector<Command (*)()> makers;
    return makers;
  }
};

}  // namespace ulpgate
