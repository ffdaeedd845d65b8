#pragma once

// Depthwise separable convolution: a depthwise convolution, an elementwise expression, and then a 1 x 1 (pointwise)
// convolution. It runs in one of two ways:
//
//     apart    x --depthwise kernel--> scratch --product kernel--> output
//     fused    x --product kernel, which filters x while loading it--> output
//
// The fused form saves a launch and a round trip through memory, but filters x again for each tile of output columns.

#include <algorithm>
#include <vector>

#include "nnrt/backends/opencl/kernels/convolution.hpp"
#include "nnrt/runtime/separable_parts.hpp"

namespace nnrt::detail::opencl {

/// Splits the task into its two convolutions, and offers both forms to the tuner. Its members refer to it, so it cannot
/// be copied.
class Separable {
 public:
  Separable(Preparation<OpenCl>& preparation, const op::Separable& op, const Task& task)
      : preparation_(preparation), op_(op), task_(task), parts_(op, task) {
    const View& x = task.inputs[0];
    const View& middle = parts_.depthwise.task.output;
    plain_ = as_product(parts_.pointwise.conv, parts_.pointwise.task, false);
    fused_ = plain_;
    fused_.x = {x.dtype, {1, x.rows(), x.columns()}, {0, x.pitch(), 1}, x.offset};
    fused_.epilogue = EpilogueSpec::of(task);
    fused_.spatial_axes = 2;
    for (int axis = 0; axis < 3; ++axis) fused_.axes[axis] = Axis(op.depthwise.window, axis, x.shape, middle.shape);
    fused_.filter_input = [this](Launch& launch, int lanes) { add_filter(launch, lanes); };
  }
  Separable(const Separable&) = delete;
  Separable& operator=(const Separable&) = delete;
  ~Separable() = default;

  /// "apart" costs the depthwise kernel, taken to be bound by memory, plus one more launch, plus the cheapest plain
  /// product. For the fused variants see `estimate_separable`.
  Recipe choose() const {
    const OpenClDeviceInfo& device = preparation_.device().info();
    const double bytes =
        static_cast<double>(task_.inputs[0].type().bytes() + parts_.depthwise.task.output.type().bytes());
    constexpr double depthwise_start_us = 3.6;  // microseconds; not fitted, and no measurement is recorded
    const double filtering =
        depthwise_start_us + bytes / static_cast<double>(device.compute_units) / gpu_unit_bytes_per_us;
    const double product = std::ranges::min(product_variants(preparation_, plain_), {}, &Variant::cost).cost;
    std::vector<Variant> variants{
        {"apart", filtering + launch_microseconds + product, [this] { return apart(); }, true}};
    for (const Tiling& tiling : tilings) {
      if (!suits(device, tiling)) continue;
      variants.push_back({tiling.name(),
                          estimate_separable(device, tiling, fused_.size, fused_.depth_bytes(tiling), taps()),
                          [this, &tiling] {
                            Recipe recipe;
                            add_product(preparation_, fused_, tiling, recipe);
                            return recipe;
                          }});
    }
    return opencl::choose(preparation_, task_, text("separable ", fused_.key(), " taps ", taps()), std::move(variants));
  }

 private:
  std::int64_t taps() const { return op_.depthwise.window.taps(); }

  /// Whether to offer the fused form with this tiling. It needs a kernel that stages x in local memory, channels that
  /// fill whole 16-byte pieces of a tile, and few enough taps and loads, since the kernel unrolls both.
  bool suits(const OpenClDeviceInfo& device, const Tiling& tiling) const {
    const bool mma = tiling.kernel == Tiling::mma;
    const bool halves = fused_.x.dtype == f16 && fused_.weights.view.dtype == f16;
    const bool tensor_cores = device.tensor_cores && (halves || fused_.is_bytes());
    if (tiling.kernel == Tiling::blocked || prefers_registers(device.family) || mma != tensor_cores) return false;
    const int lanes = fused_.is_bytes() ? 16 : mma ? 8 : 4;
    return fused_.allows(device, tiling) && fused_.unit({lanes}) == lanes && taps() <= 25 && tiling.loads() <= 2;
  }

  /// Defines what `filtered` in product.cl needs: FILTERED, the type of `lanes` sums; the window's SIZE_Y and SIZE_X;
  /// UNFILTERED_ZERO, the zero point of x; FILTER and `load_filter`, for the packed depthwise filters; and the function
  /// `between`, which evaluates the expression between the convolutions.
  void add_filter(Launch& launch, int lanes) const {
    const op::Conv& conv = op_.depthwise;
    Preparation<OpenCl> filters = preparation_.on_operands(parts_.depthwise.operands);
    // The filters are constant, so packing them adds no launch.
    Recipe unused;
    const auto [pointer, dtype] = pack_depthwise(filters, parts_.depthwise.task, conv.weight_zero, unused);
    const DType sum = fused_.sum_type();
    launch.define("FILTERED", number_type(sum, lanes))
        .define("SIZE_Y", conv.window.size[1])
        .define("SIZE_X", conv.window.size[2])
        .define("UNFILTERED_ZERO", is_float(sum) ? "0" : launch.parameter(i32, conv.input_zero));
    launch.reads("filter", dtype, lanes).define("FILTER", launch.parameter(pointer, dtype, false, false));
    EpilogueSpec between = EpilogueSpec::of(parts_.depthwise.task);
    between.first_side = SeparableParts::first_side;
    EpilogueWriter(launch, between, between.output.shape.rank() - 1, lanes, sum).write_as("between");
  }

  /// The two convolutions in turn, with the first one's result in scratch memory.
  Recipe apart() const {
    Recipe recipe;
    const Pointer middle = recipe.reserve(parts_.depthwise.task.output.type());
    const auto add = [&](const SeparablePart& part, const Pointer& input, const Pointer& output) {
      Preparation<OpenCl> preparation = preparation_.on_operands(part.operands);
      std::vector<Pointer> operands;
      std::ranges::transform(part.operands, std::back_inserter(operands), Pointer::to_operand);
      operands[0] = input;
      recipe.append(make_recipe(preparation, part.conv, part.task), operands, output);
    };
    add(parts_.depthwise, Pointer::to_operand(0), middle);
    add(parts_.pointwise, middle, {});
    return recipe;
  }

  Preparation<OpenCl>& preparation_;
  const op::Separable& op_;
  const Task& task_;
  SeparableParts parts_;
  Product plain_;  ///< the pointwise convolution alone
  Product fused_;  ///< the same with the depthwise filter on its input
};

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::Separable& op, const Task& task) {
  return Separable(preparation, op, task).choose();
}

}  // namespace nnrt::detail::opencl
