#pragma once

// Lowers TFLite's convolutions, matrix products, pooling and resizing.

#include <algorithm>
#include <cstdlib>
#include <string>

#include "nnrt/graph/layers/packed.hpp"
#include "nnrt/graph/layers/quantized/products.hpp"
#include "nnrt/graph/layers/quantized/reductions.hpp"
#include "nnrt/graph/layers/resize.hpp"
#include "nnrt/io/tflite/arithmetic.hpp"
#include "nnrt/io/tflite/conversion.hpp"

namespace nnrt::detail::tflite {

/// Reorders the axes of a filter to [O, window..., I].
inline quantized::Operand filter_of(const TfliteCall& n, const Dims& order) {
  quantized::Operand filter = n.operand(1).with(transpose(n[1], order));
  filter.quantization.axis = static_cast<int>(inverse_permutation(order)[filter.quantization.axis]);
  return filter;
}

inline Padding padding_of(const TfliteCall& n) {
  enum { same, valid };
  const int code = n.options().integer("padding");
  if (code != same && code != valid) n.unsupported("the padding ", code);
  return code == same ? Padding::same() : Padding();
}

/// Collects an option that has a field for each spatial axis, such as stride_d, stride_h and stride_w. Axes for which
/// the operator has no field are left out.
inline Dims spatial_option(const TfliteCall& n, const char* prefix, const char* suffix = "") {
  Dims values;
  for (const char* axis : {"d", "h", "w"}) {
    const std::string name = text(prefix, axis, suffix);
    if (n.options().defines(name)) values.push_back(n.options().integer(name));
  }
  return values;
}

/// The bias of a product, which is input `i`. On 16 bits its type decides how TFLite rounds the sums, so where there
/// is no bias and the options name the type i32, a zero of that type stands in.
inline Value bias_of(const TfliteCall& n, std::size_t i) {
  const bool typed = n.options().defines("quantized_bias_type");
  const bool narrow = typed && element_type(n.options().integer("quantized_bias_type")).dtype == i32;
  return !n.optional(i) && narrow && n.result().dtype() == i16 ? n.graph().fill(i32, {}, 0) : n.optional(i);
}

/// Widens a constant i32 bias to i64 if adding the sums of 8-bit products to it could overflow. That happens where a
/// channel's weights are so small that the converter had to saturate its bias.
inline Value with_room_for_sums(const TfliteCall& n, Value bias, const quantized::Operand& x,
                                const quantized::Operand& weights) {
  if (!bias || bias.dtype() != i32 || !bias.is_constant() || size_of(x.value.dtype()) != 1) return bias;
  const double room = 0x1p31 - largest_sum(x, weights, weights.value.shape().product(1, weights.value.rank()));
  const auto fits = [&](std::int64_t entry) { return static_cast<double>(std::abs(entry)) < room; };
  return std::ranges::all_of(n.network().evaluate(bias).to<std::int64_t>(), fits) ? bias : cast(bias, i64);
}

inline ConvOptions conv_options(const TfliteCall& n, std::size_t bias, std::int64_t groups = 1) {
  const Dims dilation = spatial_option(n, "dilation_", "_factor");
  return {spatial_option(n, "stride_"), padding_of(n), dilation.empty() ? Dims{1} : dilation, groups, bias_of(n, bias)};
}

/// A plain or transposed convolution of the input number `input`, in floats or in integers.
template <class Conv>
Value convolve(const TfliteCall& n, std::size_t input, const quantized::Operand& filter, const ConvOptions& options,
               int activation) {
  const Value x = n[input];
  const Conv op = make_conv<Conv>(x, filter.value, options);
  if (n.is_quantized(input)) {
    const Value bias = with_room_for_sums(n, options.bias, n.operand(input), filter);
    return detail::convolve(op, n.operand(input), filter, bias, bounded(n, activation)).value;
  }
  const Value y = n.graph().add(op, {x, float_weights(filter, x.dtype())});
  return activate(n, add_bias(y, options.bias ? cast(options.bias, x.dtype()) : Value{}), activation);
}

inline Value lower_conv(const TfliteCall& n) {
  const ConvOptions options = conv_options(n, 2, divide(n[0], n[0].dim(-1), n[1].dim(-1)));
  return convolve<op::Conv>(n, 0, n.operand(1), options, fused_activation(n));
}

inline Value lower_depthwise(const TfliteCall& n) {
  return convolve<op::Conv>(n, 0, filter_of(n, {3, 1, 2, 0}), conv_options(n, 2, n[0].dim(-1)), fused_activation(n));
}

inline Value lower_conv_3d(const TfliteCall& n) {
  return convolve<op::Conv>(n, 0, filter_of(n, {4, 0, 1, 2, 3}), conv_options(n, 2), fused_activation(n));
}

/// A transposed convolution is given its output's shape, and is padded as the convolution from that shape would be.
inline Value transposed(const TfliteCall& n, const quantized::Operand& filter) {
  ConvOptions options = conv_options(n, 3);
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
  return convolve<op::ConvTranspose>(n, 2, filter, options, fused_activation(n));
}

/// Floats times the weights at input 1. Signed integers with a scale for each row, or one for all, stay packed.
inline Value hybrid_product(const TfliteCall& n, Value x) {
  const quantized::Operand weights = n.operand(1);
  const auto& [scales, zero_points, axis] = weights.quantization;
  const bool symmetric = std::ranges::count(zero_points, 0) == std::ssize(zero_points);
  if (scales.empty() || n[1].dtype() != i8 || !n[1].is_constant() || n[1].rank() != 2 || !symmetric ||
      (scales.size() > 1 && axis != 0) || !is_float(x.dtype()) || x.dim(-1) != n[1].dim(1) || x.dim(-1) == 0) {
    return dense(x, float_weights(weights, x.dtype()));
  }
  const Value by_row = broadcast_to(along(n[1], scales, 0), {n[1].dim(0), 1});
  return packed_matmul(x, n[1], n.bits_of(1) <= 4 ? 4 : 8, x.dim(-1), by_row, {});
}

inline Value lower_fully_connected(const TfliteCall& n) {
  if (n.options().integer("weights_format") != 0) n.unsupported("a shuffled 'weights_format'");
  const Value x = n.options().flag("keep_num_dims") ? n[0] : reshape(n[0], {-1, n[1].dim(-1)});
  const Value bias = bias_of(n, 2);
  if (n.is_quantized()) {
    Output output = bounded(n, fused_activation(n));
    output.rounding = quantized::Rounding::away;
    const quantized::Operand weights = n.operand(1).with(n[1]);
    return quantized::dense(n.operand(0).with(x), weights, output, with_room_for_sums(n, bias, n.operand(0), weights))
        .value;
  }
  const Value y = add_bias(hybrid_product(n, x), float_weights(n.operand(2), x.dtype()));
  return activate(n, y, fused_activation(n));
}

inline Value lower_batch_matmul(const TfliteCall& n) {
  const auto side = [&](int i) {
    const quantized::Operand x = n.operand(i).with(n[i]);
    return n.options().flag(i == 0 ? "adj_x" : "adj_y") ? quantized::transposed(x) : x;
  };
  if (n.is_quantized() && n.result().dtype() != i32) return quantized::matmul(side(0), side(1), n.output()).value;
  if (is_float(n[0].dtype())) return nnrt::matmul(side(0).value, float_weights(side(1), n[0].dtype()));
  op::MatMul op;
  const Value right = n.is_quantized() ? take_zero_points(op, side(0), side(1), -1) : side(1).value;
  return matmul(op, side(0).value, right);
}

template <Value (*plain)(Value, const PoolOptions&),
          quantized::Operand (*integer)(const quantized::Operand&, const Output&, const PoolOptions&)>
Value pooling(const TfliteCall& n) {
  const Dims size{n.options().integer("filter_height"), n.options().integer("filter_width")};
  const Dims stride = spatial_option(n, "stride_");
  const PoolOptions options{size, stride, padding_of(n)};
  const int activation = fused_activation(n);
  Shape shape = require_rank(n[0], 4).shape();
  if (options.padding.rule == Padding::given && (size[0] > shape[1] || size[1] > shape[2]) &&
      std::min(stride[0], stride[1]) > 0) {
    // Without padding, a window that is larger than the image fits nowhere, and the result is empty.
    for (const int axis : {0, 1}) {
      shape[axis + 1] = std::max<std::int64_t>(shape[axis + 1] - size[axis] + stride[axis], 0) / stride[axis];
    }
    return n.graph().fill(n[0].dtype(), shape, 0);
  }
  return n.is_quantized() ? integer(n.operand(0), bounded(n, activation), options).value
                          : activate(n, plain(n[0], options), activation);
}

inline Dims resized_size(const TfliteCall& n) {
  const Dims size = n.dims(1);
  if (size.rank() != 2 || size.elements() == 0) n.fail("the size ", size, " is not a height and a width");
  return size;
}

inline Value lower_resize_bilinear(const TfliteCall& n) {
  const Dims size = resized_size(n);
  const bool corners = n.options().flag("align_corners");
  const bool half = n.options().flag("half_pixel_centers");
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

inline Value lower_resize_nearest(const TfliteCall& n) {
  const Dims size = resized_size(n);
  const bool corners = n.options().flag("align_corners");
  const Shape shape = require_rank(n[0], 4).shape();
  const auto taps = [&](int axis) {  // This operator allows both options at once.
    const int inset = corners && size[axis] > 1 ? 1 : 0;
    const float step = static_cast<float>(shape[axis + 1] - inset) / static_cast<float>(size[axis] - inset);
    const float offset = n.options().flag("half_pixel_centers") ? 0.5F : 0;
    return make_taps(n.graph(), shape[axis + 1], size[axis], {Interpolation::nearest},
                     [&](std::int64_t i) { return (static_cast<float>(i) + offset) * step + (corners ? 0.5 : 0); });
  };
  return resample(n[0], taps(0), taps(1));
}

inline constexpr OperatorRow window_operators[] = {
    {"AVERAGE_POOL_2D", computed, pooling<average_pool, quantized::average_pool>},
    {"BATCH_MATMUL", computed, lower_batch_matmul},
    {"CONV_2D", computed, lower_conv},
    {"CONV_3D", computed, lower_conv_3d},
    {"CONV_3D_TRANSPOSE", computed,
     [](const TfliteCall& n) {
       return transposed(n, filter_of(n, {3, 0, 1, 2, 4}));
     }},
    {"DEPTHWISE_CONV_2D", computed, lower_depthwise},
    {"FULLY_CONNECTED", computed, lower_fully_connected, "not with shuffled weights"},
    {"L2_POOL_2D", computed, pooling<l2_pool, quantized::l2_pool>},
    {"MAX_POOL_2D", computed, pooling<max_pool, quantized::max_pool>},
    {"RESIZE_BILINEAR", computed, lower_resize_bilinear},
    {"RESIZE_NEAREST_NEIGHBOR", kept, lower_resize_nearest},
    {"TRANSPOSE_CONV", computed, [](const TfliteCall& n) { return transposed(n, n.operand(1)); }},
};

}  // namespace nnrt::detail::tflite
