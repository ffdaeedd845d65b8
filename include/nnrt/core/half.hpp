#pragma once

#include <bit>
#include <cstdint>

// The 16-bit float, and its conversions to and from `float`.

namespace nnrt {

/// An IEEE 754 binary16 number, for storage. Arithmetic goes through `float`.
struct Half {
  std::uint16_t bits = 0;

  constexpr Half() = default;

  /// Rounds to nearest, ties to even.
  constexpr explicit Half(float value) {
    const auto all = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t magnitude = all & 0x7fff'ffff;
    std::uint32_t rounded = 0;
    if (magnitude >= 0x4780'0000) {  // 65536 or more
      rounded = magnitude > 0x7f80'0000 ? 0x7e00 : 0x7c00;
    } else if (magnitude < 0x3880'0000) {  // Subnormal: adding 0.5 rounds it, and leaves its bits lowest.
      rounded = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3f00'0000;
    } else {
      rounded = (magnitude - rebias + 0xfff + (magnitude >> 13 & 1)) >> 13;
    }
    bits = static_cast<std::uint16_t>((all >> 16 & 0x8000) | rounded);
  }

  constexpr operator float() const {
    const std::uint32_t magnitude = bits & 0x7fffU;
    const float value = magnitude < 0x400
                            ? static_cast<float>(magnitude) * 0x1p-24F
                            : std::bit_cast<float>((magnitude << 13) + (magnitude >= 0x7c00 ? 2 * rebias : rebias));
    return bits & 0x8000 ? -value : value;
  }

 private:
  static constexpr std::uint32_t rebias = (127 - 15) << 23;
};

}  // namespace nnrt
