#include "report/console.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

namespace ulpgate {
namespace {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::atomic<std::chrono::steady_clock::time_point> last_put;

// A reader that has gone, such as `head`, must not stop the run.
void put(std::string_view text, std::FILE* stream = stdout) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
  last_put = std::chrono::steady_clock::now();
}

}  // namespace

Console::Console()
    : terminal_(isatty(STDOUT_FILENO) != 0 && environment("TERM") != "dumb"),
      colour_(terminal_ && environment("NO_COLOR").empty()) {}

std::string Console::paint(std::string_view text, Colour colour) const {
  return colour_ ? fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(colour), text)
                 : std::string(text);
}

void Console::erase_status() {
  if (has_status_) put("\r\x1b[K");
  has_status_ = false;
}

void Console::line(std::string_view text) {
  if (text_ != nullptr) {
    text_->append(text).push_back('\n');
    return;
  }
  erase_status();
  put(std::string(text) + "\n");
}

void Console::aside(std::string_view text) const {
  if (terminal_) put("\r\x1b[K");
  put(std::string(text) + "\n", stderr);
}

std::chrono::steady_clock::time_point Console::last_output() { return last_put; }

void Console::status(std::string_view text) {
  if (!terminal_) return;
  winsize window = {};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
  erase_status();
  put(text.substr(0, (window.ws_col > 0 ? window.ws_col : 80) - 1));
  has_status_ = true;
}

}  // namespace ulpgate
