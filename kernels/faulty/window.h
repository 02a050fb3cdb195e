#pragma once

#include "faulty/array.h"

namespace ulpgate::kernels::faulty {

// A tap of the window at one position, by row-major spatial indices.
struct Tap {
  int64_t wide;  // in the image that the window slides over
  int64_t narrow;
  int64_t weight;
};

// The taps that land inside the wide image. The shapes start with batch and channels.
std::vector<Tap> window_taps(const sdk::Attributes& attributes, const Sizes& wide,
                             const Sizes& narrow);

}  // namespace ulpgate::kernels::faulty
