// A validated case, as its file describes it.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cases/graph.h"
#include "judge/tolerance.h"
#include "judge/verdict.h"
#include "noise/arithmetic.h"
#include "platform/condition.h"
#include "problem/problem.h"
#include "tensor/fill.h"

namespace ulpgate {

// Stands for "batch" in a shape.
constexpr int64_t batch_size_mark = -1;

inline Shape with_batch(Shape shape, std::optional<int64_t> batch) {
  std::ranges::replace(shape, batch_size_mark, batch.value_or(0));
  return shape;
}

struct TensorSpec {
  std::optional<Shape> shape;  // an output's follows from the op
  std::optional<Strides> strides;
  std::optional<Fill> fill;
  std::optional<Tensor> data;  // from "values" or "file"
  std::string alias;
  std::optional<DType> dtype = {};  // without it, the instance's
  Quantisation quantisation = {};
  // By axis, the sizes that use swept names, as they were written. The numbers are above.
  std::map<size_t, std::string> swept_shape = {};
  std::map<size_t, std::string> swept_strides = {};
  std::map<size_t, std::string> swept_block = {};
};

// What a case, and after it each matching rule, may set.
struct Settings {
  std::optional<std::vector<int64_t>> batch_sizes;
  std::optional<std::vector<int64_t>> seeds;
  std::optional<Tolerance> tolerance;
  std::optional<Arithmetic> arithmetic;
  std::optional<bool> skip;
  std::optional<std::vector<Verdict>> expect;
};

struct Rule {
  Condition when;
  Settings settings;
  std::string reason;
  std::map<std::string, Words> swept = {};  // the part of "when" that is about swept values
};

// One combination of a sweep's values, by name.
using SweepPoint = std::map<std::string, Attribute>;

using Options = std::map<std::string, std::string>;

struct Case {
  std::string name;
  Path file;
  int line = 0;
  std::string baseline_file;  // below each platform's folder

  SweepPoint sweep;
  std::string op;  // with `golden` or a formula, it may be a plugin's own
  std::shared_ptr<const Formula> formula;
  Attributes attributes;
  std::map<std::string, TensorSpec> inputs;
  std::map<std::string, TensorSpec> outputs;
  std::vector<Step> epilogue;
  std::optional<Graph> graph;  // in place of an op
  std::vector<DType> dtypes;
  bool deterministic = false;
  bool batch_invariant = false;
  bool golden = false;
  bool hides_built_in = false;             // as in a Problem
  std::map<std::string, Options> options;  // by back end

  Settings settings;
  std::vector<Rule> rules;

  Options options_for(const std::string& backend) const {
    return options.contains(backend) ? options.at(backend) : Options();
  }
};

}  // namespace ulpgate
