#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "nnrt/io/tosa/movement.hpp"

// TOSA's elementwise operators, with NumPy's broadcasting. Some merge with the operator before them.

namespace nnrt::detail::tosa {

/// An operator on operands that broadcast together.
inline Wire map(Code code, std::vector<Wire> operands, std::vector<Field> fields = {}, Scalar shift = 0) {
  Shape shape;
  for (const Wire x : operands) shape = broadcast_shapes(shape, x.shape()).value();
  for (Wire& x : operands) x = reshape(x, with_rank(x.shape(), shape.rank()));
  const DType dtype = code >= Code::equal && code <= Code::greater_equal ? boolean : operands.back().dtype();
  if (code == Code::mul) operands.push_back(operands[0].program->fill(i8, {1}, shift));
  return emit(code, {dtype, shape}, operands, std::move(fields));
}

/// TOSA's own cast: integers wrap, and floats round to the nearest integer.
inline Wire retype(Wire x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (x.is_constant() && !is_float(x.dtype())) return x.program->constant(x->data.cast(dtype));
  if (x.dtype() == u8) {
    const Wire stored = emit(Code::cast, {i32, x.shape()}, {x});
    return retype(map(Code::add, {stored, number(stored, 128)}), dtype);
  }
  if (dtype == u8) x = map(Code::sub, {retype(x, i32), x.program->fill(i32, {}, 128)});
  return emit(Code::cast, {dtype, x.shape()}, {x});
}

/// In f32 or i32, which is all that most operators take.
inline Wire widen(Wire x) { return retype(x, compute_type(x.dtype())); }

/// Whether `x` is a convolution that can still take `bias`.
inline bool takes_bias(Wire x, Wire bias) {
  const bool convolution =
      (x->code >= Code::conv2d && x->code <= Code::depthwise_conv2d) || x->code == Code::transpose_conv2d;
  return convolution && !x->shared && is_by_channel(bias) && broadcast_shapes(x.shape(), bias.shape()) == x.shape() &&
         x->inputs[2]->data == Tensor(x.dtype(), {x.shape()[-1]});
}

inline Wire operator+(Wire a, Wire b) {
  if (takes_bias(b, a)) std::swap(a, b);
  if (!takes_bias(a, b)) return map(Code::add, {a, b});
  std::vector<Wire> inputs = a->inputs;
  inputs[2] = picked(b, View::dense({b.dtype(), {b.shape().elements()}}).broadcast_to({a.shape()[-1]}));
  return emit(a->code, a->type, inputs, a->fields);
}
inline Wire operator-(Wire a, Wire b) { return map(Code::sub, {a, b}); }
inline Wire operator*(Wire a, Wire b) { return map(Code::mul, {a, b}); }
inline Wire operator/(Wire a, Wire b) {
  return is_float(a.dtype()) ? a * map(Code::reciprocal, {b}) : map(Code::intdiv, {a, b});
}
inline Wire operator+(Wire a, Scalar b) { return a + number(a, b); }
inline Wire operator*(Wire a, Scalar b) { return a * number(a, b); }

/// a * b / 2^`shift`, rounded, with a 64-bit product.
inline Wire multiply_high(Wire a, Wire b, int shift) { return map(Code::mul, {a, b}, {}, shift); }
inline Wire shift_right(Wire x, Wire bits) { return map(Code::arithmetic_right_shift, {x, bits}, {false}); }
inline Wire shift_left(Wire x, Wire bits) { return map(Code::logical_left_shift, {x, bits}); }

inline Wire where(Wire condition, Wire yes, Wire no) { return map(Code::select, {condition, yes, no}); }
inline Wire is_negative(Wire x) { return map(Code::greater, {number(x, 0), x}); }
inline Wire differ(Wire a, Wire b) { return map(Code::logical_not, {map(Code::equal, {a, b})}); }
inline Wire maximum(Wire a, Wire b) { return map(Code::maximum, {a, b}, {propagate_nan}); }
inline Wire minimum(Wire a, Wire b) { return map(Code::minimum, {a, b}, {propagate_nan}); }
inline Wire truncate(Wire x) { return where(is_negative(x), map(Code::ceil, {x}), map(Code::floor, {x})); }

/// For `low` <= `high`.
inline Wire clamp(Wire x, double low, double high) {
  if (x.dtype() == i32) return minimum(maximum(x, number(x, low)), number(x, high));
  if (low <= lowest(x.dtype()).real && high >= highest(x.dtype()).real) return x;
  if (x->code == Code::clamp) {
    const auto earlier = [&](int i) { return std::clamp(std::get<Tensor>(x->fields[i]).to<double>()[0], low, high); };
    return clamp(x->inputs[0], earlier(0), earlier(1));
  }
  return emit(Code::clamp, x->type, {x},
              {TosaGraph::filled(x.dtype(), {}, low), TosaGraph::filled(x.dtype(), {}, high), propagate_nan});
}

/// Reduces one axis to size one.
inline Wire reduce(Code code, Wire x, int axis) {
  std::vector<Field> fields{axis};
  if (code == Code::reduce_max || code == Code::reduce_min) fields.emplace_back(propagate_nan);
  return emit(code, {x.dtype(), x.shape().with(axis, 1)}, {x}, std::move(fields));
}

}  // namespace nnrt::detail::tosa
