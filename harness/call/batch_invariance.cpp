#include "call/batch_invariance.h"

#include <bit>
#include <set>

#include "graph/ensemble.h"
#include "ops/op.h"

namespace ulpgate {
namespace {

// Where the elements of `part` lie in `whole`, if it starts at `row` on the axes where they differ.
Indices places_of(const Shape& part, const Shape& whole, int64_t row) {
  const Strides strides = dense_strides(whole);
  Indices places = offsets(index_range(0, element_count(part)), part, strides);
  for (size_t axis = 0; axis < part.size(); ++axis) {
    for (int64_t& place : places) place += part[axis] == whole[axis] ? 0 : row * strides[axis];
  }
  return places;
}

// Whether it can be a part of the other that starts at this row. Only outputs that grow with the
// batch have rows.
bool is_part(const Shape& part, const Shape& whole, int64_t row) {
  for (size_t axis = 0; axis < part.size() && part.size() == whole.size(); ++axis) {
    if (part[axis] != whole[axis] && part[axis] + row > whole[axis]) return false;
  }
  return part != whole && part.size() == whole.size();
}

// Sums in f64 may differ in their last bits with their length.
bool nearly_equal(const std::vector<double>& a, const std::vector<double>& b) {
  double largest = 0;
  for (const double value : a)
    largest = std::max(largest, std::isfinite(value) ? std::abs(value) : 0);
  return std::ranges::equal(a, b, [&](double x, double y) {
    return x == y || (std::isnan(x) && std::isnan(y)) || std::abs(x - y) <= 1e-10 * largest;
  });
}

// Every size up to 16, where kernels change most, then doubling, and both neighbours.
std::set<int64_t> other_sizes(int64_t batch) {
  std::set<int64_t> sizes = {batch + 1};
  for (int64_t size = 1; size < batch; size = size < 16 ? size + 1 : 2 * size)
    sizes.insert({size, batch - 1});
  return sizes;
}

// The outputs in the order in which they are computed, each with its step if it is a graph's.
using Outputs = std::vector<std::pair<std::string, std::shared_ptr<const StepPlace>>>;

Outputs in_running_order(const Case& source, const Tensors& outputs) {
  Outputs ordered;
  for (const auto& output : source.graph ? Tensors() : outputs)
    ordered.emplace_back(output.first, nullptr);
  for (int64_t i = 0; source.graph && i < std::ssize(source.graph->steps); ++i) {
    const GraphStep& step = source.graph->steps[i];
    const auto place =
        std::make_shared<StepPlace>(StepPlace{i + 1, step.label, step.op, step.outputs});
    for (const auto& [role, name] : step.outputs) ordered.emplace_back(name, place);
  }
  return ordered;
}

struct Batch {
  Instance instance;
  Tensors inputs;
  Tensors outputs = {};
  std::shared_ptr<const Case> decode_step = {};  // the instance's source, if it is one

  void become(const LoneRow& row) {
    const auto source = std::make_shared<Case>(*instance.source);
    source->attributes = row.attributes;
    for (const auto& [name, input] : row.inputs) {
      TensorSpec& spec = source->inputs.at(name);
      spec.shape = input.shape();
      spec.data = inputs.at(name) = input;
      spec.fill.reset();
    }
    decode_step = source;
    instance.source = source.get();
  }
};

class RowComparison {
 public:
  RowComparison(Batch own, Findings& findings, const RunSized& run)
      : own_(std::move(own)),
        size_(*own_.instance.batch),
        has_reference_(own_.instance.source->graph || op_of(*own_.instance.source) != nullptr),
        findings_(findings),
        run_(run) {}

  void run() {
    bool applies = has_reference_ && size_ > 1;
    for (int64_t row = 0; row < size_ && applies && findings_.all_clear(); ++row)
      applies = compare(1, row);
    if (!applies && findings_.all_clear()) {
      compared_.clear();
      for (const int64_t size : other_sizes(size_)) {
        if (findings_.all_clear() && !rows_are_coupled_) compare(size, 0);
      }
    }
    if (!findings_.all_clear()) return;
    if (compared_.empty() || rows_are_coupled_)
      return findings_.add({Check::batch_invariance, Verdict::inconclusive});
    for (const std::string& output : compared_)
      findings_.add({Check::batch_invariance, Verdict::pass, output});
  }

 private:
  std::optional<Batch> batch_of(int64_t size, int64_t row) const {
    Batch other = {own_.instance, {}};
    other.instance.batch = size;
    try {
      const Problem problem = problem_of(other.instance);
      if (size > size_) other.inputs = make_inputs(other.instance, problem);
      for (const auto& [name, whole] : size > size_ ? Tensors() : own_.inputs) {
        const Shape& shape = problem.shape(name);
        other.inputs.emplace(name,
                             shape == whole.shape()
                                 ? whole
                                 : Tensor::of(whole.dtype(), shape,
                                              whole.gather(places_of(shape, whole.shape(), row))));
      }
      if (const Op* op = signature_of(problem); size == 1 && op != nullptr && op->row_alone) {
        if (const auto alone = op->row_alone(problem_of(own_.instance), own_.inputs, problem, row))
          other.become(*alone);
      }
      require_valid_inputs(other.instance, problem_of(other.instance), other.inputs);
    } catch (const InputError&) {
      return std::nullopt;
    }
    return other;
  }

  // Runs the rows from `row` on as a batch of this size. Returns whether they could be compared.
  bool compare(int64_t size, int64_t row) {
    std::optional<Batch> other = batch_of(size, row);
    if (!other) return false;
    // One run is judged, for the outputs that have no rows to compare.
    const Attempt done = run_(other->instance, other->inputs, !std::exchange(judged_one_, true));
    if (is_wrong(done.verdict())) report_failure(done, size);
    if (!done.findings.all_clear()) return false;
    other->outputs = done.outputs;
    const Batch& small = size < size_ ? *other : own_;
    const Batch& large = size < size_ ? own_ : *other;
    bool any = false;
    for (const auto& [name, step] : in_running_order(*own_.instance.source, own_.outputs)) {
      if (!is_part(small.outputs.at(name).shape(), large.outputs.at(name).shape(), row)) continue;
      if (!findings_.all_clear() || !compare_output(name, step, small, large, row)) return false;
      any = true;
    }
    return any;
  }

  bool compare_output(const std::string& name, const std::shared_ptr<const StepPlace>& step,
                      const Batch& small, const Batch& large, int64_t row) {
    const Tensor& part = small.outputs.at(name);
    const Tensor& whole = large.outputs.at(name);
    const Indices places = places_of(part.shape(), whole.shape(), row);
    int64_t i = 0;
    while (i < part.count() &&
           std::bit_cast<uint64_t>(part.at(i)) == std::bit_cast<uint64_t>(whole.at(places[i])))
      ++i;
    if (i == part.count()) {
      compared_.insert(name);
      return true;
    }
    // Batch normalisation's rows, for one, depend on each other.
    if (has_reference_ &&
        !nearly_equal(exact_results(small.instance, small.inputs)
                          .at(name)
                          .gather(index_range(0, part.count())),
                      exact_results(large.instance, large.inputs).at(name).gather(places))) {
      rows_are_coupled_ = row == 0;
      return false;
    }
    const BatchDifference difference = {part.dtype(),
                                        coordinates(places[i], whole.shape()),
                                        {*small.instance.batch, *large.instance.batch},
                                        {part.at(i), whole.at(places[i])},
                                        small.decode_step != nullptr};
    findings_.add({.check = Check::batch_invariance,
                   .verdict = Verdict::fail,
                   .output = name,
                   .detail = difference,
                   .step = step});
    return true;
  }

  // The instance itself ran, so whatever happened at the other size makes it a `fail`.
  void report_failure(const Attempt& done, int64_t size) {
    findings_.add({.check = Check::batch_invariance,
                   .verdict = Verdict::fail,
                   .data = Data::other_batch,
                   .batch = size,
                   .step = done.findings.first_wrong()->step});
    for (const Finding& finding : done.findings) {
      if (is_wrong(finding.verdict))
        findings_.add({finding.check, Verdict::fail, finding.output, finding.detail,
                       Data::other_batch, 1, size, finding.step});
    }
  }

  const Batch own_;
  int64_t size_;
  bool has_reference_;
  Findings& findings_;
  const RunSized& run_;
  std::set<std::string> compared_;
  bool judged_one_ = false;
  bool rows_are_coupled_ = false;
};

}  // namespace

void check_batch_invariance(const Instance& instance, const Tensors& inputs, const Tensors& outputs,
                            Findings& findings, const RunSized& run) {
  if (instance.batch > 0) RowComparison({instance, inputs, outputs}, findings, run).run();
}

}  // namespace ulpgate
