// One combination of a case's types, batch sizes and seeds.
#pragma once

#include <memory>

#include "cases/case.h"

namespace ulpgate {

constexpr int64_t max_instances = 1'000'000;
constexpr int64_t max_golden_values = 1 << 24;

// A case's settings on one platform, for one type.
struct Resolved {
  Tolerance tolerance;
  Arithmetic arithmetic;
  std::optional<std::string> skip_reason;
  std::vector<Verdict> expect;
  std::string expect_reason;
  Words rules;  // those that applied: "rule 2: split-K heuristic"
};

struct Instance {
  const Case* source;
  DType dtype;
  std::optional<int64_t> batch;
  int64_t seed;
  std::shared_ptr<const Resolved> settings = {};

  // "matmul/ffn:f32:K=64:batch=8:seed=7". Other bytes of the name than [A-Za-z0-9_./+-] are
  // written %XX, so an id is one word to a shell and never a flag or a glob.
  std::string id() const;
};

// Parts of an id: the case's name as its file spells it; "matmul/ffn:f32"; ":seed=7".
std::string case_name_in(const std::string& id);
std::string name_and_type_in(const std::string& id);
std::string seed_in(const std::string& id);

bool applies(const Rule& rule, const Case& source, const Platform& platform, DType dtype);

std::vector<Instance> instances_on(const Case& source, const Platform& platform);

// The instance that an id names, even at a batch size or seed that the case does not list.
std::optional<Instance> instance_named(const std::string& id, const Case& source,
                                       const Platform& platform);

// The batch sizes and the seeds that the case or any of its rules names.
std::vector<std::optional<int64_t>> possible_batches(const Case& source);
std::vector<int64_t> possible_seeds(const Case& source);
// Every combination of those, with no settings.
std::vector<Instance> possible_instances(const Case& source);
int64_t possible_instance_count(const Case& source);

// Throws InputError if the shapes do not fit the op. A case of steps gives one with its inputs
// and the outputs of all its steps.
Problem problem_of(const Instance& instance);
// Throws InputError if a formula's index is out of range at the first seed, so that the case is
// refused before anything runs. Other seeds, and large tensors of indices, are checked before a
// call.
void check_indices(const Case& source);
// For inputs that are not the case's own. Throws InputError.
void require_valid_inputs(const Instance& instance, const Problem& problem, const Tensors& inputs);
// Changes when the case is edited so that its outputs could.
std::string problem_digest(const Instance& instance, const Problem& problem,
                           const Options& options);

// The case's, or else the default for the input's type and part.
Fill fill_of(const Instance& instance, const Problem& problem, const std::string& input);

// Training draws its inputs anew at each iteration.
void fill_inputs(const Instance& instance, const Problem& problem, const Tensors& inputs,
                 int64_t iteration = 0);
Tensors make_inputs(const Instance& instance, const Problem& problem, int64_t iteration = 0);

// An input's share of a micro-batch. Throws InputError if it does not divide.
Shape micro_batch_shape(const Case& source, const std::string& input, Shape whole);

}  // namespace ulpgate
