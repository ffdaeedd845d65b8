#pragma once

#include "nnrt/ops/window.hpp"

// The descriptors and shape rules of pooling, resampling and non-maximum suppression.

namespace nnrt::op {

/// Pooling of [N, spatial..., C]. Padding never wins a maximum. An integer average rounds ties away from zero.
struct Pool : detail::Primitive {
  static constexpr const char* name = "pool";
  static constexpr bool has_epilogue = true;

  enum Kind : std::uint8_t {
    max,
    average,         ///< over the taps inside the image
    padded_average,  ///< over the taps inside the image and its padding
    sum,             ///< gives `compute_type` for integers
  };
  Kind kind = max;
  Window window;
  bool ceil = false;

  static constexpr Layout layout(int, detail::Types) { return Layout::rows; }

  constexpr detail::Inferred infer(detail::Types in) const {
    const auto& [dtype, shape] = in[0];
    if (const Message error = window.check(shape)) return error;
    return window.slide(kind == sum && !is_float(dtype) ? compute_type(dtype) : dtype, shape, shape[-1], ceil);
  }
};

/// Separable resampling of x [N, H, W, C] by tables, which is every kind of resize and crop:
///
///   out[n, i, j, c] = sum over s, t of  row_weights[n, i, s] * column_weights[n, j, t] * x[n, rows[n, i, s],
///   columns[n, j, t], c]
///
/// The inputs are x, rows, row_weights, columns and column_weights. Tables are [1 or N, output size, taps]; indices are
/// i32 and are clamped. Weights are f32 for floats and i32 for integers, which give `compute_type`. A tap of weight 0
/// is skipped.
struct Resample : detail::Primitive {
  static constexpr const char* name = "resample";
  static constexpr bool has_epilogue = true;
  static constexpr int min_inputs = 5;
  static constexpr int max_inputs = 5;

  static constexpr detail::Inferred infer(detail::Types in) {
    const auto& [dtype, x] = in[0];
    if (x.rank() != 4 || x[1] == 0 || x[2] == 0) return Message::of("the input ", x, " is not an image [N, H, W, C]");
    for (const int table : {1, 3}) {
      const Shape& shape = in[table].shape;
      if (in[table].dtype != i32 || shape.rank() != 3 || (shape[0] != 1 && shape[0] != x[0]) ||
          in[table + 1] != TensorType{is_float(dtype) ? f32 : i32, shape}) {
        return Message::of("the tables ", in[table], " and ", in[table + 1], " do not suit the input ", in[0]);
      }
    }
    return {is_float(dtype) ? dtype : compute_type(dtype), {x[0], in[1].shape[1], in[3].shape[1], x[3]}};
  }
};

/// Greedy non-maximum suppression. Boxes [B, n, 4] hold two opposite corners (y, x, y, x); scores are [B, classes, n].
/// Gives i32 [B, classes, limit]: the kept boxes, best first and the lower index first among equals, then -1.
/// A box needs a score above `min_score`, and goes if its intersection over union with a kept one is above
/// `max_overlap`.
struct Suppress : detail::Primitive {
  static constexpr const char* name = "suppress";
  static constexpr int min_inputs = 2;
  static constexpr int max_inputs = 2;

  std::int64_t limit = 0;
  float max_overlap = 0;
  float min_score = -detail::infinity;

  constexpr detail::Inferred infer(detail::Types in) const {
    const Shape& scores = in[1].shape;
    if (!is_float(in[0].dtype) || !is_float(in[1].dtype) || scores.rank() != 3 ||
        in[0].shape != Shape{scores[0], scores[2], 4}) {
      return Message::of("the boxes ", in[0], " do not suit the scores ", in[1]);
    }
    if (limit < 0) return Message::of("the limit ", limit, " is negative");
    return {i32, scores.with(2, limit)};
  }
};

}  // namespace nnrt::op
