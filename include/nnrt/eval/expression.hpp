#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include "nnrt/core/tensor.hpp"
#include "nnrt/core/view.hpp"
#include "nnrt/ops/functions.hpp"

// The plain loops for elementwise expressions. An expression is evaluated one term at a time, over a block of elements.

namespace nnrt::detail::eval {

/// Calls `f` with a value of the C++ type that arithmetic on `type` is done in.
template <class F>
void with_compute_type(DType type, F&& f) {
  if (is_float(type)) return f(float{});
  return compute_type(type) == i64 ? f(std::int64_t{}) : f(std::int32_t{});
}

namespace formulas {

using L = std::int64_t;
using UL = std::uint64_t;
using std::acos, std::acosh, std::asin, std::asinh, std::atan, std::atan2, std::atanh, std::ceil, std::cos, std::cosh,
    std::erf, std::exp, std::fabs, std::floor, std::fmax, std::fmin, std::fmod, std::log, std::log1p, std::pow,
    std::rint, std::round, std::sin, std::sinh, std::sqrt, std::tan, std::tanh;

// OpenCL C's names for reading the same bits as another type.
constexpr std::int32_t as_int(float x) { return std::bit_cast<std::int32_t>(x); }
constexpr float as_float(std::int32_t x) { return std::bit_cast<float>(x); }

/// What a function of `domain` gives for arguments of type `T`.
template <FunctionInfo::Domain domain, class T>
using ResultOf = std::conditional_t<domain == FunctionInfo::bits && std::is_integral_v<T>, float,
                                    std::conditional_t<domain >= FunctionInfo::test, std::int32_t, T>>;

#define NNRT_HELPER(...) constexpr __VA_ARGS__
NNRT_FUNCTION_HELPERS(NNRT_HELPER)
#undef NNRT_HELPER

/// Applies one row of the table of functions to `count` elements.
template <class T>
void apply(Fn fn, std::int64_t count, void* out, const T* first, const T* second, const T* third) {
  using U [[maybe_unused]] = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  switch (fn) {
#define NNRT_ROW(name, arity, domain, real, whole)                                                            \
  case Fn::name:                                                                                              \
    for (std::int64_t i = 0; i < count; ++i) {                                                                \
      using Result = ResultOf<FunctionInfo::domain, T>;                                                       \
      [[maybe_unused]] const T a = first[i], b = (arity) > 1 ? second[i] : 0, c = (arity) > 2 ? third[i] : 0; \
      if constexpr (std::is_floating_point_v<T>) {                                                            \
        static_cast<Result*>(out)[i] = static_cast<Result>(real);                                             \
      } else {                                                                                                \
        static_cast<Result*>(out)[i] = static_cast<Result>(whole);                                            \
      }                                                                                                       \
    }                                                                                                         \
    break;
    NNRT_FUNCTIONS(NNRT_ROW)
#undef NNRT_ROW
    default: break;
  }
}

}  // namespace formulas

/// Reads `count` elements of `type`, `stride` apart, into `compute_type(type)`.
inline void load(DType type, const std::byte* from, std::int64_t stride, std::int64_t count, void* to) {
  with_element(type, [&]<class Stored>(Stored) {
    using T = ComputeOf<Stored>;
    for (std::int64_t i = 0; i < count; ++i) {
      static_cast<T*>(to)[i] = static_cast<T>(reinterpret_cast<const Stored*>(from)[i * stride]);
    }
  });
}

/// The reverse of `load`.
inline void store(DType type, const void* from, std::int64_t count, std::byte* to, std::int64_t stride) {
  with_element(type, [&]<class Stored>(Stored) {
    using T = ComputeOf<Stored>;
    for (std::int64_t i = 0; i < count; ++i) {
      reinterpret_cast<Stored*>(to)[i * stride] = convert<Stored>(static_cast<const T*>(from)[i]);
    }
  });
}

/// Rounds or wraps values held in `compute_type(type)` to what `type` can hold.
inline void narrow(DType type, std::int64_t count, void* values) {
  with_element(type, [&]<class Stored>(Stored) {
    if constexpr (sizeof(Stored) < sizeof(ComputeOf<Stored>)) {
      auto* wide = static_cast<ComputeOf<Stored>*>(values);
      for (std::int64_t i = 0; i < count; ++i) wide[i] = convert<Stored>(wide[i]);
    }
  });
}

/// Computes a `look_up` term, whose table has entries of `type`.
inline void look_up(DType type, const std::byte* table, const void* indices, std::int64_t count, void* out) {
  for (std::int64_t i = 0; i < count; ++i) {
    const auto entry = static_cast<std::uint8_t>(table[static_cast<const std::int32_t*>(indices)[i] & 255]);
    static_cast<std::int32_t*>(out)[i] = type == i8 ? static_cast<std::int8_t>(entry) : entry;
  }
}

/// Computes the term `index`, which reads neither the result nor a side operand, on `count` elements. `values[i]`
/// holds term i in its compute type.
inline void compute(std::span<const Term> terms, std::size_t index, std::int64_t count, const void* const* values,
                    void* out) {
  const Term& term = terms[index];
  const auto argument = [&]<class T>(int i, T) { return static_cast<const T*>(values[term.args[i]]); };
  if (term.fn == Fn::constant) {
    with_compute_type(term.type, [&]<class T>(T) { std::fill_n(static_cast<T*>(out), count, term.value.as<T>()); });
  } else if (term.fn == Fn::select) {
    with_compute_type(term.type, [&]<class T>(T t) {
      for (std::int64_t i = 0; i < count; ++i) {
        static_cast<T*>(out)[i] = argument(0, std::int32_t{})[i] != 0 ? argument(1, t)[i] : argument(2, t)[i];
      }
    });
  } else if (term.fn == Fn::cast) {
    with_compute_type(terms[term.args[0]].type, [&]<class From>(From from) {
      with_compute_type(term.type, [&]<class To>(To) {
        const From* in = argument(0, from);
        for (std::int64_t i = 0; i < count; ++i) {
          static_cast<To*>(out)[i] = term.type == boolean ? static_cast<To>(in[i] != 0) : convert<To>(in[i]);
        }
      });
    });
  } else {
    with_compute_type(terms[term.args[0]].type, [&]<class T>(T t) {
      formulas::apply(term.fn, count, out, argument(0, t), argument(1, t), argument(2, t));
    });
  }
  if (term.type != f16 || term.fn == Fn::cast) narrow(term.type, count, out);
}

/// An expression over `shape`. `result` is what the primitive gave, if there is one.
inline Tensor expression(std::span<const Term> terms, const Tensor& result, std::span<const Tensor> sides,
                         const Shape& shape) {
  Tensor output = Tensor::uninitialized({terms.back().type, shape});
  if (output.elements() == 0) return output;
  const std::int64_t block = std::min<std::int64_t>(output.elements(), 256);

  // Rows are made as long as all operands allow, since each costs a pass over the terms.
  std::vector<View> views;
  std::int64_t columns = shape.elements();
  for (const Tensor& side : sides) {
    const Shape own = is_table(terms, views.size()) ? Shape{} : side.shape();
    views.push_back(View::dense({side.dtype(), own}).broadcast_to(shape).collapsed());
    columns = std::min(columns, views.back().columns());
  }
  std::vector<std::int64_t> registers(terms.size() * static_cast<std::size_t>(block));
  const void* values[max_terms] = {};
  for (std::int64_t done = 0, total = shape.elements(); done < total;) {
    const std::int64_t count = std::min(block, columns - done % columns);
    for (std::size_t i = 0; i < terms.size(); ++i) {
      void* out = registers.data() + i * block;
      values[i] = out;
      if (terms[i].fn == Fn::result) {
        load(result.dtype(), result.data().get() + done * size_of(result.dtype()), 1, count, out);
      } else if (terms[i].fn == Fn::operand) {
        const View& view = views[terms[i].args[0]];
        load(view.dtype, sides[terms[i].args[0]].data().get() + view.offset_of(done) * size_of(view.dtype),
             view.shape.empty() ? 0 : view.strides[-1], count, out);
      } else if (terms[i].fn == Fn::look_up) {
        look_up(terms[i].type, sides[terms[i].args[1]].data().get(), values[terms[i].args[0]], count, out);
      } else {
        compute(terms, i, count, values, out);
      }
    }
    store(output.dtype(), values[terms.size() - 1], count, output.data().get() + done * size_of(output.dtype()), 1);
    done += count;
  }
  return output;
}

}  // namespace nnrt::detail::eval
