// The starter project's files are in starter/.
#include "baseline/store.h"
#include "cli/command.h"
#include "discovery/install.h"
#include "embedded.h"
#include "report/console.h"

namespace ulpgate {
namespace {

namespace fs = std::filesystem;

std::string with_prefix(std::string text) {
  constexpr std::string_view mark = "@PREFIX@";
  const size_t at = text.find(mark);
  return at == std::string::npos ? text : text.replace(at, mark.size(), install_prefix());
}

void require_free(const Path& file) {
  if (fs::exists(fs::symlink_status(file)))
    reject("{} exists, so nothing was written; name a new folder", printable(file.string()));
  for (Path folder = file.parent_path(); folder.has_relative_path();
       folder = folder.parent_path()) {
    if (fs::exists(fs::symlink_status(folder)) && !fs::is_directory(folder))
      reject("{} is no folder, so nothing was written", printable(folder.string()));
  }
}

int init(const Arguments& arguments) {
  if (arguments.paths.size() > 1) reject("name one folder");
  const Path folder = arguments.paths.empty() ? "" : arguments.paths.front();
  Console console;
  auto files = embedded;
  // A repository that is there already has its own.
  if (fs::exists(fs::symlink_status(folder / ".gitignore"))) files.erase(".gitignore");
  for (const auto& [name, text] : files) require_free(folder / name);
  if (!fs::is_directory(folder / "baselines")) require_free(folder / "baselines");
  for (const auto& [name, text] : files) {
    write_file(folder / name, with_prefix(text));
    console.line("wrote " + printable((folder / name).string()));
  }
  write_merge_attributes(folder / "baselines");
  // A relative path to the program would not hold in the new folder.
  const std::string program =
      shell_word(Path(arguments.program).has_parent_path()
                     ? fs::absolute(arguments.program).lexically_normal().string()
                     : arguments.program);
  console.line("\nNext:");
  if (!folder.empty()) console.line("  cd " + printable(shell_word(path_argument(folder))));
  console.line("  cmake -B build && cmake --build build");
  console.line(fmt::format("  {0} run\n  {0} baseline update", printable(program)));
  return exit_status::ok;
}

Command init_command() {
  return {"init",
          "Write a starter project for your own kernels",
          "  ulpgate init my-kernels",
          {{"FOLDER", "", "Where to write it (default: here); no file is overwritten",
            &Arguments::paths}},
          init};
}

const RegisterCommand registered_init(init_command);

}  // namespace

}  // namespace ulpgate
