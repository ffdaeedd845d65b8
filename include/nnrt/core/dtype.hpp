#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "nnrt/core/error.hpp"
#include "nnrt/core/half.hpp"
#include "nnrt/core/message.hpp"

// The element types of tensors, the one table that says what each is, and conversions between them.

namespace nnrt {

/// The type of a tensor's elements. A `boolean` is one byte, 0 or 1. An `f64` is stored in 64 bits but computed as f32.
enum class DType : std::uint8_t { f32, f16, i8, u8, i16, i32, i64, boolean, u16, u32, f64 };
using enum DType;

namespace detail {

/// All that depends on the element type alone.
struct TypeTraits {
  DType type;
  const char* name;
  std::int64_t bytes;
  DType compute;  ///< the type that arithmetic is done in
  bool is_signed;
  const char* npy;          ///< NumPy's code, without the byte order
  const char* safetensors;  ///< the name in a safetensors header
  const char* opencl;       ///< the OpenCL C type that stores it; halves and doubles are held as their bits
};

// To add a type: append an enumerator, a row here, and its C++ type to `ElementTypes`.
// clang-format off
inline constexpr TypeTraits type_table[] = {
    // type   name    bytes compute signed  npy   safetensors opencl
    {f32,     "f32",  4,    f32,    true,   "f4", "F32",      "float"},
    {f16,     "f16",  2,    f32,    true,   "f2", "F16",      "ushort"},
    {i8,      "i8",   1,    i32,    true,   "i1", "I8",       "char"},
    {u8,      "u8",   1,    i32,    false,  "u1", "U8",       "uchar"},
    {i16,     "i16",  2,    i32,    true,   "i2", "I16",      "short"},
    {i32,     "i32",  4,    i32,    true,   "i4", "I32",      "int"},
    {i64,     "i64",  8,    i64,    true,   "i8", "I64",      "long"},
    {boolean, "bool", 1,    i32,    false,  "b1", "BOOL",     "uchar"},
    {u16,     "u16",  2,    i32,    false,  "u2", "U16",      "ushort"},
    {u32,     "u32",  4,    i64,    false,  "u4", "U32",      "uint"},
    {f64,     "f64",  8,    f32,    true,   "f8", "F64",      "ulong"},
};
// clang-format on

/// The C++ type of each row of `type_table`.
using ElementTypes = std::tuple<float, Half, std::int8_t, std::uint8_t, std::int16_t, std::int32_t, std::int64_t, bool,
                                std::uint16_t, std::uint32_t, double>;

constexpr const TypeTraits& traits_of(DType type) { return type_table[static_cast<int>(type)]; }

template <DType type>
using ElementOf = std::tuple_element_t<static_cast<std::size_t>(type), ElementTypes>;

/// The row of the C++ type `T`; -1 if it has none.
template <class T, class... All>
constexpr int row_of(const std::tuple<All...>*) {
  int row = 0;
  return ((std::same_as<T, All> || (++row, false)) || ...) ? row : -1;
}
template <class T>
inline constexpr int type_row = row_of<T>(static_cast<const ElementTypes*>(nullptr));

template <class... All>
constexpr bool matches_table(const std::tuple<All...>*) {
  return sizeof...(All) == std::extent_v<decltype(type_table)> &&
         ((type_table[type_row<All>].type == static_cast<DType>(type_row<All>) &&
           type_table[type_row<All>].bytes == sizeof(All)) &&
          ...);
}
static_assert(matches_table(static_cast<const ElementTypes*>(nullptr)), "DType, type_table and ElementTypes disagree");

}  // namespace detail

/// The type that arithmetic on `type` is done in: f32, i32 or i64.
constexpr DType compute_type(DType type) { return detail::traits_of(type).compute; }

constexpr bool is_float(DType type) { return compute_type(type) == f32; }

/// Bytes in one element.
constexpr std::int64_t size_of(DType type) { return detail::traits_of(type).bytes; }

/// "f32", "i8", "bool" and so on.
constexpr std::string_view name_of(DType type) { return detail::traits_of(type).name; }

/// Lets a type be part of a message.
template <class Sink>
constexpr void print(Sink& sink, DType type) {
  detail::put(sink, name_of(type));
}

/// A C++ type that a tensor can hold.
template <class T>
concept Element = detail::type_row<T> >= 0;

/// The `DType` of a C++ type.
template <Element T>
inline constexpr DType dtype_of = static_cast<DType>(detail::type_row<T>);

/// Calls `f` with a value of the C++ type that holds `type`: `with_element(type, []<class T>(T) {...})`.
template <class F>
constexpr decltype(auto) with_element(DType type, F&& f) {
  using detail::ElementOf;
  switch (type) {  // It has no default, so the compiler warns of a type that is left out.
    case f32: return f(ElementOf<f32>{});
    case f16: return f(ElementOf<f16>{});
    case i8: return f(ElementOf<i8>{});
    case u8: return f(ElementOf<u8>{});
    case i16: return f(ElementOf<i16>{});
    case i32: return f(ElementOf<i32>{});
    case i64: return f(ElementOf<i64>{});
    case boolean: return f(ElementOf<boolean>{});
    case u16: return f(ElementOf<u16>{});
    case u32: return f(ElementOf<u32>{});
    case f64: return f(ElementOf<f64>{});
  }
  throw Error(ErrorCode::invalid_argument, "no element type has the number ", static_cast<int>(type));
}

/// The cast of every backend, defined for every value. A float is truncated and saturated to i32 (to i64 if the target
/// is i64 or u32), with NaN as 0. Integers wrap into narrower ones. Anything but zero is true.
template <class To, class From>
constexpr To convert(From value) {
  if constexpr (std::same_as<To, From>) {
    return value;
  } else if constexpr (std::same_as<From, Half>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (std::same_as<To, Half>) {
    return Half(static_cast<float>(value));
  } else if constexpr (std::floating_point<From> && std::integral<To> && !std::same_as<To, bool>) {
    using Wide = std::conditional_t<sizeof(To) == 8 || std::same_as<To, std::uint32_t>, std::int64_t, std::int32_t>;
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

/// The largest finite f16.
inline constexpr double largest_half = 65504;

/// The least and the greatest value of a type; infinite for floats.
constexpr Scalar lowest(DType type) {
  if (is_float(type)) return -infinity;
  return traits_of(type).is_signed ? std::numeric_limits<std::int64_t>::min() >> (64 - 8 * size_of(type)) : 0;
}
constexpr Scalar highest(DType type) {
  if (is_float(type)) return infinity;
  if (type == boolean) return 1;
  return traits_of(type).is_signed ? ~lowest(type).integer : (std::int64_t{1} << 8 * size_of(type)) - 1;
}

/// The C++ type that arithmetic on elements of the C++ type `T` is done in.
template <Element T>
using ComputeOf = ElementOf<compute_type(dtype_of<T>)>;

}  // namespace detail

}  // namespace nnrt
