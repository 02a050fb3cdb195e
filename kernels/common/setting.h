#pragma once

#include <algorithm>
#include <cstdlib>
#include <ulpgate/call.hpp>

namespace ulpgate::kernels {

// A choice among words: by a case's option, or else by the environment, or else the first.
struct Setting {
  std::string option;
  std::string variable;
  std::vector<std::string> words;

  // The position of the chosen word. Throws for an unknown one.
  template <class Enum>
  Enum read(const sdk::Call& call) const {
    const char* inherited = std::getenv(variable.c_str());
    const std::string word = call.options().text_or(option, inherited != nullptr ? inherited : "");
    if (word.empty()) return Enum{};
    const auto found = std::find(words.begin(), words.end(), word);
    if (found != words.end()) return static_cast<Enum>(found - words.begin());
    std::string valid;
    for (const std::string& known : words) valid += " " + known;
    throw std::invalid_argument("unknown " + option + " \"" + word + "\"; there are:" + valid);
  }
};

}  // namespace ulpgate::kernels
