// Tries guesses at what a kernel did, on a sample of an output that failed.
#pragma once

#include "judge/residual.h"
#include "reference/reference.h"

namespace ulpgate {

// The part of an output's reference that is judged, in a trial's context.
using TrialReference = std::function<Reference(const Context&, const std::string& output)>;

// The evidence that a reproduction needs. There are far more guesses at slips than at roundings.
constexpr double evidence_of_a_rounding = 3;
constexpr double evidence_of_a_slip = 6;
// A coarse output shows a small error only in the values that it takes across a boundary.
constexpr int64_t fewest_off = 8;

// Thrown by a trial for which there is no time.
struct OutOfTrials {};

class Trials {
 public:
  // All must outlive it.
  Trials(const Context& context, const Tensors& outputs, const std::string& name,
         const Assessment& assessment, const std::vector<Element>& worst,
         const TrialReference& judged, Explain explain);

  // What guesses start from.
  const Context& context() const { return context_; }
  const std::string& name() const { return name_; }
  const Tensor& output() const { return output_; }

  // Of tiles that have wrong values. Values that are equal in answer and output are there once.
  const Residual& sample() const { return sample_; }
  // At the same places, or empty if the trial lays its tiles out otherwise.
  Residual sample_under(const Context& trial) const;

  // Whether each value is one sum, which can be had alone.
  bool has_lone_sums() const { return lone_terms_ > 0; }
  double lone_terms() const { return lone_terms_; }  // of each
  // A few of the sample, where chosen values can be computed alone. Otherwise all of it.
  const Residual& screen() const { return screen_; }
  Residual screen_under(const Context& trial) const;

  bool reproduces(const Context& trial, double evidence) const;
  // Whether the other outputs are right too.
  bool suits_the_others(const Context& trial) const;
  // Those whose rounding is not far too coarse for these errors.
  Words narrow_types() const;

  Context allowing(const Arithmetic& added) const;
  // If the whole output passes with it.
  std::optional<Diagnosis::Declaration> declaration(const Arithmetic& added, bool reproduces) const;

 private:
  Reference sampled(const Context& trial) const;
  void take_sample(const Reference& reference);
  void choose_lone_sums(const std::vector<Element>& worst, double terms);
  void choose_rows(double terms);
  void spend(double work) const;
  Verdict verdict_under(const Context& trial, const std::string& name) const;
  Residual at(const Reference& reference, const Indices& indices) const;

  const Context& judged_context_;
  Context context_;
  const Tensors& outputs_;
  const std::string& name_;
  const Tensor& output_;
  const TrialReference& judged_;
  double share_ = 1;
  // For each tile of the sample: which of its values, in the order that they come.
  std::map<int64_t, Indices> places_;
  double lone_terms_ = 0;
  Indices chosen_;  // for the screen, wrong ones first
  Residual sample_;
  Residual screen_;
  // In values that a reference computes. A count, and no clock, so that a message never varies.
  double whole_work_ = 0;
  double sample_work_ = 0;
  double screen_work_ = 0;
  mutable double work_left_ = 0;
};

}  // namespace ulpgate
