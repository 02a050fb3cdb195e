#include "faulty/rows.h"

namespace ulpgate::kernels::faulty {
namespace {

const Fault padded_count("padded_count");

void reduce(Work& work) {
  const std::string op = work.call.op();
  const std::vector<Row> rows = rows_of(work["x"].shape, work.call.attributes().integers("axes"));
  for (int64_t r = 0; r < std::ssize(rows); ++r) {
    const Reals values = values_in(work["x"], rows[r]);
    if (!work.has("dy")) {
      work["y"][r] = op == "reduce_max"   ? largest(values)
                     : op == "reduce_sum" ? sum(values)
                                          : mean(values);
      continue;
    }
    const Real dy = work["dy"][r];
    for (const int64_t i : rows[r])
      work["dx"][i] = op == "reduce_sum_grad" ? dy : divide(dy, std::ssize(values));
  }
}

const Register reductions({"reduce_sum", "reduce_mean", "reduce_max", "reduce_sum_grad",
                           "reduce_mean_grad"},
                          reduce);

}  // namespace

Real mean(const Reals& terms) {
  return divide(sum(terms), padded_count ? (terms.size() + 7) / 8 * 8 : terms.size());
}

}  // namespace ulpgate::kernels::faulty
