#pragma once

// Finds the runs of terms that convert a quantised value, so that the interpreter can do each run in one loop:
//
//     rescale      integer -> - offset -> * 2^n -> requantize -> + zero point -> max -> min
//     quantize     float -> / scale -> round -> + zero point -> max -> min -> to integer
//     dequantize   integer -> - offset -> to float -> * scale
//     sum          two integers -> - offset -> * 2^n -> requantize one of them -> add -> rescale
//
// All their other arguments are constants, and most steps may be absent. A quantised sum thus stays in registers, where
// its terms one by one would take fourteen passes over a block.

#include <bit>
#include <optional>
#include <span>
#include <vector>

#include "nnrt/backends/cpu/simd/functions.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// The start of a run: where its values come from, and the constants of its first steps. The defaults change nothing.
struct Scaling {
  std::size_t source = 0;  ///< a term
  std::int32_t offset = 0;
  std::int32_t factor = 1;  ///< a power of two
  std::int32_t multiplier = 0;
  std::int32_t shift = 0;
};

/// A run of terms.
struct Conversion : Scaling {
  /// `in` is the block of `source`, and `added` that of the addend, if the run has one.
  using Loop = void (*)(const Conversion&, const std::byte* in, const std::byte* added, std::byte* out, Index vectors);

  Loop loop = nullptr;
  float scale = 1;
  Scalar zero_point = 0;
  Scalar low = INT32_MIN;
  Scalar high = INT32_MAX;
  /// Of a sum: the operand that may be requantised, whose source is the run's too, and the one that is not.
  Scaling augend = {};
  Scaling addend = {};
  bool adds = false;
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

/// The steps of a `Scaling`, on vectors.
template <class Scale>
class Scaler {
 public:
  NNRT_INLINE explicit Scaler(const Scaling& steps)
      : scale_(splat(steps.multiplier), splat(steps.shift)),
        offset_(splat(steps.offset)),
        left_(std::countr_zero(static_cast<std::uint32_t>(steps.factor))) {}

  NNRT_INLINE Ints operator()(Ints x) const { return scale_(Ints(Words(minus(x, offset_)) << left_)); }

 private:
  Scale scale_;
  Ints offset_;
  int left_;
};

template <class Scale>
void rescale(const Conversion& run, const std::byte* in, const std::byte*, std::byte* out, Index vectors) {
  const Scaler<Scale> scale(run);
  const Ints zero = splat(run.zero_point.as<std::int32_t>());
  const Ints low = splat(run.low.as<std::int32_t>()), high = splat(run.high.as<std::int32_t>());
  each_vector<Ints>(
      in, out,
      vectors, [&](Ints x) __attribute__((always_inline)) { return smaller(larger(plus(scale(x), zero), low), high); });
}

template <class AugendScale, class Scale>
void sum(const Conversion& run, const std::byte* in, const std::byte* added, std::byte* out, Index vectors) {
  const Scaler<AugendScale> augend(run.augend);
  const Scaler<Unscaled> addend(run.addend);
  const Scale scale(splat(run.multiplier), splat(run.shift));
  const Ints zero = splat(run.zero_point.as<std::int32_t>());
  const Ints low = splat(run.low.as<std::int32_t>()), high = splat(run.high.as<std::int32_t>());
  for (Index i = 0; i < vectors * vector_bytes; i += vector_bytes) {
    const Ints total = plus(augend(load_as<Ints>(in + i)), addend(load_as<Ints>(added + i)));
    store(out + i, smaller(larger(plus(scale(total), zero), low), high));
  }
}

/// The bounds lie within i32, so only a NaN needs care.
template <bool TiesAway>
void quantize(const Conversion& run, const std::byte* in, const std::byte*, std::byte* out, Index vectors) {
  const Floats scale = splat(run.scale), zero = splat(run.zero_point.as<float>());
  const Floats low = splat(run.low.as<float>()), high = splat(run.high.as<float>());
  each_vector<Floats>(
      in, out, vectors, [&](Floats x) __attribute__((always_inline)) {
        const Floats whole = (TiesAway ? round_away(x / scale) : round_to_even(x / scale)) + zero;
        return __builtin_convertvector(whole == whole ? at_most(at_least(whole, low), high) : Floats{}, Ints);
      });
}

inline void dequantize(const Conversion& run, const std::byte* in, const std::byte*, std::byte* out, Index vectors) {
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
      : terms_(terms), readers_(readers), run_{{last}} {}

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
    const std::optional<Rescaling> rescaling = scaling();
    if (steps_ == 0) return false;
    if (!rescaling) {
      run_.loop = conversions::rescale<conversions::Unscaled>;
    } else if (!sum(*rescaling)) {
      run_.loop =
          rescaling->choose([]<class Scale>(std::type_identity<Scale>) { return &conversions::rescale<Scale>; });
    }
    return true;
  }

  /// Steps back over the terms of a `Scaling`. Gives nothing if they need no requantizer.
  std::optional<Rescaling> scaling() {
    const Fn rounding = source().fn;
    const bool scales = rounding >= Fn::requantize && rounding <= Fn::requantize_even &&
                        step(rounding, i32, run_.multiplier, run_.shift);
    if (source().fn == Fn::mul && is_power_of_two(terms_[source().args[1]])) step(Fn::mul, i32, run_.factor);
    step(Fn::sub, i32, run_.offset);
    if (!scales || fold_halving()) return std::nullopt;
    const Bounds wanted = Bounds{run_.low.integer, run_.high.integer}.before_adding(run_.zero_point.integer);
    return Rescaling::of(rounding, {&run_.multiplier, 1}, {&run_.shift, 1}, wanted);
  }

  /// Goes on into both operands of an addition, if the run starts from one and is scaled as quantised sums are.
  bool sum(const Rescaling& total) {
    const auto is_usual = [](const Rescaling& found) { return found.rounding == Fn::requantize && found.shrinks; };
    const Term& call = source();
    if (call.fn != Fn::add || call.type != i32 || readers_[run_.source] != 1) return false;
    if (!is_usual(total) || run_.offset != 0 || run_.factor != 1) return false;
    std::pair<Scaling, std::optional<Rescaling>> operands[2];
    for (int i = 0; i < 2; ++i) {
      ConversionMatcher operand(terms_, readers_, call.args[i]);
      operand.steps_ = steps_;  // so that it passes no term that has another reader
      operands[i].second = operand.scaling();
      operands[i].first = operand.run_;
    }
    if (operands[1].second) std::swap(operands[0], operands[1]);
    const auto& [augend, rescaling] = operands[0];
    if (operands[1].second || (rescaling && !is_usual(*rescaling))) return false;
    run_.augend = augend;
    run_.addend = operands[1].first;
    run_.source = augend.source;
    run_.adds = true;
    ++steps_;
    using Exact = Shrinker<Fn::requantize, true>;
    using Untied = Shrinker<Fn::requantize, false>;
    using conversions::Unscaled;
    run_.loop = rescaling ? (total.ties ? conversions::sum<Exact, Exact> : conversions::sum<Exact, Untied>)
                          : (total.ties ? conversions::sum<Unscaled, Exact> : conversions::sum<Unscaled, Untied>);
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
