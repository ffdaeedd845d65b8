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

/// What a sum has besides its first operand, the augend. Only that one may be requantised before they are added.
struct Addition {
  Scaling addend;
  bool requantizes_augend = false;
  std::int32_t multiplier = 0;  ///< of the total
  std::int32_t shift = 0;
  Rescaling rescaling;
};

/// A run of terms. The `Scaling` of a sum is that of its augend.
struct Conversion : Scaling {
  /// `in` is the block of `source`, and `added` that of the addend, or null.
  using Loop = void (*)(const Conversion&, const std::byte* in, const std::byte* added, std::byte* out, Index vectors);

  Loop loop = nullptr;
  float scale = 1;
  Scalar zero_point = 0;
  Scalar low = INT32_MIN;
  Scalar high = INT32_MAX;
  std::optional<Addition> addition = {};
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

/// The steps of a sum, up to its zero point.
template <class Scale>
class Adder {
 public:
  NNRT_INLINE Adder(const Scaling& augend, const Addition& addition)
      : augend_(augend),
        addend_(addition.addend),
        finer_(splat(augend.multiplier), splat(addition.requantizes_augend ? augend.shift : -1)),
        total_(splat(addition.multiplier), splat(addition.shift)),
        requantizes_(addition.requantizes_augend) {}

  NNRT_INLINE Ints operator()(Ints a, Ints b) const {
    return total_(plus(requantizes_ ? finer_(augend_(a)) : augend_(a), addend_(b)));
  }

 private:
  Scaler<Unscaled> augend_;
  Scaler<Unscaled> addend_;
  Shrinker<Fn::requantize, true> finer_;
  Scale total_;
  bool requantizes_;
};

template <class Scale>
void sum(const Conversion& run, const std::byte* in, const std::byte* added, std::byte* out, Index vectors) {
  const Adder<Scale> add(run, run.addition.value_or(Addition{}));
  const Ints zero = splat(run.zero_point.as<std::int32_t>());
  const Ints low = splat(run.low.as<std::int32_t>()), high = splat(run.high.as<std::int32_t>());
  for (Index i = 0; i < vectors * vector_bytes; i += vector_bytes)
    store(out + i, smaller(larger(plus(add(load_as<Ints>(in + i), load_as<Ints>(added + i)), zero), low), high));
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

/// How often each term is read by those that the expression needs.
inline std::vector<int> count_readers(std::span<const Term> terms) {
  std::vector<int> readers(terms.size());
  readers.back() = 1;
  for (std::size_t i = terms.size(); i-- > 0;) {
    for (int k = 0; readers[i] > 0 && k < function_of(terms[i].fn).arity; ++k) ++readers[terms[i].args[k]];
  }
  return readers;
}

/// The bounds on the values of an integer term: those of a clamp between constants, or else those of its type or of the
/// type that it was widened from.
inline Bounds bounds_of(std::span<const Term> terms, const Term& term) {
  const DType from = term.fn == Fn::cast && term.type == i32 ? terms[term.args[0]].type : term.type;
  const DType narrowest = compute_type(from) == i32 ? from : term.type;
  const auto bound = [&](const Term& call, Fn fn) {
    const bool found = call.fn == fn && call.type == i32 && terms[call.args[1]].fn == Fn::constant;
    return found ? std::optional<Index>(terms[call.args[1]].value.as<std::int32_t>()) : std::nullopt;
  };
  const std::optional<Index> high = bound(term, Fn::min);
  const std::optional<Index> low = high ? bound(terms[term.args[0]], Fn::max) : std::nullopt;
  return low ? Bounds{*low, *high} : Bounds{lowest(narrowest).integer, highest(narrowest).integer};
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

  /// Goes on into both operands of an addition, if the run starts from one and they are scaled as in quantised sums.
  bool sum(const Rescaling& total) {
    const Term& call = source();
    if (call.fn != Fn::add || call.type != i32 || readers_[run_.source] != 1) return false;
    if (run_.offset != 0 || run_.factor != 1) return false;
    Operand augend = operand(call.args[0]);
    Operand addend = operand(call.args[1]);
    if (addend.rescaling) std::swap(augend, addend);
    const std::optional<Rescaling>& finer = augend.rescaling;
    if (addend.rescaling || (finer && (finer->rounding != Fn::requantize || !finer->shrinks))) return false;
    run_.addition = {addend.steps, finer.has_value(), run_.multiplier, run_.shift, total};
    static_cast<Scaling&>(run_) = augend.steps;
    run_.loop = total.choose([]<class Scale>(std::type_identity<Scale>) { return &conversions::sum<Scale>; });
    ++steps_;
    return true;
  }

  struct Operand {
    Scaling steps;
    std::optional<Rescaling> rescaling;
  };

  Operand operand(std::size_t last) const {
    ConversionMatcher matcher(terms_, readers_, last);
    matcher.steps_ = steps_;  // so that it passes no term that has another reader
    const std::optional<Rescaling> rescaling = matcher.scaling();
    return {matcher.run_, rescaling};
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
