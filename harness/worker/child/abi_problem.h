#pragma once

#include <ulpgate/plugin.h>

#include <deque>

#include "worker/protocol.h"

namespace ulpgate {

// A problem as the C structs of the ABI, with the storage that they point into.
class AbiProblem {
 public:
  AbiProblem(WireProblem wire, DLDevice device);
  AbiProblem(const AbiProblem&) = delete;
  AbiProblem& operator=(const AbiProblem&) = delete;

  const WireProblem& wire() const { return wire_; }
  const ulpgate_problem* get() const { return &problem_; }

  // Points every tensor at the memory that `locate` gives for it.
  void bind(const std::function<void*(const WireTensor&)>& locate);

 private:
  // Null-terminated lists of pointers to items that never move.
  template <class Item>
  struct Lists {
    std::deque<Item> items;
    std::deque<std::vector<const Item*>> lists;

    template <class Wire, class Convert>
    const Item* const* add(std::vector<Wire>& wires, Convert convert);
  };

  WireProblem wire_;
  Lists<ulpgate_tensor> tensors_;
  Lists<ulpgate_attribute> attributes_;
  Lists<ulpgate_step> steps_;
  ulpgate_problem problem_{};
};

}  // namespace ulpgate
