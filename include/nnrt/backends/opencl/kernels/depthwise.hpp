#pragma once

// Depthwise convolution: the variants of the kernel in depthwise.cl, their costs and their launch.

#include <algorithm>
#include <vector>

#include "nnrt/backends/opencl/kernels/epilogue.hpp"
#include "nnrt/backends/opencl/kernels/packing.hpp"
#include "nnrt/backends/opencl/kernels/vector_width.hpp"
#include "nnrt/backends/opencl/tuning/tuner.hpp"

namespace nnrt::detail::opencl {

/// One variant. A work-item computes `y` x `x` output pixels of `lanes` channels, and a work-group has `items`
/// work-items.
struct DepthwiseBlock {
  int y, x, lanes, items;
};

/// Packs the filters as [taps, channels], with their zero point subtracted. Returns where they are, and their type.
inline std::pair<Pointer, DType> pack_depthwise(Preparation<OpenCl>& preparation, const Task& task, std::int32_t zero,
                                                Recipe& recipe) {
  const auto [dtype, shape] = task.inputs[1].type();
  const View by_tap = View::dense({dtype, {shape[0], shape.slice(1).elements()}}).permuted({1, 0});
  const Packing packing{size_of(dtype) > 1 ? compute_type(dtype) : i16, shape[0], 1, 1, zero};
  return {pack(preparation, {.view = by_tap, .zero = zero, .constant = task.constant[1]}, packing, recipe),
          packing.dtype};
}

/// The launches of one variant.
inline Recipe depthwise_recipe(Preparation<OpenCl>& preparation, const op::Conv& conv, const Task& task,
                               const DepthwiseBlock& block) {
  const View& x = task.inputs[0];

  const Shape& shape = task.output.shape;
  const op::Window& window = conv.window;
  const std::int64_t channels = shape[-1];
  Recipe recipe;
  const auto [weights, weight_type] = pack_depthwise(preparation, task, conv.weight_zero, recipe);

  Launch launch(preparation.device().info(), "depthwise", {source::depthwise});
  for (const auto& [axis, name] : {std::pair(1, "_Y"), std::pair(2, "_X")}) {
    launch.define(text("SIZE", name), window.size[axis]).define(text("STRIDE", name), window.stride[axis]);
    launch.define(text("DILATION", name), window.dilation[axis])
        .define(text("BLOCK", name), axis == 1 ? block.y : block.x);
  }
  const bool aligned = is_aligned(x, block.lanes);
  launch.define("ITEMS", block.items).reads("x", x.dtype, block.lanes, aligned).reads("w", weight_type, block.lanes);
  if (x.dtype == f16 && aligned && launch.casts() && block.lanes > 1)
    launch.define("HALF_VECTOR", stored_type(f16, block.lanes));
  const std::int64_t across = ceil_div(op::extent_of(shape)[2], block.x);
  const std::int64_t down = ceil_div(op::extent_of(shape)[1], block.y);
  launch.pass(Pointer::to_operand(0), weights, shape[0], x.pitch(), conv.input_zero, Divisor(channels / conv.groups));
  launch.pass(Divisor(channels / block.lanes), Divisor(across), Divisor(down), Axis(window, 1, x.shape, shape),
              Axis(window, 2, x.shape, shape));
  add_epilogue(launch, EpilogueSpec::of(task), shape.rank() - 1, block.lanes, op::Product::result_type(x.dtype));
  recipe.launches.push_back(launch.items(shape[0] * down * across * (channels / block.lanes), block.items));
  return recipe;
}

/// Ranks the variants and chooses one. The first, with one pixel for each work-item, takes any window and is the
/// tuner's reference.
///
/// A larger block loads less for each output, but leaves fewer work-items to keep the device busy. So the cost, which
/// is only relative, is the number of work-items, counted as no fewer than fill the device, times the work of each in
/// loads:
///
///     input pixels that the block spans  +  taps  +  taps * pixels of the block / multiplications_per_load
///
/// On a GPU that is scaled by the vector's width. A block that spans too many pixels for the registers is penalised.
inline Recipe depthwise(Preparation<OpenCl>& preparation, const op::Conv& conv, const Task& task) {
  constexpr DepthwiseBlock blocks[] = {{1, 1, 4, 128}, {1, 2, 4, 64},  {1, 2, 4, 128}, {1, 4, 4, 128},
                                       {2, 2, 4, 128}, {4, 2, 4, 128}, {2, 4, 4, 128}, {2, 4, 4, 256},
                                       {4, 4, 2, 128}, {1, 2, 8, 128}, {2, 2, 8, 128}, {1, 7, 4, 64}};
  // The constants of the cost. They are not fitted, and no measurement of them is recorded.
  constexpr double multiplications_per_load = 4;  // a ratio: so many vector multiplications cost as much as one load
  constexpr int busy_gpu_items = 512;             // work-items that keep one compute unit of a GPU busy
  constexpr int min_gpu_lanes = 4;                // lanes: a narrower vector costs a GPU as much
  constexpr int max_windows = 3;          // the input that a block may span without crowding the registers, in windows
  constexpr int max_strided_windows = 2;  // the same, for a horizontal stride above 1
  constexpr int crowding_factor = 2;      // a ratio: the cost of a block that spans more
  const OpenClDeviceInfo& device = preparation.device().info();
  const op::Window& window = conv.window;
  const Shape& shape = task.output.shape;
  const op::Extent extent = op::extent_of(shape);
  const bool cpu = device.family == DeviceFamily::cpu;
  std::vector<Variant> variants;
  for (DepthwiseBlock block : blocks) {
    const bool plain = variants.empty();
    // With several filters for each input channel, adjacent outputs do not read adjacent inputs, so there are no
    // vectors.
    block.lanes = shape[-1] == conv.groups ? lanes_for(device, shape[-1], block.lanes) : 1;
    block.items = static_cast<int>(cpu ? 16 : std::min<std::int64_t>(block.items, device.max_group));
    // The height and width of the input that one block reads.
    const std::int64_t span_y = (block.y - 1) * window.stride[1] + window.reach(1);
    const std::int64_t span_x = (block.x - 1) * window.stride[2] + window.reach(2);
    const std::string name = text("depthwise-", block.y, "x", block.x, "x", block.lanes, "-items", block.items);
    if (!plain && (span_x > 16 || span_y > 16 || std::ranges::count(variants, name, &Variant::name) > 0)) continue;
    const std::int64_t vectors = shape[-1] / block.lanes;
    const auto items =
        static_cast<double>(shape[0] * ceil_div(extent[1], block.y) * ceil_div(extent[2], block.x) * vectors);
    const auto work = static_cast<double>((plain ? window.taps() : span_y * span_x) +
                                          window.taps() * (1 + block.y * block.x / multiplications_per_load));
    // A large window gives each work-item more loads to overlap, so fewer of them keep a GPU busy. But a tall block
    // would hold too many of its weights at once.
    const bool large = !cpu && window.taps() > 16;
    const double busy = static_cast<double>(device.compute_units) * (cpu     ? 1
                                                                     : large ? busy_gpu_items / 3.0
                                                                             : busy_gpu_items);
    const bool crowded =
        (large && block.y > 2) ||
        (!plain && span_y * span_x > window.taps() * (window.stride[2] > 1 ? max_strided_windows : max_windows));
    const double cost = std::max(items, busy) * work * (cpu ? 1 : std::max(block.lanes, min_gpu_lanes)) *
                        (crowded ? crowding_factor : 1);
    variants.push_back({name, cost, [&, block] { return depthwise_recipe(preparation, conv, task, block); }, plain});
  }
  const auto dims = [](const op::Extent& sizes) { return text(sizes[1], "x", sizes[2]); };
  return choose(preparation, task,
                text("depthwise ", task.inputs[0].type(), " window ", dims(window.size), " stride ",
                     dims(window.stride), " dilation ", dims(window.dilation), " filters ", shape[-1]),
                std::move(variants));
}

}  // namespace nnrt::detail::opencl
