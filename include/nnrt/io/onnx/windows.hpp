#pragma once

#include <algorithm>

#include "nnrt/graph/layers/indexing.hpp"
#include "nnrt/graph/layers/products.hpp"
#include "nnrt/graph/layers/reductions.hpp"
#include "nnrt/io/onnx/call.hpp"

// Products and pooling. ONNX's images are [N, C, spatial...], so each operator stands between two transposes.

namespace nnrt::detail::onnx {

inline PerAxis per_axis(const Call& n, std::string_view name, std::int64_t fallback = 1) {
  return n.integers(name).empty() ? PerAxis(fallback) : Dims(n.integers(name));
}

inline Padding padding_of(const Call& n) {
  const int rule = n.choice("auto_pad", {"NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"});
  if (rule >= 3) return Padding::same(rule == 4);
  const Dims pads(n.integers("pads"));
  if (rule == 2 || pads.empty()) return 0;
  return {pads.slice(0, pads.rank() / 2), pads.slice(pads.rank() / 2)};
}

inline ConvOptions conv_options(const Call& n) {
  return {per_axis(n, "strides"), padding_of(n), per_axis(n, "dilations"), n.integer("group", 1)};
}

inline PoolOptions pool_options(const Call& n) {
  if (!n.has("kernel_shape")) n.fail("the attribute 'kernel_shape' is missing");
  return {per_axis(n, "kernel_shape"), per_axis(n, "strides"), padding_of(n),
          per_axis(n, "dilations"),    n.flag("ceil_mode"),    n.flag("count_include_pad")};
}

inline Value lower_conv(const Call& n) {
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

inline op::ConvTranspose transposed_conv_of(const Call& n, Value x, Value filter) {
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

inline Value lower_conv_transpose(const Call& n) {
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

inline Results lower_max_pool(const Call& n) {
  const Value x = to_channels_last(n[0]);
  const Value y = max_pool(x, pool_options(n));
  if (!n.has_output(1)) return {to_channels_first(y)};
  Dims order = Dims::iota(x.rank());
  if (n.flag("storage_order")) std::reverse(order.begin() + 2, order.end());
  const Value numbers = reshape(iota(n.graph(), x.shape().elements(), i64), n[0].shape().permuted(order));
  const Value places = pooling_windows(to_channels_last(transpose(numbers, order)), y, -1);
  const Value taps = where(less(places, 0), -infinity, cast(pooling_windows(x, y, 0), f32));
  const Value winners = gather_elements(places, arg_max(taps, -1, true), -1);
  return {to_channels_first(y), to_channels_first(squeeze(winners, -1))};
}

inline Value lower_max_unpool(const Call& n) {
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
inline Value lp_pool(const Call& n, Value (*total)(const Call&, Value)) {
  const auto p = static_cast<float>(n.integer("p", 2));
  const Value x = cast(to_channels_last(n[0]), f32);
  return to_channels_first(
      cast(p == 2 ? sqrt(total(n, square(x))) : pow(total(n, pow(abs(x), p)), 1 / p), n[0].dtype()));
}

inline Value lower_gemm(const Call& n) {
  const GemmOptions options{n.real("alpha", 1), n.real("beta", 1), n.flag("transA"), n.flag("transB")};
  return gemm(require_rank(n[0], 2), require_rank(n[1], 2), n.optional_input(2), options);
}

inline constexpr Operator window_operators[] = {
    {"AveragePool",
     [](const Call& n) { return to_channels_first(average_pool(to_channels_last(n[0]), pool_options(n))); }},
    {"Conv", lower_conv, "1 to 3 spatial axes"},
    {"ConvTranspose", lower_conv_transpose, "1 to 3 spatial axes"},
    {"Gemm", lower_gemm},
    {"GlobalAveragePool", [](const Call& n) { return to_channels_first(global_average_pool(to_channels_last(n[0]))); }},
    {"GlobalLpPool",
     [](const Call& n) {
       return lp_pool(n, [](const Call&, Value x) { return sum(x, Dims::iota(x.rank() - 1).slice(1), true); });
     }},
    {"GlobalMaxPool", [](const Call& n) { return to_channels_first(global_max_pool(to_channels_last(n[0]))); }},
    {"LpPool",
     [](const Call& n) {
       return lp_pool(n, [](const Call& call, Value x) { return pool(x, op::Pool::sum, pool_options(call)); });
     }},
    {"MatMul", [](const Call& n) { return nnrt::matmul(n[0], n[1]); }},
    {"MaxPool", lower_max_pool},
    {"MaxUnpool", lower_max_unpool},
};

}  // namespace nnrt::detail::onnx
