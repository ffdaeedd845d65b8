#pragma once

#include <algorithm>
#include <cmath>

#include "nnrt/graph/layers/einsum.hpp"
#include "nnrt/graph/layers/indexing.hpp"
#include "nnrt/graph/layers/products.hpp"
#include "nnrt/graph/layers/reductions.hpp"
#include "nnrt/io/onnx/call.hpp"

// Lowers convolutions, matrix products and pooling. ONNX's images are [N, C, spatial...] and nnrt's are channels-last,
// so each operator stands between two transposes, which a pass later cancels.

namespace nnrt::detail::onnx {

inline PerAxis per_axis(const NodeLowering& n, std::string_view name, std::int64_t fallback = 1) {
  return n.integers(name).empty() ? PerAxis(fallback) : Dims(n.integers(name));
}

inline Padding padding_of(const NodeLowering& n) {
  const int rule = n.choice("auto_pad", {"NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"});
  const Dims pads(n.integers("pads"));
  if (rule >= 3) return Padding::same(rule == 4);
  if (rule == 2 || pads.empty()) return 0;
  return {pads.slice(0, pads.rank() / 2), pads.slice(pads.rank() / 2)};
}

inline ConvOptions conv_options(const NodeLowering& n) {
  return {per_axis(n, "strides"), padding_of(n), per_axis(n, "dilations"), n.integer("group", 1)};
}

inline PoolOptions pool_options(const NodeLowering& n) {
  if (!n.has("kernel_shape")) n.fail("the attribute 'kernel_shape' is missing");
  return {per_axis(n, "kernel_shape"), per_axis(n, "strides"), padding_of(n),
          per_axis(n, "dilations"),    n.flag("ceil_mode"),    n.flag("count_include_pad")};
}

/// The options for pooling `image`, which is channels-last. Where a window is wider than the padded image by less than
/// its stride, ONNX Runtime gives one output, and trained models rely on that. Such a window is cut to the taps that
/// fit. Before opset 19 the taps that overhang count in an average's divisor, so there they become padding.
inline PoolOptions pool_options(const NodeLowering& n, Value image) {
  PoolOptions options = pool_options(n);
  op::Window window = make_window(image, options.size, options.stride, options.dilation, options.padding);
  if (options.ceil || options.padding.rule != Padding::given || window.check(image.shape())) return options;
  for (int axis = 0; axis < 3; ++axis) {
    const std::int64_t length = op::extent_of(image.shape())[axis] + window.before[axis] + window.after[axis];
    const std::int64_t overhang = window.reach(axis) - length;
    if (length == 0 || overhang <= 0 || overhang >= window.stride[axis]) continue;
    if (options.count_padding && n.opset() < 19) {
      window.after[axis] += overhang;
    } else {
      window.size[axis] = ceil_div(length, window.dilation[axis]);
      window.stride[axis] = length;
    }
  }
  const auto spatial = [&](const op::Extent& extent) { return Dims(extent).slice(5 - image.rank()); };
  options.size = spatial(window.size);
  options.stride = spatial(window.stride);
  options.padding.after = spatial(window.after);
  return options;
}

inline Value lower_average_pool(const NodeLowering& n) {
  const Value x = to_channels_last(n[0]);
  return to_channels_first(average_pool(x, pool_options(n, x)));
}

inline Value lower_conv(const NodeLowering& n) {
  ConvOptions options = conv_options(n);
  options.bias = n.optional_input(2);
  return to_channels_first(conv(to_channels_last(n[0]), to_channels_last(n[1]), options));
}

/// [I, O / groups, window...] to [O, window..., I / groups].
inline Value transposed_filter(Value filter, std::int64_t groups) {
  const Shape window = filter.shape().slice(2);
  const std::int64_t depth = divide(filter, filter.dim(0), groups);
  return rearrange(filter, {groups, depth, filter.dim(1), window.elements()}, {0, 2, 3, 1},
                   Shape{Dims{groups, filter.dim(1)}.elements()} + window + Shape{depth});
}

inline op::ConvTranspose transposed_conv_of(const NodeLowering& n, Value x, Value filter) {
  const ConvOptions options = conv_options(n);
  auto op = make_conv<op::ConvTranspose>(x, filter, options);
  op::Window& window = op.window;
  const op::Extent extra = to_extent(x, per_axis(n, "output_padding", 0), 0);
  if (const Message error = window.check(x.shape(), -(1 << 20))) n.fail(error);
  const Dims wanted(n.integers("output_shape"));
  for (int axis = 5 - x.rank(); axis < 3; ++axis) {
    if (extra[axis] < 0 || extra[axis] > 1 << 20) n.fail("the output_padding is out of range");
    if (wanted.empty() && options.padding.rule == Padding::given) {
      window.after[axis] -= extra[axis];
      continue;
    }
    if (!wanted.empty() && (wanted.rank() < x.rank() - 2 || wanted.elements() == 0))
      n.fail("the output_shape is wrong");
    const std::int64_t length = x.dim(axis - 4);
    const std::int64_t excess = (length - 1) * window.stride[axis] + window.reach(axis) -
                                (wanted.empty() ? length * window.stride[axis] : wanted[axis - 3]);
    const std::int64_t total = std::max<std::int64_t>(excess + extra[axis], 0);
    window.before[axis] = options.padding.rule == Padding::same_upper ? total / 2 : total - total / 2;
    window.after[axis] = excess - window.before[axis];
  }
  return op;
}

inline Value lower_conv_transpose(const NodeLowering& n) {
  const Value x = to_channels_last(n[0]);
  const Value filter = transposed_filter(n[1], n.integer("group", 1));
  return to_channels_first(add_bias(n.graph().add(transposed_conv_of(n, x, filter), {x, filter}), n.optional_input(2)));
}

/// What each window of a pooling with the result `pooled` sees of `x`, as [N, spatial..., C, taps].
inline Value pooling_windows(Value x, Value pooled, Scalar outside) {
  const op::Window window = pooled.made_by<op::Pool>().value().window;
  const int rank = x.rank();
  Dims before = Dims::filled(rank, 0);
  Dims after = before;
  op::Copy view = op::Copy::identity(pooled.shape());
  for (int axis = 1; axis < rank - 1; ++axis) {
    const int i = axis + 4 - rank;
    before[axis] = window.before[i];
    after[axis] = window.after[i] + window.stride[i];  // rounding the size up may overhang
    view.steps[axis] = pooled.dim(axis) > 1 ? window.stride[i] : 1;
    view.shape.push_back(window.size[i]);
    view.axes.push_back(axis);
    view.steps.push_back(window.size[i] > 1 ? window.dilation[i] : 1);
  }
  const Value taps = strided_copy(pad(x, before, after, PadMode::constant, outside), view);
  return reshape(taps, pooled.shape() + Shape{window.taps()});
}

inline Results lower_max_pool(const NodeLowering& n) {
  const Value x = to_channels_last(n[0]);
  const Value y = max_pool(x, pool_options(n, x));
  const bool column_major = n.flag("storage_order");
  if (!n.has_output(1)) return {to_channels_first(y)};
  Dims order = Dims::iota(x.rank());
  if (column_major) std::reverse(order.begin() + 2, order.end());
  const Value numbers = reshape(iota(n.graph(), x.shape().elements(), i64), n[0].shape().permuted(order));
  const Value places = pooling_windows(to_channels_last(transpose(numbers, order)), y, -1);
  const Value taps = where(less(places, 0), -infinity, cast(pooling_windows(x, y, 0), f32));
  const Value winners = gather_elements(places, arg_max(taps, -1, true), -1);
  return {to_channels_first(y), to_channels_first(squeeze(winners, -1))};
}

inline Value lower_max_unpool(const NodeLowering& n) {
  const Value x = to_channels_last(n[0]);
  const PoolOptions options = pool_options(n);
  const Value filter = n.graph().fill(x.dtype(), Shape{x.dim(-1)} + options.size.values + Shape{1}, 0);
  const Shape grown =
      to_channels_first(conv_transpose(x, filter, {options.stride, options.padding, 1, x.dim(-1)})).shape();
  const Shape shape = n.optional_input(2) ? n.dims(2) : grown;
  const Value zeros = n.graph().fill(x.dtype(), {shape.elements()}, 0);
  return reshape(scatter_nd(zeros, reshape(n[1], {-1, 1}), n[0]), shape);
}

/// The p-norm, where `total` sums an image [N, spatial..., C].
inline Value lp_pool(const NodeLowering& n, Value (*total)(const NodeLowering&, Value)) {
  const auto p = n.reals("p").empty() ? static_cast<float>(n.integer("p", 2)) : n.real("p");  // a float in opset 1
  const Value x = cast(to_channels_last(n[0]), f32);
  return to_channels_first(
      cast(p == 2 ? sqrt(total(n, square(x))) : pow(total(n, pow(abs(x), p)), 1 / p), n[0].dtype()));
}

inline Value lower_gemm(const NodeLowering& n) {
  const GemmOptions options{n.real("alpha", 1), n.real("beta", 1), n.flag("transA"), n.flag("transB")};
  const bool whole = options.alpha == std::floor(options.alpha) && options.beta == std::floor(options.beta);
  if (!is_float(n[0].dtype()) && !whole) n.unsupported("a fractional alpha or beta on integers");
  const Value c = n.optional_input(2) ? cast(n[2], op::Product::result_type(n[0].dtype())) : Value{};
  return cast(gemm(require_rank(n[0], 2), require_rank(n[1], 2), c, options), n[0].dtype());
}

inline constexpr Operator window_operators[] = {
    {"AveragePool", lower_average_pool},
    {"Conv", lower_conv, "1 to 3 spatial axes"},
    {"ConvTranspose", lower_conv_transpose, "1 to 3 spatial axes"},
    {"Einsum", [](const NodeLowering& n) { return cast(einsum(n.text("equation"), n.inputs()), n[0].dtype()); }},
    {"Gemm", lower_gemm},
    {"GlobalAveragePool",
     [](const NodeLowering& n) { return to_channels_first(global_average_pool(to_channels_last(n[0]))); }},
    {"GlobalLpPool",
     [](const NodeLowering& n) {
       return lp_pool(n, [](const NodeLowering&, Value x) { return sum(x, Dims::iota(x.rank() - 1).slice(1), true); });
     }},
    {"GlobalMaxPool", [](const NodeLowering& n) { return to_channels_first(global_max_pool(to_channels_last(n[0]))); }},
    {"LpPool",
     [](const NodeLowering& n) {
       return lp_pool(n,
                      [](const NodeLowering& call, Value x) { return pool(x, op::Pool::sum, pool_options(call, x)); });
     }},
    {"MaxPool", lower_max_pool},
    {"MaxUnpool", lower_max_unpool},
};

}  // namespace nnrt::detail::onnx
