// Computes one value of a program, with its noise or with simulated roundings.
#pragma once

#include "formula/staging.h"
#include "tensor/digest.h"

namespace ulpgate {

constexpr uint64_t run_of_real_roundings = 0;
inline uint64_t seed_of_run(uint64_t run) { return hash("", run); }

// What every evaluation of one value shares.
struct Task {
  // `stored_as` is the output's type, if the value is stored with no scale.
  Task(std::shared_ptr<const Program> of, NodeId result, const Context& in,
       std::optional<DType> stored_as = {});

  // How a node's result may be rounded, or must be, beyond the accumulator.
  struct Rounding {
    std::optional<FloatFormat> allowed;
    std::optional<DType> assumed;  // for a diagnosis
    bool is_the_store = false;     // a cast that the output's own rounding does again
  };

  std::shared_ptr<const Program> program;
  Staging staging;
  const Context& context;
  std::vector<Rounding> roundings;
};

class Evaluation {
 public:
  // Without a number, the values carry their noise. Simulation 0 really rounds each result, and
  // the others move it by its deviation, up or down. It computes the stages before the last:
  // whole, or `only` these tiles of each.
  explicit Evaluation(const Task& task, std::optional<uint64_t> simulation = {},
                      const std::map<NodeId, std::set<int64_t>>* only = nullptr);

  // Of the result.
  SharedNoisy tile(int64_t number) const;

 private:
  Part compute(const Stage& stage, int64_t number) const;
  bool is_rounded_input(NodeId id) const;
  Part read_held(NodeId id, const Box& box) const;
  Part compute(NodeId root, const Box& tile) const;
  Values compute(NodeId id, const Site& site) const;
  Noisy with_roundings(NodeId id, Noisy values) const;

  const Task& task_;
  std::optional<uint64_t> simulation_;
  // One for all nodes, so that an expression that is written twice stays equal to itself.
  std::optional<uint64_t> seed_;
  std::map<NodeId, Part> held_;
  mutable std::mutex mutex_;
  mutable std::map<NodeId, Values> rounded_inputs_;
};

}  // namespace ulpgate
