#pragma once

#include <algorithm>

#include "nnrt/graph/layers/blocks.hpp"
#include "nnrt/graph/layers/elementwise.hpp"

// Convolution and pooling. Images are [N, spatial..., C] and filters [O, window..., C / groups], with one to three
// spatial axes. Put `to_channels_last` and `to_channels_first` round them for NCHW: the passes cancel those.

namespace nnrt {

/// One number for all spatial axes, or one for each.
struct PerAxis {
  Dims values;

  constexpr PerAxis(std::int64_t all) : values{all} {}
  constexpr PerAxis(std::initializer_list<std::int64_t> each) : values(each) {}
  constexpr PerAxis(const Dims& each) : values(each) {}
};

/// Zeros round an image.
struct Padding {
  enum Rule : std::uint8_t { given, same_upper, same_lower };
  PerAxis before = 0;
  PerAxis after = 0;
  Rule rule = given;

  constexpr Padding(std::int64_t all = 0) : before(all), after(all) {}
  constexpr Padding(const PerAxis& front, const PerAxis& back) : before(front), after(back) {}

  /// As much as makes the output ceil(input / stride) long. An odd one goes at the end, or with `lower` at the front.
  static constexpr Padding same(bool lower = false) {
    Padding padding;
    padding.rule = lower ? same_lower : same_upper;
    return padding;
  }
};

/// For convolutions, transposed ones too.
struct ConvOptions {
  PerAxis stride = 1;
  Padding padding = {};
  PerAxis dilation = 1;
  std::int64_t groups = 1;
  Value bias = {};  ///< [O]
};

/// For pooling.
struct PoolOptions {
  PerAxis size = 2;
  PerAxis stride = 2;
  Padding padding = {};
  PerAxis dilation = 1;
  bool ceil = false;           ///< round the output's size up
  bool count_padding = false;  ///< in an average's divisor
};

namespace detail {

constexpr op::Extent to_extent(Value image, const PerAxis& option, std::int64_t absent) {
  const int axes = image.rank() - 2;
  op::Extent extent{absent, absent, absent};
  if (axes < 1 || axes > 3) {
    image.graph->fail("the input ", image.shape(), " is not [batch, 1 to 3 spatial axes, channels]");
  } else if (option.values.rank() != 1 && option.values.rank() != axes) {
    image.graph->fail(option.values, " does not give one number for each of ", axes, " spatial axes");
  } else {
    for (int axis = 0; axis < axes; ++axis) extent[3 - axes + axis] = option.values[axis % option.values.rank()];
  }
  return extent;
}

/// The window of a layer, with automatic padding worked out.
constexpr op::Window make_window(Value image, const PerAxis& size, const PerAxis& stride, const PerAxis& dilation,
                                 const Padding& padding, bool transposed = false) {
  op::Window window{to_extent(image, size, 1), to_extent(image, stride, 1), to_extent(image, dilation, 1),
                    to_extent(image, padding.before, 0), to_extent(image, padding.after, 0)};
  if (padding.rule == Padding::given || window.check(image.shape())) return window;
  const op::Extent lengths = op::extent_of(image.shape());
  for (int axis = 0; axis < 3; ++axis) {
    const std::int64_t step = window.stride[axis];
    const std::int64_t excess = window.reach(axis) - (transposed ? step : (lengths[axis] + step - 1) % step + 1);
    const std::int64_t total = std::max<std::int64_t>(excess, 0);
    window.before[axis] = padding.rule == Padding::same_upper ? total / 2 : total - total / 2;
    window.after[axis] = (transposed ? excess : total) - window.before[axis];
  }
  return window;
}

/// The descriptor of a convolution, plain or transposed.
template <class Conv = op::Conv>
constexpr Conv make_conv(Value x, Value filter, const ConvOptions& options) {
  Conv conv;
  conv.window = make_window(x, filter.shape().slice(1, filter.rank() - 1), options.stride, options.dilation,
                            options.padding, std::is_same_v<Conv, op::ConvTranspose>);
  conv.groups = options.groups;
  return conv;
}

constexpr Value add_bias(Value x, Value bias) { return bias ? x + bias : x; }

constexpr Value pool(Value x, op::Pool::Kind kind, const PoolOptions& options) {
  const op::Window window = make_window(x, options.size, options.stride, options.dilation, options.padding);
  // A large window that covers the whole image is a reduction, whose kernels keep a long sum accurate.
  constexpr std::int64_t many_taps = 4096;
  if (kind != op::Pool::max && is_float(x.dtype()) && !window.check(x.shape()) && window.taps() > many_taps &&
      window.size == op::extent_of(x.shape()) && window.dilation == op::Extent{1, 1, 1} && !window.padded()) {
    const op::Reduce whole{{}, kind == op::Pool::sum ? op::Reduce::sum : op::Reduce::mean, 1, x.rank() - 1};
    return x.graph->add(whole, {x});
  }
  return x.graph->add(op::Pool{{}, kind, window, options.ceil}, {x});
}

}  // namespace detail

/// Convolution over as many spatial axes as `x` has.
constexpr Value conv(Value x, Value filter, const ConvOptions& options = {}) {
  return detail::add_bias(detail::graph_of(x).add(detail::make_conv(x, filter, options), {x, filter}), options.bias);
}
/// `conv`, with the number of spatial axes checked.
constexpr Value conv1d(Value x, Value filter, const ConvOptions& options = {}) {
  return conv(detail::require_rank(x, 3), filter, options);
}
constexpr Value conv2d(Value x, Value filter, const ConvOptions& options = {}) {
  return conv(detail::require_rank(x, 4), filter, options);
}
constexpr Value conv3d(Value x, Value filter, const ConvOptions& options = {}) {
  return conv(detail::require_rank(x, 5), filter, options);
}

/// One group for each channel. The filter is [C * multiplier, window..., 1].
constexpr Value depthwise_conv(Value x, Value filter, ConvOptions options = {}) {
  options.groups = x.dim(-1);
  return conv(x, filter, options);
}

/// Padding crops the output; a negative one extends it. `Padding::same` makes it input * stride long.
constexpr Value conv_transpose(Value x, Value filter, const ConvOptions& options = {}) {
  const auto op = detail::make_conv<op::ConvTranspose>(x, filter, options);
  return detail::add_bias(x.graph->add(op, {x, filter}), options.bias);
}

/// The largest element, or the mean, of each window.
constexpr Value max_pool(Value x, const PoolOptions& options = {}) { return detail::pool(x, op::Pool::max, options); }

constexpr Value average_pool(Value x, const PoolOptions& options = {}) {
  return detail::pool(x, options.count_padding ? op::Pool::padded_average : op::Pool::average, options);
}

/// The root of the mean square.
constexpr Value l2_pool(Value x, const PoolOptions& options = {}) {
  const Value wide = cast(detail::require_float(x), f32);  // squares overflow f16
  return cast(sqrt(average_pool(square(wide), options)), x.dtype());
}

}  // namespace nnrt
