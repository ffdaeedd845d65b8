#pragma once

#include <bit>
#include <optional>

#include "nnrt/io/tosa/arithmetic.hpp"
#include "nnrt/ops/reductions.hpp"

namespace nnrt::detail::tosa {

/// `x` on three axes, of which the middle one spans those from `first` up to, not including, `last`.
inline Wire lines(Wire x, int first, int last) {
  const Shape shape = x.shape();
  return reshape(x, {shape.product(0, first), shape.product(first, last), shape.product(last, shape.rank())});
}

inline Wire line_mean(Wire x) { return reduce(Code::reduce_sum, x, 1) / number(x, x.shape()[1]); }

/// The result on the three axes of `lines`, or on the outer two.
inline std::optional<Wire> lower(const op::Reduce& op, Wire input) {
  const Wire x = lines(input, op.first, op.last);
  const Wire ordered = x.dtype() == boolean ? retype(x, i8) : x;
  switch (op.kind) {
    case op::Reduce::sum: return reduce(Code::reduce_sum, widen(x), 1);
    case op::Reduce::mean: return line_mean(widen(x));
    case op::Reduce::product:
      return x.dtype() == f32 ? std::optional(reduce(Code::reduce_product, x, 1)) : std::nullopt;
    case op::Reduce::max: return retype(reduce(Code::reduce_max, ordered, 1), x.dtype());
    case op::Reduce::min: return retype(reduce(Code::reduce_min, ordered, 1), x.dtype());
    default: break;
  }
  if (x.dtype() == i32) return {};
  const Wire reversed = x.dtype() == f32 ? x * -1 : map(Code::bitwise_not, {ordered});
  return emit(Code::argmax, {i32, {x.shape()[0], x.shape()[2]}}, {op.kind == op::Reduce::arg_max ? ordered : reversed},
              {1, propagate_nan});
}

inline Wire lower(const op::Softmax& op, Wire x) {
  const Wire shifted = x - reduce(Code::reduce_max, x, op.axis);
  const Wire terms = map(Code::exp, {shifted});
  const Wire total = reduce(Code::reduce_sum, terms, op.axis);
  return op.log ? shifted - map(Code::log, {total}) : terms / total;
}

inline Wire lower(const op::Normalize& op, Wire input) {
  Wire x = lines(input, op.first, op.last);
  if (op.center) x = x - line_mean(x);
  return reshape(x * map(Code::rsqrt, {line_mean(x * x) + op.epsilon}), input.shape());
}

/// The fraction bits of the terms and of the result of `shares`.
inline constexpr int share_bits = 24;

/// Each of `terms`, from 0 to 1 in fixed point, over their sum along `axis`: a quantised softmax within 32 bits.
inline Wire shares(Wire terms, int axis) {
  const int excess =
      static_cast<int>(std::bit_width(static_cast<std::uint64_t>(terms.shape()[axis]))) + share_bits - 31;
  if (excess > 0) terms = map(Code::arithmetic_right_shift, {terms, number(terms, excess)}, {true});
  const Wire sum = reduce(Code::reduce_sum, terms, axis);
  const Wire headroom = map(Code::clz, {sum}) + -1;
  const Wire total = shift_left(sum, headroom);  // from 1 to 2, with 30 fraction bits
  const Wire one = number(total, 1 << 30);
  const Wire half_width = number(total, 15);
  // A division gives half of the inverse's bits, and a step of Newton's method the rest.
  const Wire guess = shift_left(one / shift_right(total, half_width), half_width);
  const Wire inverse = guess + multiply_high(guess, one - multiply_high(total, guess, 30), 30);
  return multiply_high(shift_left(terms, headroom), inverse, 60 - share_bits);
}

}  // namespace nnrt::detail::tosa
