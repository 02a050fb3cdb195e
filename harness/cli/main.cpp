#include <fcntl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>

#include "cli/flags.h"
#include "report/progress.h"
#include "support/allocator.h"
#include "support/error.h"
#include "support/interrupt.h"

namespace ulpgate {
namespace {

// An empty value is usually a shell variable that was not set.
const CLI::Validator not_empty(
    [](const std::string& value) { return value.empty() ? "the value is empty" : ""; }, "");

void add_flag(CLI::App& app, const Flag& flag, Arguments& arguments) {
  std::visit(
      [&]<class Value>(Value Arguments::*field) {
        if constexpr (std::is_same_v<Value, bool>) {
          app.add_flag(flag.name, arguments.*field, flag.help);
        } else {
          CLI::Option* option = app.add_option(flag.name, arguments.*field, flag.help);
          option->type_name(flag.value)->check(not_empty);
          if (flag.name.starts_with('-')) option->allow_extra_args(false);
          if (flag.value.ends_with(",...")) option->join(',');
        }
      },
      flag.field);
}

void add_command(CLI::App& app, const Command& command, Arguments& arguments) {
  // Unknown words are let through, so that the error can name the nearest valid one.
  app.allow_extras()->require_subcommand(0, 1);
  if (!command.examples.empty()) app.footer("Examples:\n" + command.examples);
  for (const Flag& flag : command.flags) add_flag(app, flag, arguments);
  for (const Command& child : command.subcommands) {
    add_command(*app.add_subcommand(child.name, child.summary), child, arguments);
  }
}

int fail(const std::exception& error, int status) {
  std::fprintf(stderr, "ulpgate: %s\n", error.what());
  return status;
}

int perform(const Command& command, Arguments& arguments) {
  try {
    apply_project_file(arguments, command.flags);
    const int status = command.action(arguments);
    return arguments.bisect && status == exit_status::bad_input ? exit_status::untestable : status;
  } catch (const std::runtime_error& error) {
    if (!arguments.bisect) throw;
    return fail(error, exit_status::untestable);
  }
}

int dispatch(const CLI::App& app, const Command& command, Arguments& arguments) {
  Words commands;
  Words flags = {"--help"};
  for (const Command& child : command.subcommands) commands.push_back(child.name);
  for (const Flag& flag : command.flags) {
    if (flag.name.starts_with('-')) flags.push_back(flag.name);
  }
  for (const std::string& word : app.remaining()) {
    if (word == "--") continue;
    if (word.starts_with('-'))
      throw InputError(unknown_word("flag", word.substr(0, word.find('=')), flags));
    throw InputError(unknown_word(commands.empty() ? "argument" : "command", word, commands));
  }
  if (command.action) return perform(command, arguments);
  for (const Command& child : command.subcommands) {
    if (app.got_subcommand(child.name))
      return dispatch(*app.get_subcommand(child.name), child, arguments);
  }
  reject("name a command: {}; --help says what each does", join(commands, ", "));
}

int parse_and_run(int argc, char** argv) {
  Command root = {
      .name = "ulpgate",
      .summary =
          "Judges numerical kernels against a wide reference, and diffs them against baselines.",
      .examples =
          "  ulpgate run\n  ulpgate baseline update\n\n"
          "Exit status: 0 all is well; 1 a result failed; 2 bad usage or input, or nothing\n"
          "was run; 3 this machine lacks something that was asked for by name."};
  for (const auto make : RegisterCommand::all()) root.subcommands.push_back(make());
  std::ranges::sort(root.subcommands, {}, &Command::name);
  Arguments arguments;
  arguments.program = argv[0];
  arguments.command_line.assign(argv, argv + argc);
  CLI::App app(root.summary, root.name);
  app.set_version_flag("--version", "ulpgate " ULPGATE_VERSION);
  add_command(app, root, arguments);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& success) {
    return app.exit(success);
  }
  const Progress progress;
  return dispatch(app, root, arguments);
}

}  // namespace
}  // namespace ulpgate

int main(int argc, char** argv) {
  // A closed standard stream would lend its number to the next file that is opened.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
  // Both then come back as errors from write.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  ulpgate::keep_freed_memory();
  try {
    return ulpgate::parse_and_run(argc, argv);
  } catch (const ulpgate::Interrupted&) {
    return 128 + ulpgate::interrupt_signal();
  } catch (const ulpgate::Unavailable& error) {
    return ulpgate::fail(error, ulpgate::exit_status::unavailable);
  } catch (const std::exception& error) {
    return ulpgate::fail(error, ulpgate::exit_status::bad_input);
  }
}
