#pragma once

#include <algorithm>
#include <array>

#include "nnrt/ops/rule.hpp"

// The sliding window that convolutions and pooling share, and the size of its output.

namespace nnrt::op {

/// Depth, height and width. A tensor with fewer spatial axes lacks the leading ones, which count as size 1.
using Extent = std::array<std::int64_t, 3>;

/// The spatial sizes of an image [N, ..., C] or of a filter [O, ..., I].
constexpr Extent extent_of(const Shape& shape) {
  const int rank = shape.rank();
  return {rank > 4 ? shape[-4] : 1, rank > 3 ? shape[-3] : 1, shape[-2]};
}

/// A window that slides over a padded image.
struct Window {
  Extent size = {1, 1, 1};
  Extent stride = {1, 1, 1};
  Extent dilation = {1, 1, 1};
  Extent before = {};  ///< padding
  Extent after = {};

  constexpr std::int64_t taps() const { return size[0] * size[1] * size[2]; }
  /// The distance that the dilated window covers on one axis.
  constexpr std::int64_t reach(int axis) const { return (size[axis] - 1) * dilation[axis] + 1; }
  constexpr bool padded() const { return before != Extent{} || after != Extent{}; }
  /// Whether each output pixel sees just the input pixel at its own place.
  constexpr bool pointwise() const { return taps() == 1 && stride == Extent{1, 1, 1} && !padded(); }

  constexpr Message check(const Shape& image, std::int64_t least_padding = 0) const {
    constexpr std::int64_t most = 1 << 20;  // keeps `taps` and every coordinate from overflowing
    if (image.rank() < 3 || image.rank() > 5) {
      return Message::of("the input ", image, " is not [batch, 1 to 3 spatial axes, channels]");
    }
    for (int axis = 0; axis < 3; ++axis) {
      const auto [low, high] = std::minmax({size[axis], stride[axis], dilation[axis]});
      if (low < 1 || high > most) return Message::of("window size, stride and dilation must be from 1 to ", most);
      if (std::min(before[axis], after[axis]) < least_padding || std::max(before[axis], after[axis]) > most) {
        return Message::of("padding must be from ", least_padding, " to ", most);
      }
      if (axis < 5 - image.rank() && (size[axis] != 1 || before[axis] != 0 || after[axis] != 0)) {
        return Message::of("the window has more axes than the input ", image);
      }
    }
    return {};
  }

  /// The output for `image`. With `ceil`, a last window that overhangs counts if it starts before the end padding.
  constexpr detail::Inferred slide(DType dtype, const Shape& image, std::int64_t channels, bool ceil = false) const {
    if (const Message error = check(image)) return error;
    Shape shape = image.with(-1, channels);
    for (int axis = 5 - image.rank(); axis < 3; ++axis) {
      std::int64_t& length = shape[axis - 4];
      const std::int64_t room = length + before[axis] + after[axis] - reach(axis) + (ceil ? stride[axis] - 1 : 0);
      if (room < 0) return Message::of("a window of ", reach(axis), " does not fit the padded input ", image);
      const std::int64_t steps = room / stride[axis];
      length = ceil && steps * stride[axis] >= length + before[axis] ? steps : steps + 1;
    }
    return {dtype, shape};
  }
};

}  // namespace nnrt::op
