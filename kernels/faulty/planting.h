// The faults and the correct methods that a case can choose, each declared beside its code.
#pragma once

#include <map>
#include <string>

namespace ulpgate::kernels::faulty {

// One of a set of named alternatives, of which at most one is chosen.
template <class Set>
class Choice {
 public:
  explicit Choice(const std::string& name) { all()[name] = this; }
  Choice(const Choice&) = delete;
  Choice& operator=(const Choice&) = delete;

  explicit operator bool() const { return chosen == this; }

  static std::map<std::string, const Choice*>& all() {
    static std::map<std::string, const Choice*> choices;
    return choices;
  }

  static inline const Choice* chosen = nullptr;
};

using Fault = Choice<struct Faults>;
using Method = Choice<struct Methods>;

}  // namespace ulpgate::kernels::faulty
