// A step's calls. step_judging.cpp judges them.
#include "call/step_run.h"

#include <algorithm>

#include "call/other_data.h"
#include "formula/formula_op.h"
#include "ops/probe.h"
#include "second_inputs/second_inputs.h"
#include "worker/worker.h"

namespace ulpgate {

StepRun::StepRun(const Shared& shared, Problem problem, std::optional<StepPlace> place,
                 bool first_run, FillInputs fill)
    : shared_(shared),
      problem_(std::move(problem)),
      place_(std::move(place)),
      first_run_(first_run),
      fill_(std::move(fill)) {
  record_.arithmetic = shared.job.instance.settings->arithmetic;
}

void StepRun::add(Finding finding, Data data, int64_t number) {
  // An output that no step reads and the case does not name cannot leave the case in doubt.
  const bool unused =
      place_ && !finding.output.empty() && !place_->outputs.contains(finding.output);
  if (!finding.ends_the_checks() && (!first_run_ || number > 1 || unused)) return;
  if (place_ && !shared_place_) shared_place_ = std::make_shared<StepPlace>(*place_);
  went_wrong_ = went_wrong_ || is_wrong(finding.verdict);
  finding.data = data;
  finding.call = number;
  finding.step = shared_place_;
  shared_.findings.add(std::move(finding));
}

void StepRun::add(Finding finding, const Call& call) {
  finding.second_input = call.second_input;
  add(std::move(finding), call.data, call.number);
}

// Moves to the case's fallback, if there is one and the back end only lacks this step.
bool StepRun::falls_back(const std::vector<Finding>& findings) {
  if (!place_ || calls_ > 0 || !place_->fallback.empty()) return false;
  const auto lacks = [](const Finding& finding) {
    return finding.is(CallFailure::Kind::unsupported) || finding.is(CallFailure::Kind::unreadable);
  };
  if (std::ranges::none_of(findings, lacks) ||
      std::ranges::any_of(findings, is_wrong, &Finding::verdict))
    return false;
  place_->fallback = shared_.job.instance.source->graph->fallback;
  record_.arithmetic = shared_.job.instance.settings->arithmetic;
  return !place_->fallback.empty();
}

void StepRun::release() {
  const std::unique_ptr<Kernel> kernel = std::move(kernel_);
  // After a wrong finding the worker is thrown away, and nothing more is asked of it.
  if (!kernel || is_wrong(shared_.findings.verdict())) return;
  for (const Finding& finding : kernel->release()) add(finding);
}

bool StepRun::prepare() {
  release();
  loaded_own_data_ = nullptr;
  std::vector<Finding> findings;
  try {
    kernel_ = shared_.open({problem_, place_ ? place_->fallback : ""});
    findings = kernel_->prepare();
  } catch (const WorkerLost& lost) {
    findings = {call_failure({CallFailure::Kind::no_worker, lost.what()})};
  }
  if (falls_back(findings)) return prepare();
  for (const Finding& finding : findings) add(finding);
  if (findings.empty()) {
    record_.implementation = kernel_->implementation;
    record_.arithmetic = loosest(record_.arithmetic, kernel_->arithmetic);
  }
  return findings.empty();
}

void StepRun::load_own_data() {
  if (loaded_own_data_ == nullptr) loaded_own_data_ = &kernel_->load(fill_, Padding::nans);
}

void StepRun::finish_call(Call call, const std::vector<Finding>& findings, Keep keep) {
  for (const Finding& finding : findings) {
    add(finding, call);
    const auto* fault = finding.as<MemoryFault>();
    call.returned =
        call.returned || (finding.check == Check::call && finding.verdict == Verdict::pass);
    call.inputs_intact = call.inputs_intact &&
                         (fault == nullptr || fault->kind != MemoryFault::Kind::overwritten_input);
    call.wrong = call.wrong || is_wrong(finding.verdict);
  }
  record_.implementation = kernel_->implementation;
  record_.arithmetic = loosest(record_.arithmetic, kernel_->arithmetic);
  says_it_varies_ = says_it_varies_ || kernel_->nondeterministic;
  if (call.returned) {
    call.hashes = hashes_of(kernel_->outputs());
    // A repeat with the first call's bits needs no judging.
    if (call.number > 1 && !call.wrong && call.hashes == first_hashes_) return;
    call.outputs = keep == Keep::yes ? copy_of(kernel_->outputs()) : kernel_->outputs();
  }
  unjudged_.push_back(std::move(call));
}

void StepRun::call_first(Keep keep) {
  std::vector<Finding> findings;
  do {
    if (!prepare()) return;
    load_own_data();
    if (problem_.formula) require_valid_indices(problem_, *loaded_own_data_);
    if (!place_) record_.input_digest = digest(kernel_->hashes_of_loaded(*loaded_own_data_));
    small_ = first_run_ && shared_.options.other_data && is_small(problem_, *loaded_own_data_);
    if (keep == Keep::if_small) keep = small_ ? Keep::yes : Keep::no;
    // Before the call, which may overwrite them.
    inputs_ = keep == Keep::yes ? copy_of(*loaded_own_data_) : *loaded_own_data_;
    findings = kernel_->call();
  } while (falls_back(findings));
  finish_call({Data::own, ++calls_, inputs_}, findings, keep);
  const Call& first = unjudged_.back();
  if (!first.returned) return;
  first_hashes_ = first.hashes;
  outputs_ = first.outputs;
  record_.output_digest = digest(first.hashes);
  record_.samples = sample_values(outputs_);
  // For a large step too, whose line vouches for calls that the shortcut leaves out.
  if (!first_run_) return;
  record_.other_digest = other_data_revision(problem_, record_.arithmetic);
  if (gets_ordinary_values()) record_.other_digest += "ordinary values 1";
}

void StepRun::repeat(Keep keep) {
  if (!kernel_ && !prepare()) return;
  load_own_data();
  const std::vector<Finding> findings = kernel_->call();
  finish_call({Data::own, ++calls_, inputs_}, findings, keep);
}

bool StepRun::gets_ordinary_values() const {
  return !has_probe(problem_, record_.arithmetic) &&
         needs_ordinary_values(shared_.job.instance, problem_);
}

// Calls whose tensors are not kept are judged at once.
void StepRun::call_on_other_data(Keep keep) {
  tried_other_data_ = true;
  // After a failure, only the probe has something to add: whether it is precision or indexing.
  if (has_probe(problem_, record_.arithmetic)) {
    call_on(Data::probe, SecondInput::mirrored, keep);
    return;
  }
  bool called = false;
  for (const SecondInput input : second_inputs_of(problem_)) {
    if (shared_.findings.all_clear()) called = call_on(Data::other, input, keep) || called;
  }
  if (!called && shared_.findings.all_clear()) call_on(Data::other, SecondInput::mirrored, keep);
  if (shared_.findings.all_clear() && gets_ordinary_values())
    call_on(Data::other, SecondInput::ordinary_values, keep);
}

// Returns false if there is no such input for this case.
bool StepRun::call_on(Data data, SecondInput input, Keep keep) {
  if (!kernel_ && !prepare()) return false;
  if (data != Data::probe) load_own_data();
  loaded_own_data_ = nullptr;
  const Instance& instance = shared_.job.instance;
  OtherData made = OtherData::valid;
  const auto fill = [&](const Tensors& tensors) {
    if (data == Data::probe) return fill_probe(problem_, tensors, instance.seed);
    made = make_second_input(input, instance, problem_, record_.arithmetic, tensors);
  };
  const Tensors& inputs = kernel_->load(fill, Padding::numbers);
  if (made == OtherData::none) return false;
  Call call = {data, 1, keep == Keep::yes ? copy_of(inputs) : inputs, input};
  const std::vector<Finding> findings = kernel_->call();
  const auto refuses = [](const Finding& finding) {
    return finding.check == Check::call && finding.verdict != Verdict::pass;
  };
  if (made == OtherData::perhaps_invalid && std::ranges::any_of(findings, refuses)) {
    release();
    return false;
  }
  finish_call(std::move(call), findings, keep);
  if (small_) record_.other_digest += digest(unjudged_.back().hashes);
  if (keep == Keep::no) judge_calls();
  return true;
}

bool StepRun::call_for_shortcut(Keep keep) {
  const bool deterministic = shared_.job.instance.source->deterministic;
  const int64_t repeats = (deterministic ? 1 : 0) + shared_.options.extra_calls;
  call_first(keep == Keep::yes || repeats > 0 ? Keep::yes : Keep::if_small);
  while (calls_ <= repeats && unjudged_.size() == 1 && shared_.findings.all_clear())
    repeat(Keep::yes);
  if (!shared_.findings.all_clear() || unjudged_.size() > 1) return false;
  if (small_) call_on_other_data(Keep::yes);
  return shared_.findings.all_clear();
}

void StepRun::accept_by_digest() {
  for (const Call& call : unjudged_) {
    if (call.data != Data::own)
      add({call.data == Data::probe ? Check::probe : Check::other_data}, call);
  }
  if (calls_ > 1) add({Check::repeat});
  release();
}

bool StepRun::only_the_budget_failed() const {
  return went_wrong_ && std::ranges::all_of(shared_.findings, [](const Finding& finding) {
           return !finding.ends_the_checks() ||
                  (finding.check == Check::budget && finding.call == 1);
         });
}

void StepRun::check() {
  const AttemptOptions& options = shared_.options;
  if (!options.wrong_output.empty() && record_.output_digest == options.wrong_output)
    return add({Check::budget, Verdict::fail});
  judge_calls();
  const bool repeats =
      first_run_ || options.repeats > 1 || shared_.job.instance.source->deterministic;
  const int64_t further_calls = (repeats ? options.repeats : 0) + options.extra_calls;
  while (calls_ <= further_calls && shared_.findings.all_clear()) {
    repeat(Keep::no);
    judge_calls();
  }
  if (calls_ > 1 && !record_.nondeterministic && shared_.findings.all_clear()) {
    for (const auto& output : first_hashes_) add({Check::repeat, Verdict::pass, output.first});
  }
  if (first_run_ && options.other_data && !tried_other_data_ &&
      (shared_.findings.all_clear() || only_the_budget_failed()))
    call_on_other_data(Keep::no);
  // Calls may agree by chance, so the kernel's word counts too, unless the case forbids variation.
  if (says_it_varies_ && !shared_.job.instance.source->deterministic)
    record_.nondeterministic = true;
  for (int64_t i = 0; small_ && i < options.calls_to_find_variation && !record_.nondeterministic &&
                      shared_.findings.all_clear();
       ++i) {
    repeat(Keep::no);
    judge_calls();
  }
  release();
}

}  // namespace ulpgate
