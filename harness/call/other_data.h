// The inputs of the second call, for an op that has no exact probe.
//
// Each input must differ from the first enough that an old result is wrong, and must not take a
// sound kernel anywhere that the case did not ask it to go. So it keeps its own range: its values
// are reversed, and the top quarter of the range is mirrored onto the bottom. Integers stay
// integers and labels stay classes. NaN and infinities keep their places, and masks do not change.
// Some families of ops have inputs of their own in place of that, in second_inputs/.
#pragma once

#include "cases/instance.h"
#include "judge/finding.h"

namespace ulpgate {

enum class OtherData {
  none,  // no input could change, as when all are zero
  valid,
  perhaps_invalid  // literals of a plugin's own op changed, and only the plugin knows their domain
};

// Whether the case's own values are so unusual that the step is called on ordinary ones too.
bool needs_ordinary_values(const Instance& instance, const Problem& step);

// Mirrors a step's inputs in place.
OtherData make_other_data(const Instance& instance, const Problem& step, const Tensors& inputs);
// That, or one of its family's inputs. After `none`, some inputs may have changed all the same.
OtherData make_second_input(SecondInput which, const Instance& instance, const Problem& step,
                            const Arithmetic& arithmetic, const Tensors& inputs);

}  // namespace ulpgate
