// The calls of one step, and their checks. In order:
//
//   the first call   memory, floating-point state, budget
//   repeats          the same, and whether the bits vary
//   other data       the exact probe for a sum of products, and otherwise a call on each of
//                    the op's second inputs (other_data.h)
//
// Calling and judging are apart, so that the shortcut can put the judging off.
#pragma once

#include "call/attempt.h"
#include "tensor/digest.h"

namespace ulpgate {

// Puts the errors of one call's budget findings into a record.
void note_errors(const std::vector<Finding>& findings, Record& record);

// Whether a call's tensors are copied, so that they outlive the next call and the kernel.
enum class Keep { no, yes, if_small };

class StepRun {
 public:
  // What all the steps of an attempt share.
  struct Shared {
    const OpenKernel& open;
    const Job& job;
    const AttemptOptions& options;
    Findings& findings;
  };

  // A training runs each step many times. After its `first_run`, a step gets only the first call's
  // checks, and only what ends the checks is reported.
  StepRun(const Shared& shared, Problem problem, std::optional<StepPlace> place, bool first_run,
          FillInputs fill);

  void call_first(Keep keep);
  // The first call and those others that the shortcut keeps. Returns false if their bits already
  // show that it cannot hold.
  bool call_for_shortcut(Keep keep);
  // Judges the calls so far, and makes and judges the rest while all is clear.
  void check();
  // In place of that, once the stored digests have vouched for the calls.
  void accept_by_digest();
  // Frees the worker for another step. The problem is prepared anew if it is needed again.
  void release();

  const std::optional<StepPlace>& place() const { return place_; }
  // Of the first call, or of the one that was wrong.
  const Tensors& inputs() const { return inputs_; }
  const Tensors& outputs() const { return outputs_; }
  // Of a wrong call on other data, if tensors are kept.
  const Tensors& other_inputs() const { return other_inputs_; }
  const Tensors& other_outputs() const { return other_outputs_; }
  // `errors` is by output here, however few there are. `other_digest` has the revision of the other
  // data and, if the step is small, the digests of those calls.
  const Record& record() const { return record_; }
  int64_t calls() const { return calls_; }
  bool went_wrong() const { return went_wrong_; }

 private:
  struct Call {
    Data data;
    int64_t number;
    Tensors inputs;
    SecondInput second_input = SecondInput::mirrored;
    Tensors outputs = {};
    Hashes hashes = {};  // of the outputs
    bool returned = false;
    bool inputs_intact = true;
    bool wrong = false;
  };

  void add(Finding finding, Data data = Data::own, int64_t number = 1);
  void add(Finding finding, const Call& call);
  bool prepare();
  bool falls_back(const std::vector<Finding>& findings);
  void load_own_data();
  void finish_call(Call call, const std::vector<Finding>& findings, Keep keep);
  void repeat(Keep keep);
  bool gets_ordinary_values() const;
  void call_on_other_data(Keep keep);
  bool call_on(Data data, SecondInput input, Keep keep);

  Context context_of(const Call& call) const;
  Tolerance tolerance() const;
  void judge_calls();
  void judge_own_data(Call& call);
  void judge_without_reference(Call& call);
  void judge_repeat(Call& call);
  void judge_exact_probe(const Call& call);
  void judge_other_data(Call& call);
  void keep_for_a_bundle(const Call& call);
  void look_for_old_results(const Call& call, const Words& suspects);
  bool only_the_budget_failed() const;

  const Shared& shared_;
  const Problem problem_;
  std::optional<StepPlace> place_;
  std::shared_ptr<const StepPlace> shared_place_;
  bool first_run_;
  FillInputs fill_;

  std::unique_ptr<Kernel> kernel_;
  const Tensors* loaded_own_data_ = nullptr;  // while that is what the kernel holds
  std::vector<Call> unjudged_;
  int64_t calls_ = 0;
  bool small_ = false;
  bool tried_other_data_ = false;
  bool tolerance_is_wider_ = false;
  bool went_wrong_ = false;
  bool says_it_varies_ = false;
  Hashes first_hashes_;
  Tensors inputs_;
  Tensors outputs_;
  Tensors other_inputs_;
  Tensors other_outputs_;
  Record record_;
};

}  // namespace ulpgate
