// A project in git, whose back end is tests/plugins/evolving.cpp.
#pragma once

#include "common/project.h"

namespace ulpgate::test {

class Repository : public Project {
 public:
  explicit Repository(const std::string& cases);

  // Its output. The test ends if it fails.
  std::string must(const std::string& command) const;
  // Settings such as "loss 3".
  void set_library(const std::string& settings) const { write("library.txt", settings + "\n"); }
  void commit(const std::string& message) const;
};

}  // namespace ulpgate::test
