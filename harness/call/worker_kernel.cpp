#include "call/worker_kernel.h"

#include <fmt/format.h>
#include <ulpgate/plugin.h>

#include <algorithm>

#include "call/unreadable.h"
#include "cases/read_formula.h"
#include "discovery/install.h"
#include "formula/formula_op.h"
#include "judge/findings.h"
#include "support/activity.h"

namespace ulpgate {
namespace {

using Kind = CallFailure::Kind;

class WorkerKernel final : public Kernel {
 public:
  WorkerKernel(std::shared_ptr<Worker> worker, const Problem& problem, Options options,
               int64_t scratch_limit, bool deterministic)
      : worker_(std::move(worker)),
        problem_(problem),
        options_(std::move(options)),
        scratch_limit_(scratch_limit),
        deterministic_(deterministic) {}

  std::vector<Finding> prepare() override {
    if (std::string part = unreadable_part(problem_, worker_->handshake()); !part.empty())
      return {call_failure({Kind::unreadable, std::move(part)})};
    // The shipped back ends would take it for the built-in op.
    if (only_shares_a_name(problem_) &&
        std::ranges::count(shipped_plugins(), worker_->plugin()) > 0) {
      return {call_failure(
          {Kind::unsupported,
           fmt::format("its {} is the built-in op, whose inputs, attributes or outputs differ",
                       problem_.op)})};
    }
    try {
      buffers_.emplace(problem_, *worker_);
    } catch (const FileSizeLimit& limit) {
      return {call_failure({Kind::file_size_limit, "", limit.needed})};
    }
    std::vector<Finding> findings = make_plan(!worker_->is_running());
    return lacked_memory(findings) ? make_plan(true) : findings;
  }

  const Tensors& load(const FillInputs& fill, Padding padding) override {
    if (!has_run_) buffers_->map_pages();
    fill(buffers_->inputs());
    buffers_->place_inputs(padding);
    return buffers_->inputs();
  }

  std::vector<Finding> call() override {
    // The worker may have had to leave its GPU to another since the last call.
    if (worker_->is_running()) {
      std::vector<Finding> findings = execute();
      if (!lacked_memory(findings)) return findings;
    }
    const std::vector<Finding> findings = make_plan(true);
    return findings.empty() ? execute() : findings;
  }

  Hashes hashes_of_loaded(const Tensors& /*inputs*/) const override {
    return buffers_->input_hashes();
  }

  const Tensors& outputs() const override { return buffers_->outputs(); }

  std::vector<Finding> release() override {
    std::vector<Finding> findings;
    if (std::exchange(planned_, false) && worker_->is_running()) ask(Release(), findings);
    return what_went_wrong(std::move(findings));
  }

 private:
  // Earlier calls may have leaked it, so the request is made once more in a new process.
  static bool lacked_memory(const std::vector<Finding>& findings) {
    return std::ranges::none_of(findings, is_wrong, &Finding::verdict) &&
           std::ranges::any_of(findings, [](auto& found) { return found.is(Kind::out_of_memory); });
  }

  static std::vector<Finding> what_went_wrong(std::vector<Finding> findings) {
    std::erase_if(findings, [](auto& finding) { return finding.verdict == Verdict::pass; });
    return findings;
  }

  std::vector<Finding> make_plan(bool in_a_new_process) {
    if (in_a_new_process) worker_->restart();
    std::vector<Finding> findings;
    WireProblem wire = buffers_->wire(options_, scratch_limit_);
    if (deterministic_) wire.flags |= ULPGATE_DETERMINISTIC;
    planned_ = ask(std::move(wire), findings);
    return what_went_wrong(std::move(findings));
  }

  std::vector<Finding> execute(Poison which = Poison::first) {
    const Activity calling("calling the kernel");
    buffers_->poison_outputs(which);
    std::vector<Finding> findings;
    if (!ask(Execute{buffers_->padding()}, findings)) return findings;
    for (Finding& found : buffers_->inspect()) {
      // The copy that filled such a buffer says nothing of the kernel.
      if (found.verdict == Verdict::pass && contains(unguarded_, found.output))
        found = {Check::call, Verdict::pass, found.output, Unguarded()};
      findings.push_back(std::move(found));
    }
    if (!std::exchange(has_run_, true) && what_went_wrong(findings).empty() &&
        buffers_->may_hold_poison())
      std::ranges::move(look_for_unwritten(), std::back_inserter(findings));
    return findings;
  }

  // The outputs are those of the first call again afterwards.
  std::vector<Finding> look_for_unwritten() {
    const Tensors first = copy_of(outputs());
    std::vector<Finding> findings = what_went_wrong(execute(Poison::second));
    if (findings.empty()) findings = buffers_->find_unwritten(first);
    copy_into(outputs(), first);
    return findings;
  }

  // Returns whether the plugin did what was asked.
  bool ask(const Request& request, std::vector<Finding>& findings) {
    Reply reply;
    try {
      reply = worker_->ask(request);
    } catch (const WorkerLost& lost) {
      const bool in_release = std::holds_alternative<Release>(request);
      findings.push_back({Check::call, lost.timed_out ? Verdict::timeout : Verdict::crash, "",
                          CallFailure{Kind::worker_lost, lost.what(), 0, in_release}});
      return false;
    }
    // An error may have left a library or a device unusable.
    if (reply.status == ULPGATE_ERROR) worker_->stop();
    unguarded_ = reply.all("unguarded");
    const Finding outcome = outcome_of(reply);
    findings.push_back(outcome);
    const ModeChange change = {(reply.changed_modes & float_mode::rounding) != 0,
                               (reply.changed_modes & float_mode::flush_to_zero) != 0,
                               (reply.changed_modes & float_mode::other) != 0};
    findings.push_back({Check::floating_point_state,
                        reply.changed_modes != 0 ? Verdict::fail : Verdict::pass, "", change});
    for (const auto& [number, side] : reply.overruns) {
      MemoryFault fault = overrun(side);
      fault.scratch = number;
      findings.push_back({Check::memory, Verdict::fail, "", fault});
    }
    return outcome.verdict == Verdict::pass;
  }

  Finding outcome_of(const Reply& reply) {
    if (reply.status != ULPGATE_OK) {
      const Kind kind = reply.status == ULPGATE_UNSUPPORTED     ? Kind::unsupported
                        : reply.status == ULPGATE_OUT_OF_MEMORY ? Kind::out_of_memory
                                                                : Kind::error;
      return call_failure({kind, reply.fact("message")});
    }
    if (std::string chosen = reply.fact("implementation"); !chosen.empty())
      implementation = std::move(chosen);
    nondeterministic = nondeterministic || !reply.all("nondeterministic").empty();
    try {
      for (const std::string& declared : reply.all("arithmetic")) {
        const Words names = roundable_names(problem_.op, problem_.formula.get());
        arithmetic =
            loosest(arithmetic, read_arithmetic(JsonNode::parse(declared, "arithmetic"), &names));
      }
    } catch (const InputError& error) {
      return call_failure({Kind::bad_declaration, error.what()});
    }
    return {Check::call};
  }

  std::shared_ptr<Worker> worker_;
  const Problem& problem_;
  Options options_;
  int64_t scratch_limit_;
  bool deterministic_;
  std::optional<KernelBuffers> buffers_;
  Words unguarded_;  // the outputs of the last call
  bool planned_ = false;
  bool has_run_ = false;
};

}  // namespace

std::unique_ptr<Kernel> kernel_in(std::shared_ptr<Worker> worker, const Problem& problem,
                                  Options options, int64_t scratch_limit, bool deterministic) {
  return std::make_unique<WorkerKernel>(std::move(worker), problem, std::move(options),
                                        scratch_limit, deterministic);
}

}  // namespace ulpgate
