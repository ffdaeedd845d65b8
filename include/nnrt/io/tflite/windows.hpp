#pragma once

#include <algorithm>
#include <cstring>

#include "nnrt/graph/layers/quantized/products.hpp"
#include "nnrt/graph/layers/quantized/reductions.hpp"
#include "nnrt/graph/layers/resize.hpp"
#include "nnrt/io/tflite/arithmetic.hpp"

// Products, pooling and resizing. The numbers are the fields of each operator's options.

namespace nnrt::detail::tflite {

/// Weights beside a float input. A hybrid model quantises only those, and runs here in floats.
inline Value float_weights(const Operand& weights, DType dtype) {
  if (weights.quantization.scales.empty()) return weights.value ? cast(weights.value, dtype) : Value{};
  // Old converters stored symmetric weights as uint8.
  const bool relabelled = weights.value.dtype() == u8 && weights.quantization.zero_points[0] == 0;
  return cast(quantized::dequantize(relabelled ? weights.with(cast(weights.value, i8)) : weights), dtype);
}

/// Reorders the axes of a filter to [O, window..., I].
inline Operand filter_of(const Call& n, const Dims& order) {
  Operand filter = n.operand(1).with(transpose(n[1], order));
  filter.quantization.axis = static_cast<int>(inverse_permutation(order)[filter.quantization.axis]);
  return filter;
}

inline Padding padding_of(const Call& n) { return n.options().byte(0) == 0 ? Padding::same() : Padding(); }

template <class Conv>
Value convolve(const Call& n, std::size_t input, const Operand& filter, const ConvOptions& options, int activation) {
  const Value x = n[input];
  const Conv op = make_conv<Conv>(x, filter.value, options);
  if (n.is_quantized(input))
    return detail::convolve(op, n.operand(input), filter, options.bias, bounded(n, activation)).value;
  const Value y = n.graph().add(op, {x, float_weights(filter, x.dtype())});
  return activate(n, add_bias(y, options.bias ? cast(options.bias, x.dtype()) : Value{}), activation);
}

inline Value lower_conv(const Call& n) {
  const Table& o = n.options();
  const ConvOptions options{{o.integer(2), o.integer(1)},
                            padding_of(n),
                            {o.integer(5, 1), o.integer(4, 1)},
                            divide(n[0], n[0].dim(-1), n[1].dim(-1)),
                            n.optional(2)};
  return convolve<op::Conv>(n, 0, n.operand(1), options, o.byte(3));
}

inline Value lower_depthwise(const Call& n) {
  const Table& o = n.options();
  const ConvOptions options{
      {o.integer(2), o.integer(1)}, padding_of(n), {o.integer(6, 1), o.integer(5, 1)}, n[0].dim(-1), n.optional(2)};
  return convolve<op::Conv>(n, 0, filter_of(n, {3, 1, 2, 0}), options, o.byte(4));
}

inline ConvOptions conv_3d_options(const Call& n, std::size_t bias) {
  const Table& o = n.options();
  return {{o.integer(1), o.integer(3), o.integer(2)},
          padding_of(n),
          {o.integer(5, 1), o.integer(7, 1), o.integer(6, 1)},
          1,
          n.optional(bias)};
}

/// A transposed convolution is given its output's shape, and is padded as the convolution from that shape would be.
inline Value transposed(const Call& n, const Operand& filter, ConvOptions options, int activation) {
  const Value x = n[2];
  const Shape wanted = n.dims(0);
  if (wanted.rank() != x.rank()) n.fail("the output's shape ", wanted, " does not suit the input ", x.shape());
  const op::Window window = make_conv(n.graph().fill(x.dtype(), wanted.with(0, 1), 0), filter.value, options).window;
  if (const Message error = window.check(wanted)) n.fail(error);
  Dims before;
  Dims after;
  for (int axis = 5 - x.rank(); axis < 3; ++axis) {
    before.push_back(window.before[axis]);
    after.push_back((x.dim(axis - 4) - 1) * window.stride[axis] + window.reach(axis) - before[-1] - wanted[axis - 4]);
  }
  options.padding = {before, after};
  return convolve<op::ConvTranspose>(n, 2, filter, options, activation);
}

inline Value lower_transpose_conv(const Call& n) {
  const Table& o = n.options();
  return transposed(n, n.operand(1), {{o.integer(2), o.integer(1)}, padding_of(n), 1, 1, n.optional(3)}, o.byte(3));
}

/// MediaPipe stores a C structure: the padding, where 1 is "same", and the strides across and down.
inline Value lower_transpose_bias(const Call& n) {
  std::int32_t fields[3];
  if (n.custom_options().size() < sizeof(fields)) n.fail("the options are too short");
  std::memcpy(fields, n.custom_options().data(), sizeof(fields));
  const ConvOptions options{{fields[2], fields[1]}, fields[0] == 1 ? Padding::same() : Padding(), 1, 1, n.optional(2)};
  return convolve<op::ConvTranspose>(n, 0, n.operand(1), options, no_activation);
}

inline Value lower_fully_connected(const Call& n) {
  const Table& o = n.options();
  if (o.byte(1) != 0) n.unsupported("a shuffled weights format");
  const Value x = o.flag(2) ? n[0] : reshape(n[0], {-1, n[1].dim(-1)});
  if (n.is_quantized()) {
    Output output = bounded(n, o.byte(0));
    output.rounding = quantized::Rounding::away;
    return quantized::dense(n.operand(0).with(x), n.operand(1), output, n.optional(2)).value;
  }
  return activate(n, dense(x, float_weights(n.operand(1), x.dtype()), float_weights(n.operand(2), x.dtype())),
                  o.byte(0));
}

inline Value lower_batch_matmul(const Call& n) {
  const auto side = [&](int i) {
    const Operand x = n.operand(i).with(n[i]);
    return n.options().flag(i) ? quantized::transposed(x) : x;
  };
  if (n.is_quantized() && n.result().dtype() != i32) return quantized::matmul(side(0), side(1), n.output()).value;
  if (is_float(n[0].dtype())) return nnrt::matmul(side(0).value, float_weights(side(1), n[0].dtype()));
  op::MatMul op;
  const Value right = n.is_quantized() ? take_zero_points(op, side(0), side(1), -1) : side(1).value;
  return matmul(op, side(0).value, right);
}

template <Value (*plain)(Value, const PoolOptions&),
          Operand (*integer)(const Operand&, const Output&, const PoolOptions&)>
Value pooling(const Call& n) {
  const Table& o = n.options();
  const PoolOptions options{{o.integer(4), o.integer(3)}, {o.integer(2), o.integer(1)}, padding_of(n)};
  return n.is_quantized() ? integer(n.operand(0), bounded(n, o.byte(5)), options).value
                          : activate(n, plain(n[0], options), o.byte(5));
}

inline Dims resized_size(const Call& n) {
  const Dims size = n.dims(1);
  if (size.rank() != 2 || size.elements() == 0) n.fail("the size ", size, " is not a height and a width");
  return size;
}

inline Value lower_resize_bilinear(const Call& n) {
  const Dims size = resized_size(n);
  const bool corners = n.options().flag(2);
  const bool half = n.options().flag(3);
  const Alignment alignment = half ? Alignment::half_pixel : corners ? Alignment::corners : Alignment::origin;
  const Shape shape = require_rank(n[0], 4).shape();
  const bool is_signed = n[0].dtype() == i8 || n[0].dtype() == i16;
  const auto taps = [&](int axis) {
    if (!is_signed) return resize_taps(n.graph(), shape[axis + 1], size[axis], {Interpolation::linear, alignment});
    // For signed integers, TFLite's step from pixel to pixel has ten fraction bits.
    const int inset = corners && size[axis] > 1 ? 1 : 0;
    const std::int64_t step = ((shape[axis + 1] - inset) * 1024 + (size[axis] - inset) / 2) / (size[axis] - inset);
    return make_taps(n.graph(), shape[axis + 1], size[axis], {}, [&](std::int64_t i) {
      return static_cast<double>(i * step + (half ? step / 2 - 512 : 0)) / 1024;
    });
  };
  return resample(n[0], taps(0), taps(1), is_signed ? 10 : 11);
}

inline Value lower_resize_nearest(const Call& n) {
  const Dims size = resized_size(n);
  const bool corners = n.options().flag(0);
  const Shape shape = require_rank(n[0], 4).shape();
  const auto taps = [&](int axis) {  // Unlike elsewhere, both rules may hold at once.
    const int inset = corners && size[axis] > 1 ? 1 : 0;
    const float step = static_cast<float>(shape[axis + 1] - inset) / static_cast<float>(size[axis] - inset);
    const float offset = n.options().flag(1) ? 0.5F : 0;
    return make_taps(n.graph(), shape[axis + 1], size[axis], {Interpolation::nearest},
                     [&](std::int64_t i) { return (static_cast<float>(i) + offset) * step + (corners ? 0.5 : 0); });
  };
  return resample(n[0], taps(0), taps(1));
}

inline constexpr Operator window_operators[] = {
    {"AVERAGE_POOL_2D", computed, pooling<average_pool, quantized::average_pool>},
    {"BATCH_MATMUL", computed, lower_batch_matmul},
    {"CONV_2D", computed, lower_conv},
    {"CONV_3D", computed,
     [](const Call& n) {
       return convolve<op::Conv>(n, 0, filter_of(n, {4, 0, 1, 2, 3}), conv_3d_options(n, 2), n.options().byte(4));
     }},
    {"CONV_3D_TRANSPOSE", computed,
     [](const Call& n) {
       return transposed(n, filter_of(n, {3, 0, 1, 2, 4}), conv_3d_options(n, 3), n.options().byte(4));
     }},
    {"Convolution2DTransposeBias", computed, lower_transpose_bias, "MediaPipe's custom operator"},
    {"DEPTHWISE_CONV_2D", computed, lower_depthwise},
    {"FULLY_CONNECTED", computed, lower_fully_connected, "not with shuffled weights"},
    {"L2_POOL_2D", computed, pooling<l2_pool, quantized::l2_pool>},
    {"MAX_POOL_2D", computed, pooling<max_pool, quantized::max_pool>},
    {"RESIZE_BILINEAR", computed, lower_resize_bilinear},
    {"RESIZE_NEAREST_NEIGHBOR", kept, lower_resize_nearest},
    {"TRANSPOSE_CONV", computed, lower_transpose_conv},
};

}  // namespace nnrt::detail::tflite
