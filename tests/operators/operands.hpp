#pragma once

#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

#include "support/check.hpp"

// Short ways to make the operands of a test case.

namespace nnrt::test {

inline Value input(Network& net, DType dtype, const Shape& shape) {
  return net.graph.input(detail::text("x", net.graph.size()), dtype, shape);
}

inline Value constant(Network& net, DType dtype, const Shape& shape) {
  return net.constant(random_tensor({dtype, shape}, net.graph.size()));
}

/// An input that lies inside a wider one: it has an odd offset, and a pitch longer than its rows.
inline Value inset(Network& net, DType dtype, const Shape& shape) {
  return slice(input(net, dtype, shape.with(-1, shape[-1] + 4)), -1, 1, shape[-1]);
}

/// Makes the producer of `y` write into wider rows, beside another value.
inline Value beside_another(Network& net, Value y) {
  return concat({input(net, y.dtype(), y.shape().with(-1, 3)), y}, -1);
}

/// Seeded i32 values from `low` to `high`.
inline Value integers(Network& net, const Shape& shape, std::int32_t low, std::int32_t high) {
  std::mt19937 random(net.graph.size());
  Tensor values(i32, shape);
  for (std::int32_t& value : values.values<std::int32_t>()) value = std::uniform_int_distribution(low, high)(random);
  return net.constant(values);
}

/// Floats with many ties, a few of which are NaN or infinite.
inline Value awkward(Network& net, const Shape& shape) {
  const Value x = input(net, f32, shape);
  return where(greater(x, 0.96F), NAN, where(less(x, -0.94F), -INFINITY, round(x * 4)));
}

/// What follows a quantised product: a bias, a rescaling by about 2^`shift`, a zero point and a clamp.
inline Value requantized(Network& net, Value sums, DType dtype, Fn rounding, bool per_channel, int shift = -9) {
  const Shape each = per_channel ? Shape{sums.dim(-1)} : Shape{};
  const Value biased = sums + integers(net, {sums.dim(-1)}, -5000, 5000);
  const Value scaled =
      apply(rounding, {biased, integers(net, each, 1 << 30, INT32_MAX), integers(net, each, shift - 1, shift + 1)});
  return cast(dtype == u8 ? clamp(scaled + 120, 3, 255) : clamp(scaled + -7, -128, 120), dtype);
}

/// A convolution by its descriptor, so that it can have zero points.
struct ConvCase {
  Shape image;
  Shape filter;
  ConvOptions options = {};
  DType input_type = f32;
  DType weight_type = f32;
  std::int32_t input_zero = 0;
  std::int32_t weight_zero = 0;
  bool views = false;
  bool constant_weights = true;

  template <class Conv = op::Conv>
  Value add_to(Network& net) const {
    const Value x = (views ? inset : input)(net, input_type, image);
    const Value w = (constant_weights ? constant : input)(net, weight_type, filter);
    auto op = detail::make_conv<Conv>(x, w, options);
    op.input_zero = input_zero;
    op.weight_zero = weight_zero;
    return net.graph.add(op, {x, w});
  }

  std::string title() const {
    return detail::text(input_type, image, " by ", weight_type, filter, " stride ", options.stride.values, " dilation ",
                        options.dilation.values, " padding ", options.padding.before.values,
                        options.padding.after.values, " groups ", options.groups, " zeros ", input_zero, " ",
                        weight_zero);
  }
};

inline Value product(Value a, Value b, std::int32_t input_zero, std::int32_t weight_zero) {
  op::MatMul op;
  op.input_zero = input_zero;
  op.weight_zero = weight_zero;
  return detail::matmul(op, a, b);
}

/// Seeded choices for random cases.
class Dice {
 public:
  explicit Dice(unsigned seed) : random_(seed) {}

  std::int64_t operator()(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(high - low + 1));
  }
  bool one_in(int count) { return (*this)(1, count) == 1; }
  template <class T>
  T of(std::initializer_list<T> choices) {
    return choices.begin()[(*this)(0, std::ssize(choices) - 1)];
  }
  Dims dims(int rank, std::int64_t low, std::int64_t high) {
    Dims values;
    while (values.rank() < rank) values.push_back((*this)(low, high));
    return values;
  }
  DType any_type() { return of({f32, f32, f16, i8, u8, i16, i32, i64, boolean, u16, u32, f64}); }

 private:
  std::mt19937 random_;
};

}  // namespace nnrt::test
