// oneDNN has no loss: this is its softmax and its sum, with plain loops to pick the labels.
#include <cmath>

#include "onednn/softmax.h"

namespace ulpgate::kernels::onednn {
namespace {

// One label's logits and probabilities.
struct Row {
  int64_t number;
  int64_t first;  // the position of class 0
  int64_t step;
  int64_t label;
};

class Softmaxed {
 public:
  Softmaxed(const Call& call, Program& program)
      : logits(program.widened(program.input(call, "x"))),
        probabilities(program.temporary(logits.layout.shape)),
        labels_(program.input(call, "labels")),
        averages_(call.attributes().text("reduction") == "mean"),
        ignored_(call.attributes().has("ignore_index") ? call.attributes().integer("ignore_index")
                                                       : INT64_MIN) {
    add_softmax(program, algorithm::softmax_accurate, logits, probabilities, 1);
  }

  // Those that are not ignored.
  std::vector<Row> rows(const Program::Buffers& buffers) const {
    std::vector<Row> counted;
    const Sizes& strides = logits.layout.strides;
    for (int64_t row = 0; row < labels_.layout.count(); ++row) {
      const int32_t label = static_cast<int32_t*>(
          buffers[labels_.buffer])[labels_.layout.offset(row, labels_.layout.shape)];
      if (label != ignored_)
        counted.push_back(
            {row, row / strides[1] * strides[0] + row % strides[1], strides[1], label});
    }
    return counted;
  }

  float divisor(const std::vector<Row>& rows) const { return averages_ ? rows.size() : 1; }
  int64_t classes() const { return logits.layout.shape[1]; }

  Value logits;
  Value probabilities;

 private:
  Value labels_;
  bool averages_;
  int64_t ignored_;
};

void loss(const Call& call, Program& program) {
  const Softmaxed softmaxed(call, program);
  const Value losses = program.temporary(call.input("labels").shape());
  program.add_loop([=](const Program::Buffers& buffers) {
    const float* x = softmaxed.logits.floats(buffers);
    const std::vector<Row> rows = softmaxed.rows(buffers);
    std::fill_n(losses.floats(buffers), losses.layout.count(), 0);
    for (const Row& row : rows) {
      // The label's probability may underflow; the largest cannot.
      int64_t top = row.first;
      for (int64_t k = 1, at = top + row.step; k < softmaxed.classes(); ++k, at += row.step)
        top = x[at] > x[top] ? at : top;
      const float gap = x[top] - x[row.first + row.label * row.step];
      losses.floats(buffers)[row.number] =
          (gap - std::log(softmaxed.probabilities.floats(buffers)[top])) / softmaxed.divisor(rows);
    }
  });
  program.sum(losses, program.output(call));
}

void loss_grad(const Call& call, Program& program) {
  const Softmaxed softmaxed(call, program);
  const Value dy = program.widened(program.input(call, "dy"));
  const Value dx = program.temporary(softmaxed.logits.layout.shape);
  program.add_loop([=](const Program::Buffers& buffers) {
    const std::vector<Row> rows = softmaxed.rows(buffers);
    std::fill_n(dx.floats(buffers), dx.layout.count(), 0);
    for (const Row& row : rows) {
      const float weight =
          dy.floats(buffers)[row.number % dy.layout.count()] / softmaxed.divisor(rows);
      for (int64_t k = 0, at = row.first; k < softmaxed.classes(); ++k, at += row.step) {
        dx.floats(buffers)[at] =
            (softmaxed.probabilities.floats(buffers)[at] - (k == row.label ? 1 : 0)) * weight;
      }
    }
  });
  program.copy(dx, program.output(call, "dx"));
}

const Register losses({"softmax_cross_entropy"}, {loss});
const Register loss_grads({"softmax_cross_entropy_grad"}, {loss_grad});

}  // namespace
}  // namespace ulpgate::kernels::onednn
