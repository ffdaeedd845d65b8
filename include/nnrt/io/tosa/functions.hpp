#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "nnrt/io/tosa/arithmetic.hpp"
#include "nnrt/ops/functions.hpp"

// Elementwise expressions. Each function gives nothing where it has no lowering.

namespace nnrt::detail::tosa {

inline std::optional<Wire> rescale(Wire x, Wire multipliers, Wire exponents, std::int32_t rounding) {
  if (!is_by_channel(multipliers) || !is_by_channel(exponents)) return {};
  const std::int64_t count = multipliers.shape().elements();
  if (exponents.shape().elements() != count) return {};
  if (count > 1 && View::dense(x->type).columns() != count) return {};
  std::vector<std::int8_t> shifts;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int32_t multiplier = multipliers->data.values<std::int32_t>()[i];
    // TOSA wants the input below 2^(shift - 1), and a dead channel's bias can be anything.
    const std::int32_t exponent = multiplier == 0 ? -31 : exponents->data.values<std::int32_t>()[i];
    if (multiplier < 0 || exponent < -31 || exponent > 29) return {};
    shifts.push_back(static_cast<std::int8_t>(31 - exponent));
  }
  const Wire zero = x.program->fill(i32, {1}, 0);
  return emit(Code::rescale, x->type,
              {x, reshape(multipliers, {count}), x.program->constant(Tensor({count}, shifts)), zero, zero},
              {true, rounding, count > 1, false, false});
}

/// The epilogue of a quantised layer, clamp(rescale(x) + zero point), as one rescale to bytes and a clamp.
inline std::optional<Wire> rescale_to_bytes(Wire x, DType dtype) {
  const auto peel = [&](Code code) -> std::optional<double> {
    if (x->code != code || !is_number(x->inputs[1])) return {};
    const double value = number_of(x->inputs[1]);
    x = x->inputs[0];
    return value >= lowest(dtype).real && value <= highest(dtype).real ? std::optional(value) : std::nullopt;
  };
  const auto high = peel(Code::minimum);
  const auto low = peel(Code::maximum);
  const auto zero = peel(Code::add);
  if (!high || !low || !zero || *low > *high || x->code != Code::rescale) return {};
  std::vector<Wire> inputs = x->inputs;
  inputs[4] = x.program->fill(dtype, {1}, *zero);
  return clamp(emit(Code::rescale, {dtype, x.shape()}, inputs, x->fields), *low, *high);
}

/// As `convert`.
inline Wire cast(Wire x, DType dtype) {
  if (dtype == f16) return retype(retype(cast(x, f32), f16), f32);
  dtype = carrier(dtype);
  if (x.dtype() == dtype) return x;
  if (x.dtype() == f32) return dtype == boolean ? differ(x, number(x, 0)) : retype(retype(truncate(x), i32), dtype);
  if (x.dtype() == boolean && dtype == f32) return retype(retype(x, i8), f32);
  const auto bytes = x.dtype() == i32 && is_byte(dtype) ? rescale_to_bytes(x, dtype) : std::nullopt;
  return bytes ? *bytes : retype(x, dtype);
}

/// TOSA's own power is undefined unless the base is positive.
inline Wire real_power(Wire base, Wire exponent) {
  const auto is_whole = [](Wire x) { return map(Code::equal, {x, map(Code::floor, {x})}); };
  const Wire one = number(base, 1);
  const Wire zero = number(base, 0);
  const Wire vanishes = map(Code::equal, {base, zero});
  const Wire size = map(Code::pow, {where(vanishes, one, map(Code::abs, {base})), exponent});
  const Wire even = is_whole(exponent * 0.5);
  const Wire odd = map(Code::logical_and, {is_whole(exponent), map(Code::logical_not, {even})});
  const Wire of_negative = where(even, size, where(odd, size * -1, number(base, NAN)));
  const Wire signed_zero = where(odd, base, zero);
  const Wire of_zero = where(is_negative(exponent), map(Code::reciprocal, {signed_zero}),
                             where(differ(exponent, zero), signed_zero, one));
  return where(vanishes, of_zero, where(is_negative(base), of_negative, size));
}

/// A constant whole exponent is multiplied out.
inline std::optional<Wire> power(Wire base, Wire exponent) {
  const double n = is_number(exponent) ? number_of(exponent) : 0.5;
  const bool whole = n == std::floor(n) && std::abs(n) <= 1024;
  if (base.dtype() != f32 && (!whole || n < 0)) return {};
  if (!whole) return real_power(base, exponent);
  std::optional<Wire> product;
  for (auto bits = static_cast<int>(std::abs(n)); bits != 0; bits /= 2, base = base * base) {
    if (bits % 2 != 0) product = product ? *product * base : base;
  }
  return !product ? number(base, 1) : n < 0 ? map(Code::reciprocal, {*product}) : *product;
}

/// By way of i32, but a zero keeps its sign, and from 2^23 on every float is whole already.
inline Wire round_to_even(Wire x) {
  const Wire size = map(Code::abs, {x});
  const Wire nearest = where(map(Code::greater, {size, number(x, 0.5)}), retype(retype(x, i32), f32), x * 0);
  return where(map(Code::greater, {number(x, 0x1p23), size}), nearest, x);
}

inline std::optional<Wire> real_function(Fn fn, Wire a, Wire b) {
  switch (fn) {
    case Fn::floor: return map(Code::floor, {a});
    case Fn::ceil: return map(Code::ceil, {a});
    case Fn::round: return round_to_even(a);
    case Fn::round_away: return truncate(a + where(is_negative(a), number(a, -0.49999997F), number(a, 0.49999997F)));
    case Fn::sqrt: return map(Code::reciprocal, {map(Code::rsqrt, {a})});
    case Fn::rsqrt: return map(Code::rsqrt, {a});
    case Fn::exp: return map(Code::exp, {a});
    case Fn::log: return map(Code::log, {a});
    case Fn::sin: return map(Code::sin, {a});
    case Fn::cos: return map(Code::cos, {a});
    case Fn::tan: return map(Code::sin, {a}) / map(Code::cos, {a});
    case Fn::tanh: return map(Code::tanh, {a});
    case Fn::erf: return map(Code::erf, {a});
    case Fn::sigmoid: return map(Code::sigmoid, {a});
    case Fn::softplus: return clamp(a, 0, infinity) + map(Code::log, {map(Code::exp, {map(Code::abs, {a}) * -1}) + 1});
    case Fn::silu: return a * map(Code::sigmoid, {a});
    case Fn::hard_swish: return a * clamp(a * (1.0 / 6) + 0.5, 0, 1);
    case Fn::gelu: return a * 0.5 * (map(Code::erf, {a * 0.70710678}) + 1);
    case Fn::gelu_tanh: return a * 0.5 * (map(Code::tanh, {(a + a * a * a * 0.044715) * 0.79788456}) + 1);
    case Fn::floor_div: return map(Code::floor, {a / b});
    default: return {};
  }
}

inline std::optional<Wire> integer_function(Fn fn, Wire a, Wire b, Wire c) {
  const bool short_shift = is_number(b) && number_of(b) >= 0 && number_of(b) < 32;
  switch (fn) {
    case Fn::floor:
    case Fn::ceil:
    case Fn::round:
    case Fn::round_away: return a;
    case Fn::remainder: return a - a / b * b;
    case Fn::bit_and: return map(Code::bitwise_and, {a, b});
    case Fn::bit_or: return map(Code::bitwise_or, {a, b});
    case Fn::bit_xor: return map(Code::bitwise_xor, {a, b});
    case Fn::shift_left: return short_shift ? std::optional(shift_left(a, b)) : std::nullopt;
    case Fn::shift_right: return short_shift ? std::optional(shift_right(a, b)) : std::nullopt;
    case Fn::requantize: return rescale(a, b, c, double_round);
    case Fn::requantize_up:
    case Fn::requantize_even: return rescale(a, b, c, single_round);  // TOSA cannot send ties to even
    default: return {};
  }
}

/// A row of the table of functions, on operands in f32 or i32.
inline std::optional<Wire> wide_function(Fn fn, Wire a, Wire b, Wire c) {
  switch (fn) {
    case Fn::neg: return a * -1;
    case Fn::abs: return map(Code::abs, {a});
    case Fn::sign:
      return where(is_negative(a), number(a, -1), where(map(Code::greater, {a, number(a, 0)}), number(a, 1), a));
    case Fn::is_nan: return differ(a, a);
    case Fn::add: return a + b;
    case Fn::sub: return a - b;
    case Fn::mul: return a * b;
    case Fn::div: return a / b;
    case Fn::pow: return power(a, b);
    case Fn::min: return minimum(a, b);
    case Fn::max: return maximum(a, b);
    case Fn::prelu: return where(is_negative(a), a * b, a);
    case Fn::equal: return map(Code::equal, {a, b});
    case Fn::not_equal: return differ(a, b);
    case Fn::less: return map(Code::greater, {b, a});
    case Fn::less_equal: return map(Code::greater_equal, {b, a});
    default: return a.dtype() == f32 ? real_function(fn, a, b) : integer_function(fn, a, b, c);
  }
}

/// A term that is no leaf.
inline Wire call(const Term& term, const std::vector<Wire>& arguments) {
  const Wire a = arguments[0];
  const Wire b = arguments[arguments.size() / 2];
  if (term.fn == Fn::cast) return cast(a, term.type);
  if (term.fn == Fn::select) return map(Code::select, arguments);
  if (a.dtype() != i32 && a.dtype() != boolean && is_number(b) && !std::isnan(number_of(b))) {
    if (term.fn == Fn::max) return clamp(a, number_of(b), highest(a.dtype()).real);
    if (term.fn == Fn::min) return clamp(a, lowest(a.dtype()).real, number_of(b));
  }
  const DType dtype = carrier(term.type);
  if (const auto result = wide_function(term.fn, widen(a), widen(b), widen(arguments.back()))) {
    return retype(*result, dtype);
  }
  Shape shape;
  for (const Wire x : arguments) shape = broadcast_shapes(shape, x.shape()).value();
  return a.program->missing({dtype, shape}, arguments, function_of(term.fn).name, " on ", a.dtype());
}

inline Wire expression(TosaGraph& program, std::span<const Term> terms, Wire result, std::span<const Wire> sides) {
  std::vector<Wire> values;
  for (const Term& term : terms) {
    std::vector<Wire> arguments;
    for (int i = 0; i < function_of(term.fn).arity; ++i) arguments.push_back(values[term.args[i]]);
    values.push_back(term.fn == Fn::result     ? result
                     : term.fn == Fn::operand  ? sides[term.args[0]]
                     : term.fn == Fn::constant ? program.fill(term.type == f16 ? f32 : term.type, {}, term.value)
                                               : call(term, arguments));
  }
  return values.back();
}

}  // namespace nnrt::detail::tosa
