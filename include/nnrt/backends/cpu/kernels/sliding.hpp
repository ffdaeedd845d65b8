#pragma once

// Finds which input pixels lie under a window, for the CPU's convolutions and pooling.

#include <algorithm>

#include "nnrt/backends/cpu/device/isa.hpp"
#include "nnrt/ops/window.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// The taps of a window along one axis that lie inside the image, from `first` up to, not including, `last`. Tap k is
/// at the input position `origin + k * dilation`.
struct Taps {
  Index origin, first, last;
};

/// A window over an image with `Layout::rows`. Its axes are depth, height and width, or z, y and x. A line is a row of
/// pixels that differ only in x.
struct Sliding {
  Sliding(const op::Window& over, const View& input, const Shape& output)
      : window(over),
        in(op::extent_of(input.shape)),
        out(op::extent_of(output)),
        batch(output[0]),
        pitch(input.pitch()) {}

  Index lines() const { return batch * out[0] * out[1]; }

  /// The taps for output position `at` that lie from `low` up to, not including, `high`.
  Taps taps(int axis, Index at, Index low, Index high) const {
    const Index origin = at * window.stride[axis] - window.before[axis];
    const Index first = origin >= low ? 0 : ceil_div(low - origin, window.dilation[axis]);
    const Index last =
        origin + window.reach(axis) <= high ? window.size[axis] : ceil_div(high - origin, window.dilation[axis]);
    return {origin, first, std::max(first, last)};
  }
  Taps taps(int axis, Index at) const { return taps(axis, at, 0, in[axis]); }

  /// The input lines under one output line.
  struct Line {
    Index image;
    Taps z, y;
  };
  Line line(Index index) const {
    return {index / out[1] / out[0], taps(0, index / out[1] % out[0]), taps(1, index % out[1])};
  }

  /// Calls `f(offset, tap)` for each input line under `line`. `offset` is that of the input line's first element, and
  /// `tap` is the index in the window of the first tap on that line.
  template <class F>
  __attribute__((always_inline)) void for_each_input_line(const Line& line, F f) const {
    for (Index z = line.z.first; z < line.z.last; ++z) {
      const Index plane = (line.image * in[0] + line.z.origin + z * window.dilation[0]) * in[1] + line.y.origin;
      for (Index y = line.y.first; y < line.y.last; ++y) {
        f((plane + y * window.dilation[1]) * in[2] * pitch, (z * window.size[1] + y) * window.size[2]);
      }
    }
  }

  op::Window window;
  op::Extent in;
  op::Extent out;
  Index batch;
  Index pitch;  ///< elements from one input pixel to the next
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
