#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "nnrt/core/dtype.hpp"

// Every elementwise function, one to a row: name, arity, domain, formula on floats, formula on integers.
//
// The formulas are both C++ and OpenCL C: the plain loops compile them and the OpenCL backend pastes them. Their
// arguments are a, b and c, of type T. For integers U is T without a sign, so that overflow wraps, and L has 64 bits.
// Every formula is defined for every argument: integer division by zero gives 0.
//
// The requantize functions give a * b * 2^(c - 31), for a multiplier b below 2^31 and -31 <= c <= 30:
//   requantize       TFLite's two roundings: the product's high half with ties up, then a shift with ties away
//   requantize_up    one rounding, with ties up
//   requantize_even  one rounding, with ties to even, as ONNX asks
// clang-format off
#define NNRT_FUNCTIONS(X)                                                                                              \
  X(neg,             1, number,  -a, (T)(0 - (U)a))                                                                    \
  X(abs,             1, number,  fabs(a), a < 0 ? (T)(0 - (U)a) : a)                                                   \
  X(sign,            1, number,  a > 0.0f ? 1.0f : a < 0.0f ? -1.0f : a, (a > 0) - (a < 0))                            \
  X(floor,           1, number,  floor(a), a)                                                                          \
  X(ceil,            1, number,  ceil(a), a)                                                                           \
  X(round,           1, number,  rint(a), a)                                                                           \
  X(round_away,      1, number,  round(a), a)                                                                          \
  X(sqrt,            1, real,    sqrt(a), 0)                                                                           \
  X(rsqrt,           1, real,    1.0f / sqrt(a), 0)                                                                    \
  X(exp,             1, real,    exp(a), 0)                                                                            \
  X(log,             1, real,    log(a), 0)                                                                            \
  X(sin,             1, real,    sin(a), 0)                                                                            \
  X(cos,             1, real,    cos(a), 0)                                                                            \
  X(tan,             1, real,    tan(a), 0)                                                                            \
  X(asin,            1, real,    asin(a), 0)                                                                           \
  X(acos,            1, real,    acos(a), 0)                                                                           \
  X(atan,            1, real,    atan(a), 0)                                                                           \
  X(sinh,            1, real,    sinh(a), 0)                                                                           \
  X(cosh,            1, real,    cosh(a), 0)                                                                           \
  X(tanh,            1, real,    tanh(a), 0)                                                                           \
  X(asinh,           1, real,    asinh(a), 0)                                                                          \
  X(acosh,           1, real,    acosh(a), 0)                                                                          \
  X(atanh,           1, real,    atanh(a), 0)                                                                          \
  X(erf,             1, real,    erf(a), 0)                                                                            \
  X(sigmoid,         1, real,    1.0f / (1.0f + exp(-a)), 0)                                                           \
  X(softplus,        1, real,    fmax(a, 0.0f) + log1p(exp(-fabs(a))), 0)                                              \
  X(silu,            1, real,    a / (1.0f + exp(-a)), 0)                                                              \
  X(hard_swish,      1, real,    a * fmin(fmax(a * (1.0f / 6.0f) + 0.5f, 0.0f), 1.0f), 0)                              \
  X(gelu,            1, real,    0.5f * a * (1.0f + erf(a * 0.70710678f)), 0)                                          \
  X(gelu_tanh,       1, real,    a / (1.0f + exp(-1.5957691f * (a + 0.044715f * a * a * a))), 0)                       \
  X(is_nan,          1, test,    a != a, 0)                                                                            \
  X(add,             2, number,  a + b, (T)((U)a + (U)b))                                                              \
  X(sub,             2, number,  a - b, (T)((U)a - (U)b))                                                              \
  X(mul,             2, number,  a * b, (T)((U)a * (U)b))                                                              \
  X(div,             2, number,  a / b, b == 0 ? 0 : b == -1 ? (T)(0 - (U)a) : a / b)                                  \
  X(floor_div,       2, number,  floor(a / b),                                                                         \
    b == 0 ? 0 : b == -1 ? (T)(0 - (U)a) : a / b - (a % b != 0 && (a < 0) != (b < 0)))                                 \
  X(remainder,       2, number,  fmod(a, b), b == 0 || b == -1 ? 0 : a % b)                                            \
  X(floor_mod,       2, number,  fmod(a, b) + (fmod(a, b) != 0.0f && (a < 0.0f) != (b < 0.0f) ? b : 0.0f),             \
    b == 0 || b == -1 ? 0 : a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0))                                        \
  X(pow,             2, number,  pow(a, b), (T)integer_power(a, b))                                                    \
  X(atan2,           2, real,    atan2(a, b), 0)                                                                       \
  X(min,             2, number,  b < a || b != b ? b : a, b < a ? b : a)                                               \
  X(max,             2, number,  b > a || b != b ? b : a, b > a ? b : a)                                               \
  X(prelu,           2, number,  a < 0.0f ? a * b : a, a < 0 ? (T)((U)a * (U)b) : a)                                   \
  X(equal,           2, test,    a == b, a == b)                                                                       \
  X(not_equal,       2, test,    a != b, a != b)                                                                       \
  X(less,            2, test,    a < b, a < b)                                                                         \
  X(less_equal,      2, test,    a <= b, a <= b)                                                                       \
  X(bit_and,         2, integer, 0, a & b)                                                                             \
  X(bit_or,          2, integer, 0, a | b)                                                                             \
  X(bit_xor,         2, integer, 0, a ^ b)                                                                             \
  X(shift_left,      2, integer, 0, (U)b < 8 * sizeof(T) ? (T)((U)a << b) : 0)                                         \
  X(shift_right,     2, integer, 0, (U)b < 8 * sizeof(T) ? a >> b : -(T)(a < 0))                                       \
  X(requantize,      3, integer, 0,                                                                                    \
    (T)shift_ties_away(shift_ties_up(wide_product((T)((U)a << (c > 0 ? c & 31 : 0)), b), 31), c < 0 ? -(c | ~31) : 0)) \
  X(requantize_up,   3, integer, 0, (T)shift_ties_up(wide_product(a, b), (L)(31 - (UL)c)))                             \
  X(requantize_even, 3, integer, 0, (T)shift_ties_even(wide_product(a, b), (L)(31 - (UL)c)))                           \
  X(bit_cast,        1, bits,    as_int(a), as_float((int)a))

// What the formulas call, in the same two languages. Each shift divides by 2^n and rounds.
#define NNRT_FUNCTION_HELPERS(X)                                                                                       \
  X(L wide_product(L a, L b) { return (L)((UL)a * (UL)b); })                                                           \
  X(L shift_ties_up(L x, L n) { return (L)((UL)x + ((UL)1 << (n & 63) >> 1)) >> (n & 63); })                           \
  X(L shift_ties_away(L x, L n) { return shift_ties_up((L)((UL)x - (x < 0 && n > 0)), n); })                           \
  X(L shift_ties_even(L x, L n) { return shift_ties_up((L)((UL)x - (n > 0 && (x >> (n & 63) & 1) == 0)), n); })        \
  X(L integer_power(L base, L exponent) {                                                                              \
    if (exponent < 0 && base != 1 && base != -1) return 0;                                                             \
    UL result = 1;                                                                                                     \
    UL square = (UL)base;                                                                                              \
    for (UL bits = (UL)exponent; bits != 0; bits >>= 1, square *= square) result *= (bits & 1) != 0 ? square : 1;      \
    return (L)result;                                                                                                  \
  })
// clang-format on

namespace nnrt {

/// What a `Term` does: one of three leaves, a cast, a look-up, a choice, or a row of the table above.
enum class Fn : std::uint8_t {
  result,    ///< what the node's primitive computed
  operand,   ///< the side operand `args[0]`
  constant,  ///< `value`
  cast,      ///< `convert` to the term's type
  look_up,   ///< `table[a]` for a byte `a`, where the table is the side operand `args[1]`; CPU and OpenCL only
  select,    ///< a ? b : c
#define NNRT_ROW(name, ...) name,
  NNRT_FUNCTIONS(NNRT_ROW)
#undef NNRT_ROW
};

/// One row of the table of functions.
struct FunctionInfo {
  /// The types that a function takes and gives.
  enum Domain : std::uint8_t {
    number,   ///< any type, and gives the same
    real,     ///< floats only
    integer,  ///< integers only
    test,     ///< any type, and gives `boolean`
    bits,     ///< f32 and gives i32, or the reverse
  };

  const char* name;
  int arity;
  Domain domain;
  const char* real_formula;
  const char* integer_formula;
};

namespace detail {

inline constexpr FunctionInfo functions[] = {{"result", 0, FunctionInfo::number, "", ""},
                                             {"operand", 0, FunctionInfo::number, "", ""},
                                             {"constant", 0, FunctionInfo::number, "", ""},
                                             {"cast", 1, FunctionInfo::number, "", ""},
                                             {"look_up", 1, FunctionInfo::integer, "", ""},
                                             {"select", 3, FunctionInfo::number, "", ""},
#define NNRT_ROW(name, arity, domain, real, integer) {#name, arity, FunctionInfo::domain, #real, #integer},
                                             NNRT_FUNCTIONS(NNRT_ROW)
#undef NNRT_ROW
};

}  // namespace detail

/// The row of the table for `fn`.
constexpr const FunctionInfo& function_of(Fn fn) { return detail::functions[static_cast<int>(fn)]; }

/// One step of an elementwise expression. An expression is a list of terms, each of which refers to earlier ones;
/// the last is its value. Terms are computed in `compute_type(type)`. An integer term then wraps to its own type, while
/// an f16 term stays in f32 unless it is a cast.
struct Term {
  Fn fn = Fn::constant;
  DType type = f32;
  std::uint8_t args[3] = {};
  Scalar value = {};
};

/// Bounds on one expression, which let backends size their registers and kernel arguments.
inline constexpr int max_terms = 64;
inline constexpr int max_side_operands = 8;

namespace detail {

/// Whether a side operand is the table of a `look_up`. That is a constant of 256 bytes, in the order of the index's
/// bits.
constexpr bool is_table(std::span<const Term> terms, std::size_t side) {
  for (const Term& term : terms) {
    if (term.fn == Fn::look_up && term.args[1] == side) return true;
  }
  return false;
}

}  // namespace detail

}  // namespace nnrt
