#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>

#include "nnrt/core/half.hpp"
#include "nnrt/core/message.hpp"

namespace nnrt {

/// The type of a tensor's elements. A `boolean` is one byte, 0 or 1.
enum class DType : std::uint8_t { f32, f16, i8, u8, i16, i32, i64, boolean };
using enum DType;

constexpr bool is_float(DType type) { return type == f32 || type == f16; }

/// Bytes in one element.
constexpr std::int64_t size_of(DType type) {
  return type == i64 ? 8 : type == f32 || type == i32 ? 4 : type == f16 || type == i16 ? 2 : 1;
}

/// "f32", "i8", "bool" and so on.
constexpr std::string_view name_of(DType type) {
  constexpr const char* names[] = {"f32", "f16", "i8", "u8", "i16", "i32", "i64", "bool"};
  return names[static_cast<int>(type)];
}

/// Lets a type be part of a message.
template <class Sink>
constexpr void print(Sink& sink, DType type) {
  detail::put(sink, name_of(type));
}

/// The type that arithmetic on `type` is done in: f32, i32 or i64.
constexpr DType compute_type(DType type) { return is_float(type) ? f32 : type == i64 ? i64 : i32; }

/// A C++ type that a tensor can hold.
template <class T>
concept Element = std::same_as<T, float> || std::same_as<T, Half> || std::same_as<T, std::int8_t> ||
                  std::same_as<T, std::uint8_t> || std::same_as<T, std::int16_t> || std::same_as<T, std::int32_t> ||
                  std::same_as<T, std::int64_t> || std::same_as<T, bool>;

/// The `DType` of a C++ type.
template <Element T>
inline constexpr DType dtype_of = std::same_as<T, float>          ? f32
                                  : std::same_as<T, Half>         ? f16
                                  : std::same_as<T, std::int8_t>  ? i8
                                  : std::same_as<T, std::uint8_t> ? u8
                                  : std::same_as<T, std::int16_t> ? i16
                                  : std::same_as<T, std::int32_t> ? i32
                                  : std::same_as<T, std::int64_t> ? i64
                                                                  : boolean;

/// Calls `f` with a value of the C++ type that holds `type`: `with_element(type, []<class T>(T) {...})`.
template <class F>
constexpr decltype(auto) with_element(DType type, F&& f) {
  switch (type) {
    case f32: return f(float{});
    case f16: return f(Half{});
    case i8: return f(std::int8_t{});
    case u8: return f(std::uint8_t{});
    case i16: return f(std::int16_t{});
    case i32: return f(std::int32_t{});
    case i64: return f(std::int64_t{});
    default: return f(bool{});
  }
}

/// The cast of every backend, defined for every value. Floats truncate and saturate to 32 or 64 bits, with NaN as 0;
/// integers wrap into narrower ones; anything but zero is true.
template <class To, class From>
constexpr To convert(From value) {
  if constexpr (std::same_as<To, From>) {
    return value;
  } else if constexpr (std::same_as<From, Half>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (std::same_as<To, Half>) {
    return Half(static_cast<float>(value));
  } else if constexpr (std::floating_point<From> && std::integral<To> && !std::same_as<To, bool>) {
    using Wide = std::conditional_t<sizeof(To) == 8, std::int64_t, std::int32_t>;
    using Range = std::numeric_limits<Wide>;
    constexpr auto low = static_cast<From>(Range::min());
    return static_cast<To>(value != value  ? 0
                           : value <= low  ? Range::min()
                           : value >= -low ? Range::max()
                                           : static_cast<Wide>(value));
  } else {
    return static_cast<To>(value);
  }
}

/// One number of any type, held both ways so that neither 64-bit integers nor fractions are lost.
struct Scalar {
  double real = 0;
  std::int64_t integer = 0;

  constexpr Scalar() = default;
  template <class T>
    requires std::is_arithmetic_v<T> || std::same_as<T, Half>
  constexpr Scalar(T value) : real(convert<double>(value)), integer(convert<std::int64_t>(value)) {}

  template <class T>
  constexpr T as() const {
    return std::integral<T> && !std::same_as<T, bool> ? convert<T>(integer) : convert<T>(real);
  }
  constexpr bool operator==(const Scalar&) const = default;
};

namespace detail {

inline constexpr float infinity = std::numeric_limits<float>::infinity();

/// The least and the greatest value of a type; infinite for floats.
constexpr Scalar lowest(DType type) {
  if (is_float(type)) return -infinity;
  return type == u8 || type == boolean ? 0 : std::numeric_limits<std::int64_t>::min() >> (64 - 8 * size_of(type));
}
constexpr Scalar highest(DType type) {
  if (is_float(type)) return infinity;
  return type == boolean ? 1 : type == u8 ? 255 : ~lowest(type).integer;
}

}  // namespace detail

}  // namespace nnrt
