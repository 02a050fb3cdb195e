// ONNX's sliding windows, as convolutions and pools share them.
#pragma once

#include "ops/op.h"
#include "problem/case_rng.h"

namespace ulpgate {

// One spatial axis.
struct WindowAxis {
  int64_t taps;
  int64_t stride;
  int64_t dilation;
  int64_t pad_begin;
  int64_t pad_end;

  int64_t place_of(int64_t position, int64_t tap) const {
    return position * stride + tap * dilation - pad_begin;
  }
  int64_t extent() const { return (taps - 1) * dilation + 1; }
};

// auto_pad, dilations, kernel_shape, pads and strides.
std::vector<AttributeSpec> window_attributes();

// The sizes after batch and channels. Throws InputError unless there are one to three.
Shape spatial_sizes(const Shape& x);

// A list attribute of a given length, which is set to `fallback` if absent. Throws InputError.
std::vector<int64_t> require_list(Attributes& attributes, const std::string& name, size_t length,
                                  int64_t lowest, int64_t fallback);

// Checks the attributes against the kernel's sizes, and adds the missing ones.
void complete_window(Attributes& attributes, const Shape& kernel);
std::vector<WindowAxis> window_axes(const Attributes& attributes);

// Splits each axis's total padding as auto_pad says, and leaves only `pads`.
void set_pads(Attributes& attributes, const std::vector<int64_t>& totals);

// The number of windows on each axis, after turning auto_pad into pads. With ceil_mode, the last
// may hang over the end. Throws InputError.
Shape count_windows(Attributes& attributes, const Shape& sizes);

// Sets a window's attributes, and adds spatial sizes that it fits in to `leading`.
Shape draw_windows(CaseRng& rng, Attributes& attributes, Shape leading);

}  // namespace ulpgate
