// Outputs against stored ones, where there is no reference.
#include "judge/diagnosis.h"
#include "judge/judge.h"

namespace ulpgate {
namespace {

// Each as its two halves, of which doubles hold every bit.
Tensor halves_of(const Tensor& of_i64) {
  Shape shape = of_i64.shape();
  shape.push_back(2);
  return {DType::i32, shape, of_i64.bytes().data()};
}

Finding against_stored(const std::string& name, const Tensor& stored, const Tensor& output,
                       const Tolerance& limit) {
  if (output.dtype() == DType::i64 && !limit.may_loosen() &&
      largest_magnitude(stored) >= first_inexact)
    return against_stored(name, halves_of(stored), halves_of(output), limit);
  const Reference reference = blockwise_reference(output.count(), [&](const Indices& at) {
    return Noisy::input(stored.dtype() == DType::f64 ? DType::f64 : DType::f32, stored.gather(at));
  });
  return finding_of(Check::golden, name, assess(reference, output, limit), Explain::yes,
                    [&] { return diagnose(reference, output, limit); });
}

}  // namespace

void judge_against(const Tensors& golden, const Tensors& outputs, const Tolerance& tolerance,
                   const FindingSink& found) {
  const Tolerance limit = tolerance == Tolerance() ? Tolerance{Tolerance::Kind::ulps} : tolerance;
  for (const auto& entry : outputs) {
    const std::string& name = entry.first;
    const Tensor& output = entry.second;
    if (!golden.contains(name) || golden.at(name).bytes().size() != output.bytes().size()) {
      found({Check::golden, Verdict::fail, name, GoldenGap::other_shape});
      continue;
    }
    // A golden file is named after its bits, so it may serve outputs of other types and shapes too.
    const Tensor stored(output.dtype(), output.shape(), golden.at(name).bytes().data());
    found(against_stored(name, stored, output, limit));
  }
}

}  // namespace ulpgate
