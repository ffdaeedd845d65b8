#pragma once

// The step of byte_steps.hpp that adds another quantised tensor.
//
// Models define that sum by two or three requantisations, which take about thirty operations. Their result is nearly
// always just the weighted sum of the two bytes, rounded once, which takes eight. Two bytes have only 65,536 values, so
// a load tries them all, and takes the short way only if it is exact.

#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>

#include "nnrt/backends/cpu/epilogue/byte_steps.hpp"
#include "nnrt/backends/cpu/epilogue/conversion.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// The floor of `weights[0] * a + weights[1] * b + constant`, for bytes a and b of the type `T`. Each number is held
/// in fixed point as a high part and 15 low bits, so that `dot_shorts` can multiply by either.
template <class T>
class WeightedSum {
 public:
  /// Nothing unless the numbers suit that form.
  static std::optional<WeightedSum> of(const std::array<double, 2>& weights, double constant) {
    const double largest = std::max(weights[0], weights[1]);
    if (std::min(weights[0], weights[1]) < 0 || largest < 0x1p-12 || largest > 0x1p12) return std::nullopt;
    if (std::abs(constant) > 0x1p14 * largest) return std::nullopt;
    WeightedSum sum;
    sum.shift_ = low_bits - 1 - std::ilogb(largest);
    const auto fixed = [&](double x) { return std::llround(std::ldexp(x, sum.shift_ + low_bits)); };
    const auto low = [&](double x) { return static_cast<std::int32_t>(fixed(x) & ((1 << low_bits) - 1)); };
    const auto high = [&](double x) { return static_cast<std::int32_t>(fixed(x) >> low_bits); };
    for (int i = 0; i < 2; ++i) {
      sum.low_[i / short_group] |= low(weights[i]) << i % short_group * 16;
      sum.high_[i / short_group] |= high(weights[i]) << i % short_group * 16;
    }
    sum.low_constant_ = splat(low(constant));
    sum.high_constant_ = splat(high(constant));
    return sum;
  }

  NNRT_INLINE Ints operator()(const std::uint8_t* a, const std::uint8_t* b, Index count) const {
    const T* const operands[] = {reinterpret_cast<const T*>(a), reinterpret_cast<const T*>(b)};
    Ints low = low_constant_, high = high_constant_;
    NNRT_UNROLL for (int i = 0; i < 2; i += short_group) {
      const T* from[short_group];
      std::copy_n(operands + i, short_group, from);
      const Ints x = load_shorts(from, 0, count);
      low = dot_shorts(low, x, low_[i / short_group]);
      high = dot_shorts(high, x, high_[i / short_group]);
    }
    return plus(high, low >> low_bits) >> shift_;
  }

 private:
  static constexpr int low_bits = 15;

  Ints low_[2 / short_group] = {};
  Ints high_[2 / short_group] = {};
  Ints low_constant_ = {};
  Ints high_constant_ = {};
  int shift_ = 0;
};

/// A quantised sum of the strip and a side operand of bytes.
struct ByteSum {
  Scaling augend;
  Addition addition;
  ByteClamp clamp;
  int side = 0;
  bool side_is_addend = true;  ///< or else the strip is
  bool signed_strip = false;
  bool signed_side = false;

  ByteStep step() const;

 private:
  /// The sum up to its zero point, as a function of `count` bytes of the strip and as many of the side operand.
  template <class Scale>
  auto as_defined() const {
    // All bytes are loaded without a sign. Flipping the highest bit of a signed one then gives its value plus 128.
    const std::int32_t own_flip = signed_strip ? 128 : 0, other_flip = signed_side ? 128 : 0;
    Scaling first = augend;
    Addition rest = addition;
    const auto raise = [](std::int32_t& offset, Index by) { offset = static_cast<std::int32_t>(offset + by); };
    raise(first.offset, side_is_addend ? own_flip : other_flip);
    raise(rest.addend.offset, side_is_addend ? other_flip : own_flip);
    return [ =, adder = conversions::Adder<Scale>(first, rest), in_order = side_is_addend ](
        const std::uint8_t* own, const std::uint8_t* other, Index count) __attribute__((always_inline)) {
      const Ints a = load(own) ^ own_flip, b = load(other, count) ^ other_flip;
      return adder(in_order ? a : b, in_order ? b : a);
    };
  }

  /// The step of a `WeightedSum`; empty unless that always gives the same bytes as `defined`.
  template <class T, class Sum>
  ByteStep weighted_step(const Sum& defined) const {
    const auto real = [](std::int32_t multiplier, std::int32_t shift) { return std::ldexp(multiplier, shift - 31); };
    const double scale = real(addition.multiplier, addition.shift);
    const double finer = addition.requantizes_augend ? real(augend.multiplier, augend.shift) : 1;
    std::array weights{scale * augend.factor * finer, scale * addition.addend.factor};
    // TFLite's first rounding adds half a unit of its own.
    const double nudge = 0.5 + (addition.rescaling.rounding == Fn::requantize ? std::ldexp(0.5, addition.shift) : 0);
    const double constant = nudge - weights[0] * augend.offset - weights[1] * addition.addend.offset;
    if (!side_is_addend) std::swap(weights[0], weights[1]);
    const auto quick = WeightedSum<T>::of(weights, constant);
    return quick && agree(*quick, defined) ? step_of(*quick) : ByteStep();
  }

  template <class First, class Second>
  bool agree(const First& first, const Second& second) const {
    std::array<std::uint8_t, 256> all;
    std::iota(all.begin(), all.end(), std::uint8_t{0});
    Bytes differences = {};
    for (const std::uint8_t own : all) {
      const UnsignedBytes repeated = UnsignedBytes{} + own;
      for (const std::uint8_t* other = all.data(); other != all.data() + all.size(); other += 4 * lanes) {
        const auto bytes = [&](const auto& sum) {
          const auto part = [&](Index k) {
            return sum(reinterpret_cast<const std::uint8_t*>(&repeated), other + k * lanes, lanes);
          };
          return clamp(part(0), part(1), part(2), part(3));
        };
        differences |= bytes(first) ^ bytes(second);
      }
    }
    return across_lanes(Ints(differences), std::bit_or())[0] == 0;
  }

  template <class Sum>
  ByteStep step_of(const Sum& given) const {
    return [given, given_clamp = clamp, index = side](ByteStrip& strip, const Epilogue& epilogue) {
      const Sum sum = given;  // copies, which the stores cannot change
      const ByteClamp to_bytes = given_clamp;
      const auto add = [&](Index count) __attribute__((always_inline)) {
        strip.for_each_vector<std::uint8_t>(
            epilogue.side(index).at(strip.place.row, strip.place.column), [&](Bytes & vector, auto* a, auto* b, auto* c,
                                                                              auto* d) __attribute__((always_inline)) {
              const auto* own = reinterpret_cast<const std::uint8_t*>(&vector);
              vector = to_bytes(sum(own, a, count), sum(own + lanes, b, count), sum(own + 2 * lanes, c, count),
                                sum(own + 3 * lanes, d, count));
            });
      };
      strip.place.columns == lanes ? add(lanes) : add(strip.place.columns);
    };
  }
};

inline ByteStep ByteSum::step() const {
  return addition.rescaling.choose([&]<class Scale>(std::type_identity<Scale>) {
    const auto defined = as_defined<Scale>();
    if (ByteStep quick = signed_side ? weighted_step<std::int8_t>(defined) : weighted_step<std::uint8_t>(defined))
      return quick;
    return step_of(defined);
  });
}

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
