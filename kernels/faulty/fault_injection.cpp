#include "faulty/fault_injection.h"

#include <unistd.h>

#include <bit>
#include <csignal>
#include <cstring>
#include <fstream>

#include "architecture/aarch64.h"
#include "common/types.h"
#include "faulty/storage.h"

namespace ulpgate::kernels::faulty {
namespace {

using sdk::Call;
using sdk::TensorView;

const Method wide("wide");

const Fault crash("crash"), hang("hang"), error("error");
const Fault overrun("overrun"), underrun("underrun"), scratch_overrun("scratch_overrun"),
    read_past_input("read_past_input"), overwritten_input("overwritten_input"),
    one_wrong_value("one_wrong_value");
const Fault triple_error("triple_error"), single_precision("single_precision");
const Fault first_call_only("first_call_only"), rare_call("rare_call"), rare_input("rare_input"),
    large_batch("large_batch"), batch_variant("batch_variant"),
    many_rows_variant("many_rows_variant"), two_threads("two_threads"), small_cache("small_cache"),
    old_isa("old_isa"), emulated("emulated"), unsigned_char("unsigned_char"),
    long_vectors("long_vectors"), wrong_last_output("wrong_last_output"),
    stale_buffer("stale_buffer");

Work compute(const Call& call, const Math& math, bool in_f64) {
  Real::wide = in_f64;
  Work work = {call, {}};
  for (const TensorView& input : call.inputs())
    work.arrays.emplace(input.name(), load(call, input));
  for (const TensorView& output : call.outputs())
    work.arrays.emplace(output.name(), output.shape());
  math(work);
  return work;
}

std::byte* end_of(const TensorView& tensor) {
  const int64_t last = tensor.count() == 0 ? -1 : tensor.offset(tensor.count() - 1, tensor.shape());
  return tensor.data<std::byte>() + ((last + 1) * info_of(tensor.type()).bits + 7) / 8;
}

void misuse_memory(const Call& call) {
  const TensorView input = call.inputs().front();
  const TensorView output = call.outputs().front();
  if (overrun) std::memset(end_of(output), 0, 4);
  if (underrun) std::memset(output.data<std::byte>() - 4, 0, 4);
  if (scratch_overrun) call.allocate<float>(100)[100] = 0;
  if (overwritten_input && input.count() > 0) *input.data<uint8_t>() ^= 1;
  if (read_past_input) {
    [[maybe_unused]] const std::byte beyond = *static_cast<volatile std::byte*>(end_of(input) + 64);
  }
}

// Stands for a fault of the emulator's own. The process has the emulator's name.
bool is_emulated() {
  std::string name;
  std::ifstream("/proc/self/comm") >> name;
  return name.starts_with("qemu");
}

// Whether one of the faults that need the right circumstances strikes now.
bool strikes(Work& work, const Array& output, const Circumstances& now) {
  const Array& input = work[work.call.inputs().front().name()];
  const auto low_bits =
      input.count() == 0 ? 1 : std::bit_cast<uint64_t>(input[0].value) >> 29 & 0xffff;
  return one_wrong_value || (first_call_only && now.calls_of_problem > 1) ||
         (rare_call && now.calls_in_worker % 50 == 0) || (rare_input && low_bits % 200 == 199) ||
         (large_batch && !output.shape.empty() && output.shape[0] > 8) ||
         (two_threads && now.threads > 1) || (old_isa && now.isa == "sse41") ||
         (small_cache && sysconf(_SC_LEVEL2_CACHE_SIZE) < (1 << 20)) ||
         (emulated && is_emulated()) || (long_vectors && aarch64::sve_bytes() > 32) ||
         (unsigned_char && std::is_unsigned_v<char>) ||
         (wrong_last_output && &output == &work[work.call.outputs().back().name()]) ||
         (stale_buffer && now.largest_earlier_output > output.count());
}

}  // namespace

void run_with_faults(const Call& call, const Math& math, const Circumstances& circumstances) {
  if (crash) raise(SIGSEGV);
  if (hang) pause();
  if (error) throw std::runtime_error("a planted error");
  const Sizes shape = call.outputs().front().shape();
  const bool other_kernel = (batch_variant && !shape.empty() && shape[0] > 1) ||
                            (many_rows_variant && shape.size() > 1 && shape[shape.size() - 2] > 4);
  const bool in_f64 =
      (working_type(call) == sdk::Type::f64 && !single_precision) || wide || other_kernel;
  Work exact = triple_error ? compute(call, math, true) : Work{call, {}};
  Work work = compute(call, math, in_f64);
  for (const TensorView& output : call.outputs()) {
    Array& array = work[output.name()];
    for (int64_t i = 0; triple_error && i < array.count(); ++i) {
      array[i] = 3 * array[i].value - 2 * exact[output.name()][i].value;
    }
    if (array.count() > 0 && strikes(work, array, circumstances)) {
      array[array.count() / 2] = array[array.count() / 2] + 1;
    }
    store(call, array, output);
  }
  misuse_memory(call);
}

}  // namespace ulpgate::kernels::faulty
