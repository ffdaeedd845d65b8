#pragma once

// The common elementwise functions, as loops over vectors of f32, i32 and i64 for the interpreter.
//
// A function that has no case here still works: the interpreter falls back to the plain loop of eval/expression.hpp. To
// make one fast, add a case to `real_function` or `integer_function`.

#include <span>
#include <tuple>
#include <type_traits>

#include "nnrt/backends/cpu/epilogue/requantize.hpp"
#include "nnrt/backends/cpu/simd/math.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// One argument of a loop: whole vectors that lie `step` bytes apart. A constant has a step of 0.
struct Stream {
  const std::byte* data;
  Index step;
};

/// A loop over `vectors` times `lanes` elements.
using VectorFunction = void (*)(const Stream* arguments, std::byte* out, Index vectors);

/// The loop that applies `F`, a lambda on one to three vectors of type `V`.
template <class V, class F>
constexpr VectorFunction loop_of(F) {
  return [](const Stream* arguments, std::byte* out, Index vectors) {
    Stream a = arguments[0];
    Stream b = arguments[1];
    Stream c = arguments[2];
    const auto next = [](Stream& stream) { return load_as<V>(std::exchange(stream.data, stream.data + stream.step)); };
    if constexpr (sizeof(V{}[0]) == 8) vectors *= 2;
    for (const std::byte* end = out + vectors * vector_bytes; out != end; out += vector_bytes) {
      if constexpr (std::is_invocable_v<F, V>) {
        store(out, F{}(next(a)));
      } else if constexpr (std::is_invocable_v<F, V, V>) {
        store(out, F{}(next(a), next(b)));
      } else {
        store(out, F{}(next(a), next(b), next(c)));
      }
    }
  };
}

template <class V>
VectorFunction comparison(Fn fn) {
  switch (fn) {
    case Fn::min: return loop_of<V>([](V a, V b) { return smaller(a, b); });
    case Fn::max: return loop_of<V>([](V a, V b) { return larger(a, b); });
    case Fn::equal: return loop_of<V>([](V a, V b) { return (a == b) & 1; });
    case Fn::not_equal: return loop_of<V>([](V a, V b) { return (a != b) & 1; });
    case Fn::less: return loop_of<V>([](V a, V b) { return (a < b) & 1; });
    case Fn::less_equal: return loop_of<V>([](V a, V b) { return (a <= b) & 1; });
    default: return nullptr;
  }
}

/// GELU, or one of the activations that share the logistic function: sigmoid, SiLU and GELU's approximation.
NNRT_INLINE Floats activate_smoothly(Fn activation, Floats a) {
  if (activation == Fn::gelu) return gaussian_unit(a);
  const Floats gate = logistic(activation == Fn::gelu_tanh ? 1.59576912F * (a + 0.044715F * a * a * a) : a);
  return activation == Fn::sigmoid ? gate : a * gate;
}

/// The activations that a product's output stage has too. Only `prelu` has a slope.
template <Fn Activation>
NNRT_INLINE Floats activate(Floats a, [[maybe_unused]] Floats slope = Floats{}) {
  if constexpr (Activation == Fn::prelu) return a < 0.0F ? a * slope : a;
  if constexpr (Activation == Fn::hard_swish)
    return a * at_most(at_least(a * (1.0F / 6) + 0.5F, Floats{}), splat(1.0F));
  return activate_smoothly(Activation, a);
}

inline VectorFunction real_function(Fn fn) {
  using V = Floats;
  switch (fn) {
    case Fn::neg: return loop_of<V>([](V a) { return -a; });
    case Fn::abs: return loop_of<V>([](V a) { return magnitude(a); });
    case Fn::floor: return loop_of<V>([](V a) { return round_down(a); });
    case Fn::ceil: return loop_of<V>([](V a) { return -round_down(-a); });
    case Fn::round: return loop_of<V>([](V a) { return round_to_even(a); });
    case Fn::round_away: return loop_of<V>([](V a) { return round_away(a); });
    case Fn::sqrt: return loop_of<V>([](V a) { return square_root(a); });
    case Fn::rsqrt: return loop_of<V>([](V a) { return 1.0F / square_root(a); });
    case Fn::exp: return loop_of<V>([](V a) { return exponential(a); });
    case Fn::log: return loop_of<V>([](V a) { return logarithm(a); });
    case Fn::sin: return loop_of<V>([](V a) { return sine(a); });
    case Fn::cos: return loop_of<V>([](V a) { return cosine(a); });
    case Fn::tanh: return loop_of<V>([](V a) { return hyperbolic_tangent(a); });
    case Fn::erf: return loop_of<V>([](V a) { return error_function(a); });
    case Fn::sigmoid: return loop_of<V>([](V a) { return activate<Fn::sigmoid>(a); });
    case Fn::silu: return loop_of<V>([](V a) { return activate<Fn::silu>(a); });
    case Fn::hard_swish: return loop_of<V>([](V a) { return activate<Fn::hard_swish>(a); });
    case Fn::gelu: return loop_of<V>([](V a) { return activate<Fn::gelu>(a); });
    case Fn::gelu_tanh: return loop_of<V>([](V a) { return activate<Fn::gelu_tanh>(a); });
    case Fn::is_nan: return loop_of<V>([](V a) { return (a != a) & 1; });
    case Fn::add: return loop_of<V>([](V a, V b) { return a + b; });
    case Fn::sub: return loop_of<V>([](V a, V b) { return a - b; });
    case Fn::mul: return loop_of<V>([](V a, V b) { return a * b; });
    case Fn::div: return loop_of<V>([](V a, V b) { return a / b; });
    case Fn::prelu: return loop_of<V>([](V a, V b) { return activate<Fn::prelu>(a, b); });
    default: return comparison<V>(fn);
  }
}

template <Fn Rounding>
void requantize_loop(const Stream* arguments, std::byte* out, Index vectors) {
  const auto [x, multiplier, shift] = std::tie(arguments[0], arguments[1], arguments[2]);
  if (multiplier.step != 0 || shift.step != 0) {
    return loop_of<Ints>([](Ints a, Ints b, Ints c) { return Requantizer<Rounding>(b, c)(a); })(arguments, out,
                                                                                                vectors);
  }
  const Requantizer<Rounding> requantize(load_as<Ints>(multiplier.data), load_as<Ints>(shift.data));
  const Stream in = x;
  for (Index i = 0; i < vectors; ++i) store(out + i * vector_bytes, requantize(load_as<Ints>(in.data + i * in.step)));
}

inline VectorFunction integer_function(Fn fn) {
  using V = Ints;
  switch (fn) {
    case Fn::add: return loop_of<V>([](V a, V b) { return plus(a, b); });
    case Fn::sub: return loop_of<V>([](V a, V b) { return minus(a, b); });
    case Fn::mul: return loop_of<V>([](V a, V b) { return times(a, b); });
    case Fn::bit_and: return loop_of<V>([](V a, V b) { return a & b; });
    case Fn::bit_or: return loop_of<V>([](V a, V b) { return a | b; });
    case Fn::bit_xor: return loop_of<V>([](V a, V b) { return a ^ b; });
    case Fn::shift_left:
      return loop_of<V>([](V a, V b) { return Words(b) < 32 ? Words(a) << Words(b & 31) : Words{}; });
    case Fn::shift_right: return loop_of<V>([](V a, V b) { return a >> (Words(b) < 32 ? b : splat(31)); });
    case Fn::requantize: return requantize_loop<Fn::requantize>;
    case Fn::requantize_up: return requantize_loop<Fn::requantize_up>;
    case Fn::requantize_even: return requantize_loop<Fn::requantize_even>;
    default: return comparison<V>(fn);
  }
}

/// `shift_ties_up` of ops/functions.hpp, or with `Even` its `shift_ties_even`.
template <bool Even>
NNRT_INLINE Longs shifted_to_nearest(LongWords x, LongWords bits) {
  const auto shift = Longs(bits & 63);
  if constexpr (Even) x -= Longs(bits) > 0 ? ~x >> LongWords(shift) & 1 : LongWords{};
  return Longs(x + LongWords(half_of(shift))) >> shift;
}

/// The functions of i64 with which quantised layers rescale sums that might not fit i32.
inline VectorFunction wide_function(Fn fn) {
  using V = Longs;
  using U = LongWords;
  switch (fn) {
    case Fn::add: return loop_of<U>([](U a, U b) { return a + b; });
    case Fn::sub: return loop_of<U>([](U a, U b) { return a - b; });
    case Fn::mul: return loop_of<U>([](U a, U b) { return a * b; });
    case Fn::min: return loop_of<V>([](V a, V b) { return smaller(a, b); });
    case Fn::max: return loop_of<V>([](V a, V b) { return larger(a, b); });
    case Fn::shift_right: return loop_of<V>([](V a, V b) { return a >> (U(b) < 64 ? b : V{} + 63); });
    case Fn::requantize_up: return loop_of<U>([](U a, U b, U c) { return shifted_to_nearest<false>(a * b, 31 - c); });
    case Fn::requantize_even: return loop_of<U>([](U a, U b, U c) { return shifted_to_nearest<true>(a * b, 31 - c); });
    default: return nullptr;
  }
}

/// A cast from i32 to i64 or back, which wraps.
template <class From, class To>
void resizing_loop(const Stream* arguments, std::byte* out, Index vectors) {
  const Stream in = arguments[0];
  for (Index i = 0; i < vectors; ++i) {
    const auto* from = reinterpret_cast<const From*>(in.data) + i * lanes;
    NNRT_INDEPENDENT for (Index j = 0; j < lanes; ++j) reinterpret_cast<To*>(out)[i * lanes + j] =
        static_cast<To>(from[j]);
  }
}

/// The loop that wraps i32 values into the range of `type`; null if that type needs none.
inline VectorFunction wrapping(DType type) {
  switch (type) {
    case i8: return loop_of<Words>([](Words a) { return Ints(a << 24) >> 24; });
    case u8: return loop_of<Words>([](Words a) { return a & 0xff; });
    case i16: return loop_of<Words>([](Words a) { return Ints(a << 16) >> 16; });
    case u16: return loop_of<Words>([](Words a) { return a & 0xffff; });
    case boolean: return loop_of<Ints>([](Ints a) { return (a != 0) & 1; });
    default: return nullptr;
  }
}

/// Rounds floats to the nearest f16, with ties to even, and keeps them as f32.
inline VectorFunction rounding_to_half() {
  return loop_of<Words>([](Words a) {
    const Words size = a & 0x7fff'ffffU;
    const Words normal = (size + 0xfffU + (size >> 13 & 1U)) & ~0x1fffU;
    // Floats from 0.5 to 1 are 2^-24 apart, as subnormal halves are, so this addition rounds to one of those.
    const Words subnormal = Words((Floats(size) + 0.5F) - 0.5F);
    const Words finite = size < 0x3880'0000U ? subnormal : normal;
    const Words infinite = size > 0x7f80'0000U ? size : Words{} + 0x7f80'0000U;
    return (size < 0x477f'f000U ? finite : infinite) | (a ^ size);
  });
}

/// The loop that computes one term, but does not wrap its result; null if there is none.
inline VectorFunction vector_function(std::span<const Term> terms, const Term& term) {
  const DType from = terms[term.args[0]].type;
  if (term.fn == Fn::constant || term.fn == Fn::look_up) return nullptr;
  if (compute_type(term.type) == i64 || compute_type(from) == i64) {
    if (term.fn != Fn::cast) return term.type == i64 && from == i64 ? wide_function(term.fn) : nullptr;
    if (terms[term.args[0]].fn == Fn::constant || is_float(from) || is_float(term.type) || term.type == boolean)
      return nullptr;
    if (term.type == i64 && compute_type(from) == i32) return resizing_loop<std::int32_t, std::int64_t>;
    return compute_type(term.type) == i32 ? resizing_loop<std::int64_t, std::int32_t> : nullptr;
  }
  if (term.fn == Fn::select) return loop_of<Ints>([](Ints a, Ints b, Ints c) { return a != 0 ? b : c; });
  if (term.fn == Fn::pow && is_float(from) && terms[term.args[1]].fn == Fn::constant &&
      terms[term.args[1]].value.real == 2) {
    return loop_of<Floats>([](Floats a) { return a * a; });
  }
  if (term.fn != Fn::cast) return is_float(from) ? real_function(term.fn) : integer_function(term.fn);
  if (term.type == f16) return is_float(from) ? rounding_to_half() : nullptr;
  if (is_float(from) == is_float(term.type)) return loop_of<Ints>([](Ints a) { return a; });
  if (is_float(term.type)) return loop_of<Ints>([](Ints a) { return __builtin_convertvector(a, Floats); });
  if (term.type == boolean) return loop_of<Floats>([](Floats a) { return (a != 0.0F) & 1; });
  return loop_of<Floats>([](Floats a) { return to_integers(a); });
}

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
