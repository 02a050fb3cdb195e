// One instance as a case of its own, with the settings that it had on its platform.
#pragma once

#include "cases/instance.h"

namespace ulpgate {

// The files that hold tensors, by their names. Any other input with data is written as values.
struct TensorFiles {
  std::map<std::string, std::string> inputs = {};
  std::map<std::string, std::string> outputs = {};
};

// As one line of JSON. It has the instance's id, and gives the same inputs.
std::string render_case(const Instance& instance, const TensorFiles& files = {});
std::string render_case_file(const Instance& instance, const TensorFiles& files = {});

}  // namespace ulpgate
