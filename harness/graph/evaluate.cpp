#include "graph/evaluate.h"

#include <algorithm>

namespace ulpgate {
namespace {

GraphStep binary(const std::string& label, const std::string& op, const std::string& a,
                 const std::string& b, const std::string& y) {
  return {label, op, {}, {{"a", a}, {"b", b}}, {{"y", y}}};
}

// Names with parentheses cannot be a case's own.
GraphSteps update_steps(const Training& training, const std::string& parameter, bool first) {
  const std::string label = "the update of " + parameter;
  const std::string gradient = "total " + gradient_name(parameter);
  const std::string velocity = training.momentum == 0 ? gradient : "velocity(" + parameter + ")";
  const std::string change = "change(" + parameter + ")";
  GraphSteps steps;
  if (training.momentum != 0 && !first) {
    steps = {binary(label, "mul", velocity, "(momentum)", velocity),
             binary(label, "add", velocity, gradient, velocity)};
  }
  steps.push_back(binary(label, "mul", first ? gradient : velocity, "(-rate)", change));
  steps.push_back(binary(label, "add", parameter, change, parameter));
  return steps;
}

class GraphEvaluator {
 public:
  GraphEvaluator(const Instance& instance, Tensors inputs, const Compute& compute)
      : instance_(instance),
        graph_(*instance.source->graph),
        whole_(problem_of(instance)),
        compute_(compute),
        tensors_(std::move(inputs)) {}

  Ending forward_only() {
    run(graph_.steps);
    Ending ending;
    for (const GraphStep& step : graph_.steps) {
      for (const auto& [role, name] : step.outputs) ending.written.emplace(name, tensors_.at(name));
    }
    ending.results = ending.written;
    for (const GraphStep& step : graph_.steps) {
      for (const auto& [role, name] : step.inputs) ending.results.erase(name);
    }
    return ending;
  }

  Ending train(const Training& training) {
    const GraphSteps backward = backward_steps(graph_);
    set("(momentum)", constant(training.momentum));
    set("(-rate)", constant(-training.rate));
    Ending ending;
    for (; iteration_ < training.iterations; ++iteration_) {
      ending.losses.push_back(accumulate_gradients(training, backward));
      for (const std::string& parameter : training.parameters) {
        const Tensor gradient = tensors_.at("total " + gradient_name(parameter));
        if (iteration_ == 0) set("velocity(" + parameter + ")", gradient);
        if (training.compares_gradients)
          ending.results.insert_or_assign(gradient_name(parameter), gradient);
        run(update_steps(training, parameter, iteration_ == 0));
      }
    }
    if (!training.compares_gradients)
      ending.results.emplace("losses",
                             Tensor::of(DType::f64, {training.iterations}, ending.losses));
    return ending;
  }

 private:
  void set(const std::string& name, Tensor tensor) {
    tensors_.insert_or_assign(name, std::move(tensor));
  }
  Tensor constant(double value, const Shape& shape = {}) const {
    return Tensor::of(instance_.dtype, shape, std::vector{value});
  }

  void run(const GraphSteps& steps) {
    // The f64 runs hold each tensor in f64, whatever its type in the problem.
    const auto operand = [&](const std::string& name) {
      Operand found = whole_.has(name) ? whole_.inputs.at(name) : Operand{instance_.dtype, {}};
      found.shape = tensors_.at(name).shape();
      return found;
    };
    for (const GraphStep& step : steps) {
      const Problem problem = step_problem(step, instance_.dtype, operand);
      Tensors inputs;
      for (const auto& [role, name] : with_parameters(step.inputs, operand))
        inputs.emplace(role, tensors_.at(name));
      const Tensors outputs = compute_(step, iteration_, problem, inputs);
      for (const auto& [role, name] : step.outputs) set(name, outputs.at(role));
    }
  }

  // Returns the mean loss of the micro-batches, which are drawn anew.
  double accumulate_gradients(const Training& training, const GraphSteps& backward) {
    const Tensors batch = make_inputs(instance_, whole_, iteration_);
    const auto parts = static_cast<double>(training.micro_batches);
    double loss = 0;
    for (int64_t part = 0; part < training.micro_batches; ++part) {
      for (const auto& [name, input] : batch) {
        if (contains(training.parameters, name)) continue;
        const Shape shape = micro_batch_shape(*instance_.source, name, input.shape());
        const int64_t count = element_count(shape);
        set(name, Tensor::of(
                      input.dtype(), shape,
                      input.gather(index_range(shape == input.shape() ? 0 : part * count, count))));
      }
      run(graph_.steps);
      loss += tensors_.at(training.loss).at(0) / parts;
      set(gradient_name(training.loss), constant(1 / parts, tensors_.at(training.loss).shape()));
      run(backward);
      for (const std::string& parameter : training.parameters) {
        const std::string gradient = gradient_name(parameter);
        if (part == 0) {
          set("total " + gradient, tensors_.at(gradient));
        } else {
          run({binary("the sum over micro-batches", "add", "total " + gradient, gradient,
                      "total " + gradient)});
        }
      }
    }
    return loss;
  }

  const Instance& instance_;
  const Graph& graph_;
  Problem whole_;
  const Compute& compute_;
  Tensors tensors_;
  int64_t iteration_ = 0;
};

}  // namespace

Ending evaluate_graph(const Instance& instance, Tensors inputs, const Compute& compute) {
  GraphEvaluator evaluator(instance, std::move(inputs), compute);
  const std::optional<Training>& training = instance.source->graph->training;
  return training ? evaluator.train(*training) : evaluator.forward_only();
}

}  // namespace ulpgate
