// Standard output, with colour and a status line where it is a terminal.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace ulpgate {

enum class Colour { red = 31, green = 32, yellow = 33, bold = 1, faint = 2 };

class Console {
 public:
  Console();
  // Appends plain lines to the text instead.
  explicit Console(std::string& text) : terminal_(false), colour_(false), text_(&text) {}

  std::string paint(std::string_view text, Colour colour) const;

  void line(std::string_view text);
  // Stays at the bottom until the next line or status. Only on a terminal.
  void status(std::string_view text);
  // A line on standard error, from any thread.
  void aside(std::string_view text) const;

  // When any console last printed anything.
  static std::chrono::steady_clock::time_point last_output();

 private:
  void erase_status();

  bool terminal_;
  bool colour_;
  std::string* text_ = nullptr;
  bool has_status_ = false;
};

}  // namespace ulpgate
