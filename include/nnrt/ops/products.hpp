#pragma once

#include <array>
#include <span>

#include "nnrt/ops/functions.hpp"
#include "nnrt/ops/window.hpp"

// The descriptors and shape rules of convolutions, matrix products and attention.

namespace nnrt::op {

/// What convolutions and matrix products share. Floats sum in f32. Integers sum (input - `input_zero`) *
/// (weight - `weight_zero`) in i32 if the input is 8 bits wide or i32, and otherwise in i64. The epilogue adds
/// the bias and requantises.
struct Product : detail::Primitive {
  static constexpr bool has_epilogue = true;
  static constexpr int min_inputs = 2;
  static constexpr int max_inputs = 2;

  std::int32_t input_zero = 0;
  std::int32_t weight_zero = 0;

  static constexpr DType result_type(DType input) {
    return is_float(input) ? input : size_of(input) == 1 || input == i32 ? i32 : i64;
  }
  static constexpr Message check_types(detail::Types in) {
    if (is_float(in[0].dtype) == is_float(in[1].dtype) && in[0].dtype != boolean && in[1].dtype != boolean) return {};
    return Message::of("cannot multiply ", in[0].dtype, " by ", in[1].dtype);
  }
};

/// Convolution of an image [N, spatial..., C] with filters [O, window..., C / groups]. Padding is real zero.
struct Conv : Product {
  static constexpr const char* name = "conv";

  Window window;
  std::int64_t groups = 1;

  static constexpr Layout layout(int input, detail::Types) { return input == 0 ? Layout::rows : Layout::dense; }

  constexpr Message check(detail::Types in) const {
    const Shape& image = in[0].shape;
    const Shape& filter = in[1].shape;
    if (const Message error = check_types(in)) return error;
    if (image.rank() < 3 || filter.rank() != image.rank() || extent_of(filter) != window.size) {
      return Message::of("the filter ", filter, " does not suit the input ", image);
    }
    if (groups < 1 || filter[0] % groups != 0 || image[-1] % groups != 0) {
      return Message::of(groups, " groups do not divide ", image[-1], " channels and ", filter[0], " filters");
    }
    if (filter[-1] != image[-1] / groups || filter[-1] == 0) {
      return Message::of("channels differ: input ", image, ", filter ", filter, ", groups ", groups);
    }
    return {};
  }
  constexpr detail::Inferred infer(detail::Types in) const {
    if (const Message error = check(in)) return error;
    return window.slide(result_type(in[0].dtype), in[0].shape, in[1].shape[0]);
  }
};

/// Transposed convolution, with the operands of `Conv`: input pixel i adds tap k to output pixel
/// i * stride + k * dilation - before. Padding crops the output, and negative padding extends it.
struct ConvTranspose : Conv {
  static constexpr const char* name = "conv_transpose";

  constexpr detail::Inferred infer(detail::Types in) const {
    if (const Message error = check(in)) return error;
    if (const Message error = window.check(in[0].shape, -(1 << 20))) return error;
    Shape shape = in[0].shape.with(-1, in[1].shape[0]);
    for (int axis = 5 - shape.rank(); axis < 3; ++axis) {
      std::int64_t& length = shape[axis - 4];
      length = (length - 1) * window.stride[axis] + window.reach(axis) - window.before[axis] - window.after[axis];
      if (length < 1) return Message::of("the padding crops away the whole output of the input ", in[0].shape);
    }
    return {result_type(in[0].dtype), shape};
  }
};

/// A depthwise convolution of x [N, H, W, C], an expression that gives the type of x again, then a 1 x 1 convolution,
/// whose zero points are this one's own. The inputs are x and constants: the pointwise filters [O, 1, 1, C], the
/// depthwise filters [C, window..., 1], and the expression's side operands, [C], [1] or a table. Only a pass makes it,
/// and only for a backend that has it.
struct Separable : Product {
  static constexpr const char* name = "separable";
  static constexpr int min_inputs = 3;
  static constexpr int max_inputs = min_inputs + max_side_operands;

  Conv depthwise;
  std::array<Term, 16> terms = {};
  std::size_t term_count = 0;

  constexpr std::span<const Term> between() const { return {terms.data(), term_count}; }

  static constexpr Layout layout(int input, detail::Types) { return input == 0 ? Layout::rows : Layout::dense; }

  constexpr detail::Inferred infer(detail::Types in) const {
    return depthwise.window.slide(result_type(in[0].dtype), in[0].shape, in[1].shape[0]);
  }
};

/// [..., M, K] times [K, N], or times [..., K, N] of the same rank, where leading sizes of one broadcast.
struct MatMul : Product {
  static constexpr const char* name = "matmul";

  static constexpr Layout layout(int input, detail::Types in) {
    return input == 1 ? Layout::strided : in[1].shape.rank() == 2 ? Layout::rows : Layout::dense_rows;
  }

  static constexpr detail::Inferred infer(detail::Types in) {
    const Shape& a = in[0].shape;
    const Shape& b = in[1].shape;
    if (const Message error = check_types(in)) return error;
    if (a.rank() < 2 || (b.rank() != 2 && b.rank() != a.rank())) return Message::of("ranks differ: ", a, " x ", b);
    if (a[-1] != b[-2]) return Message::of("inner sizes differ: ", a, " x ", b);
    const auto batch = detail::broadcast_shapes(a.slice(0, a.rank() - 2), b.slice(0, b.rank() - 2));
    if (!batch) return Message::of("batch sizes differ: ", a, " x ", b);
    return {result_type(in[0].dtype), *batch + Shape{a[-2], b[-1]}};
  }
};

/// Floats [..., K] times the transpose of weights [N, K] that stay packed. K is a multiple of 8, and so is `block`.
///
///     weight[n, k] = (code[n, k] - zero point[n, k / block]) * scale[n, k / block]
///
/// The inputs are x; the codes, as u8 [N, blocks * block * bits / 8] with the first of a byte in its low bits; the
/// scales as f32 [N, blocks]; and the zero points likewise, unless all are `zero`.
struct PackedMatMul : detail::Primitive {
  static constexpr const char* name = "packed_matmul";
  static constexpr bool has_epilogue = true;
  static constexpr int min_inputs = 3;
  static constexpr int max_inputs = 4;

  int bits = 4;  ///< or 8
  std::int64_t block = 32;
  float zero = 0;
  bool coarse = false;  ///< the zero points are codes too, and a backend may round x to 8 bits in blocks

  static constexpr Layout layout(int input, detail::Types) { return input == 0 ? Layout::rows : Layout::dense; }

  constexpr detail::Inferred infer(detail::Types in) const {
    const auto& [dtype, x] = in[0];
    if (!is_float(dtype) || x.empty() || x[-1] == 0 || x[-1] % 8 != 0)
      return Message::of("the input ", in[0], " has no rows of 8 n floats");
    if ((bits != 4 && bits != 8) || block < 8 || block % 8 != 0 || block > 1 << 30 || in[1].shape.rank() != 2) {
      return Message::of("there are no blocks of ", block, " codes of ", bits, " bits");
    }
    const Shape blocks{in[1].shape[0], detail::ceil_div(x[-1], block)};
    if (in[1] != TensorType{u8, blocks.with(1, blocks[1] * block * bits / 8)} || in[2] != TensorType{f32, blocks} ||
        in.back() != in[2]) {
      return Message::of("the codes ", in[1], " and scales ", in[2], " do not suit the input ", x);
    }
    return {dtype, x.with(-1, blocks[0])};
  }
};

/// softmax(scale * q k^T + mask) v for each head: q [B, Tq, H, D], k [B, Tk, H, D] and v [B, Tk, H, Dv] give
/// [B, Tq, H, Dv]. The optional mask has rank 4 and broadcasts to [B, H, Tq, Tk].
struct Attention : detail::Primitive {
  static constexpr const char* name = "attention";
  static constexpr int min_inputs = 3;
  static constexpr int max_inputs = 4;

  /// What a query gives if its softmax is not defined, because the mask hides every key or because a score is NaN.
  enum Undefined : std::uint8_t {
    zero_if_hidden,  ///< 0 if there is a mask and every score is -infinity, and otherwise NaN
    always_nan,      ///< NaN, as a plain softmax gives
    always_zero,     ///< 0, as `where(is_nan(p), 0, p)` after the softmax gives
  };

  float scale = 1;
  Undefined undefined = zero_if_hidden;

  static constexpr Layout layout(int input, detail::Types) { return input == 3 ? Layout::strided : Layout::dense_rows; }

  static constexpr detail::Inferred infer(detail::Types in) {
    for (const TensorType& type : in) {
      if (type.shape.rank() != 4 || !is_float(type.dtype)) return Message::of(type, " is not a float tensor of rank 4");
    }
    const Shape& q = in[0].shape;
    const Shape& k = in[1].shape;
    const Shape& v = in[2].shape;
    if (k != q.with(1, k[1]) || v != k.with(3, v[3])) return Message::of("q ", q, ", k ", k, " and v ", v, " differ");
    const Shape scores{q[0], q[2], q[1], k[1]};
    if (in.size() == 4 && detail::broadcast_shapes(in[3].shape, scores) != scores) {
      return Message::of("the mask ", in[3].shape, " does not broadcast to the scores ", scores);
    }
    return {in[0].dtype, q.with(3, v[3])};
  }
};

/// Causal attention for the next T tokens of one sequence, with a cache that grows in place. The inputs are:
///
///     q [1, T, H, D], k [1, T, G, D] and v [1, T, G, Dv]     each H / G adjacent heads of q share one of k and v
///     the caches [G, S, D] and [G, S, Dv]                    inputs of the network that nothing else reads
///     the position of the first token, as i32 [1]            clamped to S - T
///     an optional mask of rank 4                             broadcasts to [1, H, T, S], and is added to the scores
///
/// It writes k and v into the caches at that position, and is the only primitive that changes an operand. Each query
/// then sees the cached keys up to its own. The result is [1, T, H, Dv], and 0 for a query whose mask hides every key.
struct CachedAttention : detail::Primitive {
  static constexpr const char* name = "cached_attention";
  static constexpr int min_inputs = 6;
  static constexpr int max_inputs = 7;

  float scale = 1;
  std::int64_t window = 0;  ///< the most keys that a query sees, its own included; 0 for no limit
  DType cached = f32;       ///< the type of the caches. A backend that would work on a widened copy must refuse it.

  static constexpr Layout layout(int input, detail::Types) {
    return input < 3 ? Layout::dense_rows : input < 6 ? Layout::dense : Layout::strided;
  }

  constexpr detail::Inferred infer(detail::Types in) const {
    const Shape& q = in[0].shape;
    const Shape& k = in[1].shape;
    const Shape& v = in[2].shape;
    for (const TensorType& type : in.first(3)) {
      if (type.shape.rank() != 4 || !is_float(type.dtype) || type.shape.elements() == 0)
        return Message::of(type, " is not a float tensor of rank 4 with elements");
    }
    if (q[0] != 1 || k != q.with(2, k[2]) || q[2] % k[2] != 0 || v != k.with(3, v[3]))
      return Message::of("q ", q, ", k ", k, " and v ", v, " differ");
    const std::int64_t capacity = in[3].shape.rank() == 3 ? in[3].shape[1] : 0;
    if (capacity < q[1] || in[3] != TensorType{cached, {k[2], capacity, k[3]}} ||
        in[4] != TensorType{cached, {k[2], capacity, v[3]}} || in[5] != TensorType{i32, {1}}) {
      return Message::of("the caches ", in[3], ", ", in[4], " and the position ", in[5], " do not suit k ", k);
    }
    const Shape scores{1, q[2], q[1], capacity};
    if (in.size() == 7 && (in[6].shape.rank() != 4 || detail::broadcast_shapes(in[6].shape, scores) != scores))
      return Message::of("the mask ", in[6].shape, " does not broadcast to the scores ", scores);
    return {in[0].dtype, q.with(3, v[3])};
  }
};

}  // namespace nnrt::op
