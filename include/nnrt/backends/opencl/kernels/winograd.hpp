#pragma once

// A 3 x 3 convolution by Winograd's algorithm F(4 x 4, 3 x 3). The output is divided into patches of 4 x 4 pixels, each
// computed from 6 x 6 input pixels, in three launches:
//
//     image --winograd_inputs--> [36, patches, channels]
//           --36 products------> [36, patches, filters]       by the transformed filters [36, channels, filters]
//           --winograd_outputs-> output                       with the task's epilogue
//
// Both intermediate tensors are in scratch memory. The filters are transformed and packed once, at load. The transforms
// are in winograd.cl, and the products use the kernels of product.hpp.

#include <vector>

#include "nnrt/backends/opencl/kernels/product.hpp"

namespace nnrt::detail::opencl {

/// Makes the Winograd variants of one convolution.
class Winograd {
 public:
  /// Whether the algorithm is offered. It needs constant f32 filters: halves would lose too much accuracy in the
  /// transforms, and tensor cores gain little. Channels in multiples of 16 fill whole vectors on every device.
  static bool applies(const op::Conv& conv, const Task& task) {
    const op::Window& window = conv.window;
    const op::Extent ones{1, 1, 1};
    const Shape& filter = task.inputs[1].shape;
    const std::int64_t elements = 36 * patches_of(task.output.shape) * std::max(filter[0], filter[-1]);
    return filter.rank() == 4 && window.size == op::Extent{1, 3, 3} && window.stride == ones &&
           window.dilation == ones && conv.groups == 1 && task.inputs[1].dtype == f32 && task.constant[1] &&
           filter[0] % 16 == 0 && filter[-1] % 16 == 0 && elements < max_scratch_elements;
  }

  Winograd(Preparation<OpenCl>& preparation, const op::Conv& conv, const Task& task)
      : preparation_(preparation),
        task_(task),
        window_(conv.window),
        patches_(patches_of(task.output.shape)),
        inputs_(View::dense({f32, {36, patches_, task.inputs[0].columns()}})),
        results_(View::dense({f32, {36, patches_, task.output.columns()}})) {
    const std::int64_t channels = inputs_.columns();
    const std::int64_t filters = results_.columns();
    const View transformed = View::dense({f32, {36, filters, channels}});
    Recipe prelude{{}, 0, "winograd"};
    const Pointer points = prelude.reserve(transformed.type());
    Launch launch(device(), "winograd_filters", {source::winograd});
    launch.define("FILTERS").reads("w", f32).pass(Pointer::to_operand(1), points, filters, Divisor(channels));
    prelude.launches.push_back(launch.items(filters * channels));

    product_ = {.size = {36, patches_, filters, channels},
                .x = inputs_,
                .x_pointer = start_.reserve(inputs_.type()),
                .weights = {transformed.permuted({0, 2, 1}), 0, points, prelude, true},
                .epilogue = {results_, start_.reserve(results_.type())}};
  }

  /// One variant for each variant of the products, at that one's cost plus the transforms'. This object must outlive
  /// them.
  std::vector<Variant> variants() const {
    // The transforms are bound by memory. Each moves its transformed tensor, and an image that is `expansion` times
    // smaller. Reading the transformed filters is charged too, and on a GPU so are the two extra launches.
    constexpr double expansion = 2.25;  // a ratio: 36 transformed points for each 16 pixels
    constexpr double transforms_start_us =
        6;  // microseconds for both on a GPU; not fitted, and no measurement is recorded
    const double bytes = static_cast<double>(inputs_.type().bytes() + results_.type().bytes()) * (1 + 1 / expansion);
    const bool cpu = device().family == DeviceFamily::cpu;
    const double units = static_cast<double>(device().compute_units);
    const double weights = static_cast<double>(product_.weights.view.type().bytes());
    const double transforms = (cpu ? 0 : transforms_start_us + 2 * launch_microseconds) +
                              (bytes + weights) / units / (cpu ? cpu_unit_bytes_per_us : gpu_unit_bytes_per_us);
    std::vector<Variant> all = product_variants(preparation_, product_);
    for (Variant& variant : all) {
      variant = {"winograd-" + variant.name, variant.cost + transforms,
                 [this, middle = variant.make] { return around(middle()); }};
    }
    return all;
  }

 private:
  static constexpr std::int64_t max_scratch_elements = std::int64_t{1} << 26;  ///< in each intermediate tensor

  /// The layout must match `Patches` in winograd.cl.
  struct Patches {
    cl_int count;
    Divisor vectors, across, down;
    Axis y, x;
  };

  static std::int64_t patches_of(const Shape& output) {
    return output[0] * ceil_div(output[1], 4) * ceil_div(output[2], 4);
  }
  const OpenClDeviceInfo& device() const { return preparation_.device().info(); }

  /// Puts the input transform before the one launch of `products`, and the output transform after it.
  Recipe around(const Recipe& products) const {
    const View& x = task_.inputs[0];
    const Shape& shape = task_.output.shape;
    const int lanes = device().family == DeviceFamily::cpu ? 16 : 2;
    const auto patches = [&](const View& points) {
      return Patches{int32(patches_),       points.columns() / lanes,         ceil_div(shape[2], 4),
                     ceil_div(shape[1], 4), Axis(window_, 1, x.shape, shape), Axis(window_, 2, x.shape, shape)};
    };
    Launch first(device(), "winograd_inputs", {source::winograd});
    first.define("INPUTS")
        .reads("x", x.dtype, lanes, is_aligned(x, lanes))
        .pass(Pointer::to_operand(0), x.pitch(), patches(inputs_));
    add_epilogue(first, {inputs_, product_.x_pointer}, 2, lanes, f32)
        .items(patches_ * inputs_.columns() / lanes, lanes == 16 ? 1 : 128);
    Launch last(device(), "winograd_outputs", {source::winograd});
    last.reads("x", f32, lanes).pass(product_.epilogue.target, patches(results_));
    add_epilogue(last, EpilogueSpec::of(task_), 3, lanes, f32)
        .items(patches_ * results_.columns() / lanes, lanes == 16 ? 1 : 128);
    return {{first, products.launches.front(), last}, start_.scratch_bytes};
  }

  Preparation<OpenCl>& preparation_;
  const Task& task_;
  op::Window window_;
  std::int64_t patches_;
  View inputs_;
  View results_;
  Recipe start_;  ///< has no launches, and only lays out the scratch memory
  Product product_;
};

}  // namespace nnrt::detail::opencl
