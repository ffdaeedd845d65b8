#pragma once

// Finds the runs of terms that convert a quantised value, so that the interpreter can do each run in one loop:
//
//     rescale      integer -> - offset -> * 2^n -> requantize -> + zero point -> max -> min
//     quantize     float -> / scale -> round -> + zero point -> max -> min -> to integer
//     dequantize   integer -> - offset -> to float -> * scale
//
// All their other arguments are constants, and most steps may be absent. A quantised sum, for one, is three rescalings
// and an addition: four passes over a block, where its terms one by one would take fourteen.

#include <bit>
#include <optional>
#include <span>
#include <vector>

#include "nnrt/backends/cpu/simd/functions.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// A run of terms. The defaults of its constants change nothing.
struct Conversion {
  std::size_t source = 0;  ///< the term that the run starts from
  void (*loop)(const Conversion&, const std::byte* in, std::byte* out, Index vectors) = nullptr;
  std::int32_t offset = 0;
  std::int32_t factor = 1;  ///< a power of two
  std::int32_t multiplier = 0;
  std::int32_t shift = 0;
  float scale = 1;
  Scalar zero_point = 0;
  Scalar low = INT32_MIN;
  Scalar high = INT32_MAX;
};

namespace conversions {

/// Stands in for a requantizer where a run has none.
struct Unscaled {
  Unscaled(Ints, Ints) {}
  Ints operator()(Ints x) const { return x; }
};

template <class V, class F>
NNRT_INLINE void each_vector(const std::byte* in, std::byte* out, Index vectors, F f) {
  for (Index i = 0; i < vectors * vector_bytes; i += vector_bytes) store(out + i, f(load_as<V>(in + i)));
}

template <class Scale>
void rescale(const Conversion& run, const std::byte* in, std::byte* out, Index vectors) {
  const Scale scale(splat(run.multiplier), splat(run.shift));
  const Ints offset = splat(run.offset), zero = splat(run.zero_point.as<std::int32_t>());
  const Ints low = splat(run.low.as<std::int32_t>()), high = splat(run.high.as<std::int32_t>());
  const int left = std::countr_zero(static_cast<std::uint32_t>(run.factor));
  each_vector<Ints>(
      in, out, vectors, [&](Ints x) __attribute__((always_inline)) {
        return smaller(larger(plus(scale(Ints(Words(minus(x, offset)) << left)), zero), low), high);
      });
}

/// The bounds lie within i32, so only a NaN needs care.
template <bool TiesAway>
void quantize(const Conversion& run, const std::byte* in, std::byte* out, Index vectors) {
  const Floats scale = splat(run.scale), zero = splat(run.zero_point.as<float>());
  const Floats low = splat(run.low.as<float>()), high = splat(run.high.as<float>());
  each_vector<Floats>(
      in, out, vectors, [&](Floats x) __attribute__((always_inline)) {
        const Floats whole = (TiesAway ? round_away(x / scale) : round_to_even(x / scale)) + zero;
        return __builtin_convertvector(whole == whole ? at_most(at_least(whole, low), high) : Floats{}, Ints);
      });
}

inline void dequantize(const Conversion& run, const std::byte* in, std::byte* out, Index vectors) {
  const Ints offset = splat(run.offset);
  const float scale = run.scale;
  each_vector<Ints>(in, out, vectors,
                    [&](Ints x) { return __builtin_convertvector(minus(x, offset), Floats) * scale; });
}

}  // namespace conversions

/// The bounds on the values of an integer term: those of a clamp between constants, or else those of its type.
inline Bounds bounds_of(std::span<const Term> terms, const Term& term) {
  const auto bound = [&](const Term& call, Fn fn) {
    const bool found = call.fn == fn && call.type == i32 && terms[call.args[1]].fn == Fn::constant;
    return found ? std::optional<Index>(terms[call.args[1]].value.as<std::int32_t>()) : std::nullopt;
  };
  const std::optional<Index> high = bound(term, Fn::min);
  const std::optional<Index> low = high ? bound(terms[term.args[0]], Fn::max) : std::nullopt;
  return low ? Bounds{*low, *high} : Bounds{lowest(term.type).integer, highest(term.type).integer};
}

/// Walks back from the last term of a run, for as long as nothing outside the run reads the terms that it passes.
class ConversionMatcher {
 public:
  /// The run that ends in the term `last`, if it has more than one step. `readers` counts the uses of each term.
  static std::optional<Conversion> match(std::span<const Term> terms, std::span<const int> readers, std::size_t last) {
    for (const auto kind :
         {&ConversionMatcher::rescale, &ConversionMatcher::quantize, &ConversionMatcher::dequantize}) {
      ConversionMatcher matcher(terms, readers, last);
      if ((matcher.*kind)() && matcher.steps_ > 1) return matcher.run_;
    }
    return std::nullopt;
  }

 private:
  ConversionMatcher(std::span<const Term> terms, std::span<const int> readers, std::size_t last)
      : terms_(terms), readers_(readers), run_{last} {}

  const Term& source() const { return terms_[run_.source]; }

  /// Steps back over a call of `fn` that gives `type`, if all its arguments but the first are constants. It stores
  /// them.
  template <class... Constants>
  bool step(Fn fn, DType type, Constants&... constants) {
    const Term& call = source();
    if (call.fn != fn || call.type != type || (steps_ > 0 && readers_[run_.source] != 1)) return false;
    for (int i = 0; i < function_of(fn).arity; ++i) {
      const Term& argument = terms_[call.args[i]];
      if ((argument.fn == Fn::constant) != (i > 0) || std::isnan(argument.value.real)) return false;
    }
    [[maybe_unused]] int next = 1;
    (assign(constants, terms_[call.args[next++]].value), ...);
    run_.source = call.args[0];
    ++steps_;
    return true;
  }

  static bool is_power_of_two(const Term& term) {
    return term.fn == Fn::constant && term.value.integer > 0 &&
           std::has_single_bit(static_cast<std::uint32_t>(term.value.integer));
  }

  static void assign(Scalar& to, Scalar value) { to = value; }
  template <class T>
  static void assign(T& to, Scalar value) {
    to = value.as<T>();
  }

  bool rescale() {
    step(Fn::min, i32, run_.high);
    step(Fn::max, i32, run_.low);
    step(Fn::add, i32, run_.zero_point);
    const Fn rounding = source().fn;
    const bool scales = rounding >= Fn::requantize && rounding <= Fn::requantize_even &&
                        step(rounding, i32, run_.multiplier, run_.shift);
    if (source().fn == Fn::mul && is_power_of_two(terms_[source().args[1]])) step(Fn::mul, i32, run_.factor);
    step(Fn::sub, i32, run_.offset);
    if (steps_ == 0) return false;
    if (!scales || fold_halving()) {
      run_.loop = conversions::rescale<conversions::Unscaled>;
      return true;
    }
    const Bounds wanted = Bounds{run_.low.integer, run_.high.integer}.before_adding(run_.zero_point.integer);
    run_.loop = Rescaling::of(rounding, {&run_.multiplier, 1}, {&run_.shift, 1}, wanted)
                    .choose([]<class Scale>(std::type_identity<Scale>) { return &conversions::rescale<Scale>; });
    return true;
  }

  /// One operand of a quantised sum is scaled by exactly one half. That rounds nothing, so it can join the factor.
  bool fold_halving() {
    if (run_.multiplier != 1 << 30 || run_.shift != 0 || run_.factor % 2 != 0) return false;
    const Bounds bounds = bounds_of(terms_, source());
    const Index largest = std::max(std::abs(bounds.low - run_.offset), std::abs(bounds.high - run_.offset));
    if (largest > INT32_MAX / std::max<Index>(std::abs(Index{run_.factor}), 1)) return false;
    run_.factor /= 2;
    return true;
  }

  bool quantize() {
    const DType type = source().type;
    if (type == boolean || size_of(type) > 2 || is_float(type) || !step(Fn::cast, type)) return false;
    if (!step(Fn::min, f32, run_.high) || !step(Fn::max, f32, run_.low)) return false;
    if (!Bounds{run_.low.integer, run_.high.integer}.fit(type)) return false;
    step(Fn::add, f32, run_.zero_point);
    run_.loop = source().fn == Fn::round_away ? conversions::quantize<true> : conversions::quantize<false>;
    if (!step(Fn::round, f32) && !step(Fn::round_away, f32)) return false;
    step(Fn::div, f32, run_.scale);
    return true;
  }

  bool dequantize() {
    step(Fn::mul, f32, run_.scale);
    if (!step(Fn::cast, f32) || compute_type(source().type) != i32) return false;
    step(Fn::sub, i32, run_.offset);
    run_.loop = conversions::dequantize;
    return true;
  }

  std::span<const Term> terms_;
  std::span<const int> readers_;
  Conversion run_;
  int steps_ = 0;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
