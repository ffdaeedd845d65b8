#pragma once

// Chooses how to run a convolution or a transposed convolution: by the depthwise kernel, as an implicit GEMM, or by
// Winograd's algorithm.

#include <concepts>
#include <optional>

#include "nnrt/backends/opencl/kernels/depthwise.hpp"
#include "nnrt/backends/opencl/kernels/product.hpp"
#include "nnrt/backends/opencl/kernels/winograd.hpp"

namespace nnrt::detail::opencl {

/// A convolution as one implicit GEMM for each group. The rows are output pixels, the columns are the group's filters,
/// and the depth is the window's taps times the group's input channels.
inline Product as_product(const op::Conv& conv, const Task& task, bool transposed) {
  const View& x = task.inputs[0];
  const Shape& shape = task.output.shape;
  const std::int64_t channels = x.columns() / conv.groups;
  const std::int64_t filters = shape[-1] / conv.groups;
  const std::int64_t depth = conv.window.taps() * channels;
  const Shape by_group = shape.with(-1, conv.groups) + Shape{filters};
  const auto split_groups = [&](const View& view) { return view.reshaped(by_group).value_or(view); };
  const auto axis = [&](int index) { return Axis(conv.window, index, x.shape, shape); };
  return {.size = {conv.groups, task.output.rows(), filters, depth, x.dtype == f16},
          .x = {x.dtype, {conv.groups, x.rows(), channels}, {channels, x.pitch(), 1}, x.offset},
          .x_zero = conv.input_zero,
          .weights = {.view = View::dense({task.inputs[1].dtype, {conv.groups, filters, depth}}).permuted({0, 2, 1}),
                      .zero = conv.weight_zero,
                      .constant = task.constant[1]},
          .epilogue = conv.groups == 1 ? EpilogueSpec::of(task) : EpilogueSpec::of(task).transformed(split_groups),
          .interleaved = true,
          .spatial_axes = conv.window.pointwise() ? 0
                          : shape.rank() == 5     ? 3
                                                  : 2,
          .transposed = transposed,
          .axes = {axis(0), axis(1), axis(2)}};
}

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::Conv& conv, const Task& task) {
  // The depthwise kernel takes filters that each read one channel, in one or two spatial dimensions.
  if (conv.groups > 1 && task.inputs[1].columns() == 1 && task.output.shape.rank() < 5)
    return depthwise(preparation, conv, task);
  const Product product = as_product(conv, task, false);
  std::vector<Variant> variants = product_variants(preparation, product);
  std::optional<Winograd> winograd;
  if (Winograd::applies(conv, task))
    std::ranges::move(winograd.emplace(preparation, conv, task).variants(), std::back_inserter(variants));
  return choose(preparation, task, product.key(), std::move(variants));
}

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::ConvTranspose& conv, const Task& task) {
  const Product product = as_product(conv, task, true);
  return choose(preparation, task, product.key(), product_variants(preparation, product));
}

}  // namespace nnrt::detail::opencl
