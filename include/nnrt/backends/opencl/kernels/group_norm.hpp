#pragma once

// The launches of group normalisation. The kernels are in group_norm.cl, which says how they divide an image.

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "nnrt/backends/opencl/kernels/epilogue.hpp"
#include "nnrt/backends/opencl/kernels/vector_width.hpp"
#include "nnrt/runtime/preparation.hpp"

namespace nnrt::detail::opencl {

/// The size of a work-group, in vectors of four channels and in pixels.
struct Slab {
  std::int64_t across, down = 0;

  /// A slab is the fewest groups that have 32 channels, so that whole lines of the cache are read. If a work-group is
  /// too small for those, it has fewer.
  Slab(const OpenClDeviceInfo& device, const View& x) : across(std::lcm<std::int64_t>(x.shape[3], 4) / 4) {
    constexpr std::int64_t item_bytes = 80;  // of local memory, at most
    const std::int64_t items =
        std::min({std::int64_t{256}, max_barrier_group(device), device.local_bytes / item_bytes});
    const std::int64_t vectors = x.shape[2] * x.shape[3] / 4, least = across;
    for (std::int64_t wider = least; 4 * across < 32 && wider <= std::min(vectors, items); wider += least) {
      if (vectors % wider == 0) across = wider;
    }
    down = items / across;
  }
};

inline Message refuse(const OpenCl::Device& device, const op::GroupNorm&, const Task& task) {
  const View& x = task.inputs[0];
  if (device.info().family == DeviceFamily::cpu) return Message::of("a CPU gains nothing from channels-last groups");
  if (x.shape[2] * x.shape[3] % 4 != 0) return Message::of("its channels do not come in fours");
  return Slab(device.info(), x).down > 0 ? Message{} : Message::of("its groups are wider than a work-group");
}

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::GroupNorm& op, const Task& task) {
  const OpenClDeviceInfo& device = preparation.device().info();
  const View& x = task.inputs[0];
  const Slab slab(device, x);
  const std::int64_t images = x.shape[0], pixels = x.shape[1], channels = x.shape[2] * x.shape[3];
  const std::int64_t slabs = channels / (4 * slab.across);
  // There are enough parts to fill the device, and to keep each work-item's running mean accurate.
  constexpr std::int64_t groups_per_unit = 4, least_steps = 4, most_steps = 1024;
  const std::int64_t bands = ceil_div(pixels, slab.down);
  const std::int64_t parts = std::clamp(groups_per_unit * device.compute_units / (images * slabs),
                                        ceil_div(bands, most_steps), ceil_div(bands, least_steps));

  Recipe recipe;
  const Pointer partials = recipe.reserve({f32, {images, parts, channels, 3}});
  const auto kernel = [&](const char* name) {
    Launch launch(device, name, {source::group_norm});
    launch.define("ACROSS", slab.across).define("DOWN", slab.down).reads("x", x.dtype, 4, x.offset % 4 == 0);
    launch.pass(Pointer::to_operand(0), partials, pixels, channels);
    return launch.groups({parts, slabs, images}, {slab.across * slab.down, 1});
  };
  Launch normalize = kernel("normalize_groups").define("GROUP_SIZE", x.shape[3]).pass(op.epsilon);
  recipe.launches = {kernel("find_moments").define("FIND_MOMENTS"),
                     add_epilogue(normalize, EpilogueSpec::of(task), 2, 4, f32)};
  return recipe;
}

}  // namespace nnrt::detail::opencl
