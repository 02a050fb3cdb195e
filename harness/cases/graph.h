// A case of several steps over named tensors, and its training.
#pragma once

#include <functional>
#include <optional>

#include "problem/problem.h"
#include "tensor/tensor.h"

namespace ulpgate {

struct GraphStep {
  using Bindings = std::map<std::string, std::string>;  // the op's name for a tensor -> the case's

  std::string label;  // "step 3", "the gradient of step 3"
  std::string op;
  Attributes attributes = {};
  Bindings inputs = {};
  Bindings outputs = {};
  std::shared_ptr<const Formula> formula = {};
};

using GraphSteps = std::vector<GraphStep>;

// SGD with momentum: velocity = momentum * velocity + gradient; parameter -= rate * velocity.
struct Training {
  std::string loss;
  Words parameters;
  int64_t iterations = 1;
  double rate = 0.1;
  double momentum = 0;
  int64_t micro_batches = 1;
  bool compares_gradients = false;  // the last iteration's are the end result, and not the losses
};

struct Graph {
  GraphSteps steps;  // each after those that it reads from
  std::optional<Training> training = {};
  std::string fallback = {};  // a back end's name
};

std::string gradient_name(const std::string& tensor);

// From gradient_name(loss) to each parameter's gradient. Throws InputError.
GraphSteps backward_steps(const Graph& graph);

using FindTensor = std::function<Operand(const std::string&)>;

// A step's inputs with their scales and zero points, as ROLE_scale and ROLE_zero_point.
GraphStep::Bindings with_parameters(GraphStep::Bindings inputs, const FindTensor& tensor);

// The step's problem for these tensors. Throws InputError, naming the step.
Problem step_problem(const GraphStep& step, DType dtype, const FindTensor& tensor);

// Everything in it as one line, for the problem's digest.
std::string canonical_key(const Graph& graph);

}  // namespace ulpgate
