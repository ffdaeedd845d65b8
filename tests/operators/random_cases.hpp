#pragma once

#include <algorithm>
#include <array>

#include "operators/operands.hpp"

// A random case for each kind of primitive. All backends run a few seeds, and the CPU backend many.

namespace nnrt::test {

/// No epilogue, or one of the kinds that backends treat specially, or one that they cannot.
inline Value random_epilogue(Network& net, Dice& dice, Value y) {
  if (y.dtype() == i32 && !dice.one_in(4)) {
    const DType dtype = dice.of({i8, u8});
    const Fn rounding = dice.of({Fn::requantize, Fn::requantize_up, Fn::requantize_even});
    y = requantized(net, y, dtype, rounding, dice.one_in(2));
    if (dice.one_in(4)) y = cast(clamp(cast(y, i32) + cast(input(net, dtype, y.shape()), i32), 0, 127), dtype);
  } else if (y.dtype() == f32) {
    if (dice.one_in(2)) y = y + constant(net, f32, {y.dim(-1)});
    if (dice.one_in(3)) y = y + dice.of({input, inset})(net, f32, y.shape());
    if (dice.one_in(3)) y = clamp(y, -2, 30);
    if (dice.one_in(4)) y = y * input(net, f32, y.shape().with(-1, 1)) - y;
  }
  return dice.one_in(4) ? beside_another(net, y) : y;
}

inline std::int32_t random_zero(Dice& dice, DType dtype) {
  return static_cast<std::int32_t>(is_float(dtype) || dice.one_in(3) ? 0
                                   : dtype == u8                     ? dice(0, 255)
                                                                     : dice(-128, 127));
}

inline std::array<DType, 2> random_factor_types(Dice& dice) {
  if (dice.one_in(2)) return {f32, f32};
  return {dice.of({i8, i8, i8, u8, u8, u8, i16, i32, i64}), dice.of({i8, i8, i8, u8, u8, i16})};
}

/// A window that fits `image`, which it makes: [N, spatial..., channels].
inline PoolOptions random_window(Dice& dice, Shape& image, std::int64_t channels) {
  const int axes = dice.of({1, 2, 2, 2, 3});
  const Dims size = dice.one_in(3) ? Dims::filled(axes, 3) : dice.dims(axes, 1, axes == 3 ? 2 : 5);
  const Dims dilation = dice.dims(axes, 1, dice.of({1, 1, 3}));
  image = {dice(1, 2)};
  for (int axis = 0; axis < axes; ++axis)
    image.push_back((size[axis] - 1) * dilation[axis] + dice(1, axes == 1 ? 40 : axes == 2 ? 11 : 3));
  image.push_back(channels);
  const int most_padding = dice.of({0, 1, 3});
  return {size,
          dice.dims(axes, 1, dice(1, 3)),
          {dice.dims(axes, 0, most_padding), dice.dims(axes, 0, most_padding)},
          dilation};
}

inline ConvCase random_conv_case(Dice& dice) {
  const bool depthwise = dice.one_in(3);
  const std::int64_t groups = depthwise ? dice(2, 40) : dice.of({1, 1, 1, 2, 3});
  const std::int64_t depth = depthwise ? 1 : dice(1, 12);
  Shape image;
  const PoolOptions window = random_window(dice, image, groups * depth);
  const auto [x, w] = random_factor_types(dice);
  return {
      image,
      Shape{groups * (depthwise ? dice.of({1, 1, 1, 2}) : dice(1, 80 / groups))} + window.size.values + Shape{depth},
      {window.stride, window.padding, window.dilation, groups},
      x,
      w,
      random_zero(dice, x),
      random_zero(dice, w),
      dice.one_in(3),
      !dice.one_in(4)};
}

inline Value random_conv(Network& net, Dice& dice) {
  return random_epilogue(net, dice, random_conv_case(dice).add_to(net));
}

inline Value random_conv_transpose(Network& net, Dice& dice) {
  ConvCase conv = random_conv_case(dice);
  conv.options.padding = {dice(-1, 0), dice(-2, 0)};
  if (conv.image[1] > 3 && conv.image.rank() == 3) conv.options.padding = {2, 1};
  conv.filter[0] = std::min(conv.filter[0], conv.options.groups * 18);
  return random_epilogue(net, dice, conv.add_to<op::ConvTranspose>(net));
}

inline Value random_matmul(Network& net, Dice& dice) {
  const auto [x, w] = random_factor_types(dice);
  const std::int64_t depth = dice(1, 70);
  Shape left = dice.dims(static_cast<int>(dice(0, 2)), 1, 3);
  Shape right = dice.one_in(2) ? left : Shape{};
  if (!right.empty() && dice.one_in(2)) (dice.one_in(2) ? left : right)[0] = 1;
  const Value a = dice.of({input, inset})(net, x, left + Shape{dice(1, dice.of({8, 70})), depth});
  const auto make = dice.of({input, inset, constant, constant});
  const std::int64_t columns = dice(1, 140);
  const Value b = dice.one_in(2) ? make(net, w, right + Shape{depth, columns})
                                 : move_axis(make(net, w, right + Shape{columns, depth}), -1, -2);
  const std::int32_t input_zero = random_zero(dice, x);
  return random_epilogue(net, dice, product(a, b, input_zero, random_zero(dice, w)));
}

inline Value random_pool(Network& net, Dice& dice) {
  Shape image;
  PoolOptions options = random_window(dice, image, dice(1, 40));
  options.ceil = dice.one_in(2);
  const DType dtype = dice.of({f32, f32, i8, u8, i16, i32});
  const auto kind = static_cast<op::Pool::Kind>(dice(0, 3));
  return random_epilogue(net, dice, detail::pool(dice.of({input, inset})(net, dtype, image), kind, options));
}

inline Value random_resample(Network& net, Dice& dice) {
  const DType dtype = dice.of({f32, f32, i8, u8, i16});
  const Shape image{dice(1, 2), dice(1, 9), dice(1, 9), dice(1, 35)};
  std::vector<Value> operands{input(net, dtype, image)};
  for (const int axis : {1, 2}) {
    const Shape table{dice(1, image[0]), dice(1, 14), dice(1, 4)};
    operands.push_back(integers(net, table, -2, static_cast<std::int32_t>(image[axis]) + 1));
    operands.push_back(cast(integers(net, table, -3, 3), dtype == f32 ? f32 : i32));
  }
  return random_epilogue(net, dice, net.graph.add(op::Resample{}, operands));
}

/// A shape with one long axis, which may be the last.
inline Shape random_shape(Dice& dice, std::int64_t longest = 70) {
  Shape shape = dice.dims(static_cast<int>(dice(1, 4)), 1, 5);
  const std::int64_t axis = dice(0, shape.rank() - 1);
  shape[axis] = dice(1, longest);
  return shape;
}

inline Value random_reduce(Network& net, Dice& dice) {
  const auto kind = static_cast<Reduction>(dice(0, 6));
  const Shape shape = random_shape(dice, kind == Reduction::product ? 5 : 70);
  const int first = static_cast<int>(dice(0, shape.rank() - 1));
  const int last = kind == Reduction::product ? first + 1 : static_cast<int>(dice(first + 1, shape.rank()));
  const Value x = kind >= Reduction::max && dice.one_in(3)
                      ? awkward(net, shape)
                      : input(net, dice.of({f32, f32, i8, u8, i16, i32, i64}), shape);
  // A sum that cancels has no relative accuracy.
  const Value terms = x.dtype() == f32 && kind < Reduction::product ? x + 0.5F : x;
  return random_epilogue(net, dice, net.graph.add(op::Reduce{{}, kind, first, last}, {terms}));
}

inline Value random_lines(Network& net, Dice& dice) {
  const Shape shape = random_shape(dice);
  const int axis = static_cast<int>(dice(0, shape.rank() - 1));
  if (dice.one_in(4)) return cumulative_sum(input(net, dice.of({f32, i8, i32, i64}), shape), axis);
  const Value x = input(net, f32, shape);
  const bool variant = dice.one_in(2);
  if (dice.one_in(2)) return random_epilogue(net, dice, (variant ? softmax : log_softmax)(x, axis, 5));
  const op::Normalize op{{}, axis, static_cast<int>(dice(axis + 1, shape.rank())), 1e-2F, variant};
  return random_epilogue(net, dice, net.graph.add(op, {x}));
}

/// Transposed, reversed, sliced or as it is.
inline Value random_view(Network& net, Dice& dice, DType dtype, const Shape& shape) {
  const auto other = [&] { return static_cast<int>(dice(0, shape.rank() - 1)); };
  Dims order = Dims::iota(shape.rank());
  for (int axis = 0; axis < shape.rank() && dice.one_in(2); ++axis) std::swap(order[axis], order[other()]);
  const int axis = other();
  const std::int64_t step = dice.of({1, 1, 2});
  Value x = permute(input(net, dtype, shape.with(axis, shape[axis] * step).permuted(order)), order);
  x = slice(x, axis, step - 1, shape[axis], step);
  return dice.one_in(4) ? reverse(x, other()) : x;
}

inline Value random_elementwise(Network& net, Dice& dice) {
  const DType dtype = dice.any_type();
  Shape shape = random_shape(dice);
  const std::int64_t second = dice(0, shape.rank() - 1);
  shape[second] = dice(1, 40);
  Value y = random_view(net, dice, dtype, shape);
  for (std::int64_t step = dice(0, 3); step > 0; --step) {
    Shape narrower = shape;
    for (std::int64_t& size : narrower) size = dice.one_in(3) ? 1 : size;
    const Fn fn = dtype == boolean ? Fn::bit_xor : dice.of({Fn::add, Fn::sub, Fn::mul, Fn::min, Fn::max});
    y = apply(fn, {y, random_view(net, dice, dtype, narrower)});
  }
  if (dice.one_in(3) && !is_float(dtype)) y = cast(y, dice.any_type());
  return dice.one_in(4) ? beside_another(net, y) : y;
}

inline Value random_pad(Network& net, Dice& dice) {
  const DType dtype = dice.any_type();
  const Value x = random_view(net, dice, dtype, random_shape(dice, 40));
  const Dims before = dice.dims(x.rank(), 0, dice(1, 6));
  const Dims after = dice.dims(x.rank(), 0, 2);
  return pad(x, before, after, static_cast<PadMode>(dice(0, 4)), 1);
}

inline Value random_gather(Network& net, Dice& dice) {
  const Shape shape = random_shape(dice, 150);
  const int axis = static_cast<int>(dice(0, shape.rank() - 1));
  const int batch = static_cast<int>(dice(0, axis));
  const Value x = input(net, dice.any_type(), shape);
  const DType index_type = dice.of({i8, u8, i32, i64});
  const Value indices =
      input(net, index_type, shape.slice(0, batch) + dice.dims(static_cast<int>(dice(batch == 0 ? 1 : 0, 2)), 1, 12));
  return random_epilogue(net, dice, net.graph.add(op::Gather{{}, axis, batch}, {x, indices}));
}

inline Value random_scatter(Network& net, Dice& dice) {
  const DType dtype = dice.of({f32, f16, i8, u8, i16, i32, i64});
  const std::int64_t columns = dice(1, 20);
  const std::int64_t updates = dice(1, 90);
  const op::Scatter op{{}, static_cast<op::Scatter::Kind>(dice(0, 4))};
  return net.graph.add(op, {input(net, dtype, {dice(1, 110), columns}), input(net, dice.of({i32, i64}), {updates}),
                            input(net, dtype, {updates, columns})});
}

inline Value random_top_k(Network& net, Dice& dice) {
  const Shape shape = random_shape(dice, 300);
  const Value x = dice.one_in(3) ? awkward(net, shape) : input(net, dice.any_type(), shape);
  return net.graph.add(op::TopK{{}, dice(1, shape[-1]), dice.one_in(2)}, {x});
}

inline Value random_suppress(Network& net, Dice& dice) {
  const Shape scores{dice(1, 2), dice(1, 3), dice(1, 90)};
  const op::Suppress op{{}, dice(1, 30), dice.of({0.0F, 0.3F, 0.6F}), dice.of({-INFINITY, 0.0F})};
  return net.graph.add(op, {input(net, f32, {scores[0], scores[2], 4}), awkward(net, scores)});
}

struct RandomKind {
  const char* name;
  Value (*build)(Network&, Dice&);

  Build with_seed(unsigned seed) const {
    return [build = build, seed](Network& net) {
      Dice dice(seed);
      return build(net, dice);
    };
  }
};

inline constexpr RandomKind random_kinds[] = {{"conv", random_conv},         {"conv_transpose", random_conv_transpose},
                                              {"matmul", random_matmul},     {"pool", random_pool},
                                              {"resample", random_resample}, {"reduce", random_reduce},
                                              {"lines", random_lines},       {"elementwise", random_elementwise},
                                              {"pad", random_pad},           {"gather", random_gather},
                                              {"scatter", random_scatter},   {"top_k", random_top_k},
                                              {"suppress", random_suppress}};

}  // namespace nnrt::test
