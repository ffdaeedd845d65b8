#pragma once

#include <algorithm>
#include <vector>

#include "nnrt/backends/opencl/product_table.hpp"
#include "nnrt/backends/opencl/tail.hpp"
#include "nnrt/backends/opencl/tuner.hpp"

namespace nnrt::detail::opencl {

/// A work-group of attention_tiled.cl: `down` rows of 16 items, each with `block` queries. With no block, it is `down`
/// warps of attention_mma.cl.
struct AttentionGroup {
  int down, block;

  constexpr bool mma() const { return block == 0; }
  constexpr int queries() const { return down * (mma() ? 16 : block); }
  constexpr int items() const { return down * (mma() ? 32 : 16); }

  bool fits(const OpenClDeviceInfo& device, const Task& task) const {
    const std::int64_t depth = task.inputs[0].columns();
    const std::int64_t value_depth = task.inputs[2].columns();
    if (items() > device.max_group || std::min(depth, value_depth) == 0 || task.inputs[1].shape[1] == 0) return false;
    if (mma()) {
      const auto suits = [](const View& view) {
        return view.dtype == f16 && view.columns() % 16 == 0 && view.columns() <= 128 && is_aligned(view, 8);
      };
      return device.tensor_cores && std::ranges::all_of(std::span(task.inputs).first(3), suits);
    }
    const std::int64_t vectors = (queries() + 64) * (std::max(depth, value_depth) / 4 | 1) + queries() * (17 + 4);
    return depth % 4 == 0 && value_depth % 4 == 0 && 16 * vectors <= device.local_bytes;
  }
};

inline constexpr AttentionGroup attention_groups[] = {{8, 2}, {16, 1}, {16, 2}, {8, 4}, {8, 5},
                                                      {8, 6}, {16, 3}, {2, 0},  {4, 0}, {8, 0}};

/// Where this refuses, the runtime uses two products and a softmax.
inline Message refuse(const OpenCl::Device& device, const op::Attention&, const Task& task) {
  if (prefers_registers(device.info().family)) return Message::of("fused attention needs fast local memory");
  if (attention_groups[0].fits(device.info(), task)) return {};
  return Message::of("its heads of ", task.inputs[0].columns(), " are no multiple of 4, or do not fit local memory");
}

inline Recipe attention_recipe(const OpenClDeviceInfo& device, const op::Attention& op, const Task& task,
                               const AttentionGroup& group) {
  struct Strides {
    cl_int batch, token, head;
  };
  struct Arguments {
    cl_int queries, keys, heads;
    float scale;
    Strides strides[4];
    cl_int mask_key;
  };
  const Shape& shape = task.output.shape;
  const std::int64_t keys = task.inputs[1].shape[1];
  Launch launch = group.mma()
                      ? Launch(device, "attention_mma", {source::nvidia, source::attention, source::attention_mma})
                      : Launch(device, "attention_tiled", {source::attention, source::attention_tiled});
  launch.define("DEPTH", task.inputs[0].columns()).define("VALUE_DEPTH", shape[3]);
  launch.define(group.mma() ? "WARPS" : "DOWN", group.down).define("BLOCK", group.block);
  Arguments arguments{int32(shape[1]), int32(keys), int32(shape[2]), op.scale, {}, 0};
  for (std::size_t i = 0; i < task.inputs.size(); ++i) {
    constexpr const char* names[] = {"q", "k", "v", "mask"};
    const bool mask = i == 3;
    const View view = mask ? task.inputs[i].broadcast_to({shape[0], shape[2], shape[1], keys}).permuted({0, 2, 1, 3})
                           : task.inputs[i];
    arguments.strides[i] = {int32(view.strides[0]), int32(view.strides[1]), int32(view.strides[2])};
    arguments.mask_key = int32(view.strides[3]);
    launch.reads(names[i], view.dtype, mask ? 1 : 4, is_aligned(view, 4)).pass(Pointer::to_operand(i));
  }
  launch.pass(arguments).groups({ceil_div(shape[1], group.queries()), shape[2], shape[0]}, {group.items(), 1});
  return {{end_with(launch, Ending::of(task), 3, group.mma() ? 2 : 4, f32)}};
}

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::Attention& op, const Task& task) {
  const OpenClDeviceInfo& device = preparation.device().info();
  const Shape& shape = task.output.shape;
  std::vector<Variant> variants;
  for (const AttentionGroup& group : attention_groups) {
    if (!group.fits(device, task)) continue;
    // Each group reads all keys and values, which costs as much as some queries more.
    const std::int64_t groups = shape[0] * shape[2] * ceil_div(shape[1], group.queries());
    const double each = group.mma() ? (group.queries() + 64) / 20.0 : group.queries() * (1 + 2.0 / group.block) + 16;
    const std::string name = group.mma() ? text("mma-warps", group.down) : text("tiled-", group.down, "x", group.block);
    variants.push_back({name, static_cast<double>(ceil_div(groups, device.compute_units)) * each,
                        [&] { return attention_recipe(device, op, task, group); }, variants.empty()});
  }
  return choose(
      preparation, task,
      text("attention ", task.inputs[0].type(), task.inputs[2].shape, task.inputs.size() > 3 ? " masked" : ""),
      std::move(variants));
}

}  // namespace nnrt::detail::opencl
