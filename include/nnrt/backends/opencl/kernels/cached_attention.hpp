// The launches of attention with a cache. There are three kinds of variant:
//
//     parts    one new token       attention_part, which also appends, and then join_parts
//     tiled    any number          append_to_cache, and then the kernel of attention_tiled.cl
//     plain    any, on any device  append_to_cache, and then attention_plain

#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "nnrt/backends/opencl/kernels/attention.hpp"

namespace nnrt::detail::opencl {

class CachedAttentionLaunches {
 public:
  CachedAttentionLaunches(const OpenClDeviceInfo& device, const op::CachedAttention& op, const Task& task)
      : device_(device), op_(op), task_(task), on_cache_(task) {
    const auto by_token = [](const View& cache) {
      return View{cache.dtype, Shape{1} + cache.shape, Dims{0} + cache.strides}.permuted({0, 2, 1, 3});
    };
    on_cache_.inputs = {task.inputs[0], by_token(task.inputs[3]), by_token(task.inputs[4])};
    if (masked()) on_cache_.inputs.push_back(task.inputs[6]);
  }

  /// The task of an ordinary attention on all that the caches can hold.
  const Task& on_cache() const { return on_cache_; }

  Recipe plain() const {
    Launch launch = kernel("attention_plain").define("PLAIN");
    const std::int64_t items = std::min({device_.max_group, std::int64_t{32}, shape()[1]});
    return after_appending(launch.groups({ceil_div(shape()[1], items), shape()[2], 1}, {items, 1}), 1);
  }

  Recipe tiled(const AttentionGroup& group) const {
    Launch launch = attention_launch(device_, on_cache_, group);
    return after_appending(launch.groups({ceil_div(shape()[1], group.queries()), shape()[2], 1}, {group.items(), 1}),
                           4);
  }

  /// Whether `in_parts` can run with work-groups of `items`, each of which takes 28 bytes of local memory.
  bool fits_parts(std::int64_t items) const {
    return shape()[1] == 1 && task_.inputs[0].columns() % 4 == 0 && shape()[3] % 4 == 0 && shape()[3] / 4 <= items &&
           items <= device_.max_group && 28 * items <= device_.local_bytes;
  }

  /// There are enough parts for two work-groups on each compute unit, unless a full cache would leave items idle.
  Recipe in_parts(std::int64_t items) const {
    const std::int64_t heads = shape()[2];
    const std::int64_t parts = std::min(ceil_div(2 * device_.compute_units, heads), ceil_div(window(), items));
    Recipe recipe;
    const Pointer results = recipe.reserve({f32, {heads, parts, shape()[3] + 4}});

    Launch part = kernel("attention_part").define("ITEMS", items);
    const AttentionSizes sizes = describe(part, 4);
    pass_cache(pass_new(part.pass(Pointer::to_operand(0))), masked()).pass(sizes, parts, results);
    Launch join = kernel("join_parts");
    describe(join, 4);
    join.pass(results, heads, parts).items(heads * shape()[3] / 4);
    recipe.launches = {part.groups({parts, heads, 1}, {items, 1}),
                       add_epilogue(join, EpilogueSpec::of(task_), 3, 4, f32)};
    return recipe;
  }

 private:
  const Shape& shape() const { return task_.output.shape; }
  bool masked() const { return task_.inputs.size() > 6; }
  std::int64_t window() const {
    const std::int64_t capacity = task_.inputs[3].shape[1];
    return op_.window > 0 ? std::min(op_.window, capacity) : capacity;
  }

  Launch kernel(const char* name) const { return {device_, name, {source::attention, source::attention_cached}}; }

  AttentionSizes describe(Launch& launch, int lanes) const {
    launch.define("GROUP_HEADS", shape()[2] / task_.inputs[1].shape[2]);
    return describe_attention(launch, {{}, op_.scale}, on_cache_, lanes);
  }

  /// The arguments of NEW_PARAMS.
  Launch& pass_new(Launch& launch) const {
    const View& k = task_.inputs[1];
    const View& v = task_.inputs[2];
    launch.reads("new_k", k.dtype).reads("new_v", v.dtype).define("TO_CACHE(value)", to_stored(op_.cached, 1, "value"));
    return launch.pass(Pointer::to_operand(1), Pointer::to_operand(2), HeadStrides::of(k), HeadStrides::of(v));
  }

  /// The caches, CACHE_PARAMS, and perhaps the mask.
  Launch& pass_cache(Launch& launch, bool with_mask) const {
    launch.pass(Pointer::to_operand(3), Pointer::to_operand(4), Pointer::to_operand(5), window());
    return with_mask ? launch.pass(Pointer::to_operand(6)) : launch;
  }

  /// Completes a launch that attends in vectors of `lanes`, and puts the one that appends before it.
  Recipe after_appending(Launch attend, int lanes) const {
    const AttentionSizes sizes = describe(attend, lanes);
    pass_cache(attend.pass(Pointer::to_operand(0)), masked()).pass(sizes);

    Launch append = kernel("append_to_cache").define("APPEND");
    describe(append, 1);
    const std::int64_t elements = shape()[1] * std::max(task_.inputs[1].columns(), shape()[3]);
    const std::int64_t items = std::min<std::int64_t>(device_.max_group, 64);
    pass_cache(pass_new(append), false).pass(sizes);
    append.groups({ceil_div(elements, items), task_.inputs[1].shape[2], 1}, {items, 1});
    return {{append, add_epilogue(attend, EpilogueSpec::of(task_), 3, lanes, f32)}};
  }

  const OpenClDeviceInfo& device_;
  const op::CachedAttention& op_;
  const Task& task_;
  Task on_cache_;
};

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::CachedAttention& op, const Task& task) {
  const OpenClDeviceInfo& device = preparation.device().info();
  const CachedAttentionLaunches launches(device, op, task);
  std::vector<Variant> variants{{"plain", infinity, [&] { return launches.plain(); }, true}};
  for (const std::int64_t items : {64, 128, 256}) {
    if (device.family != DeviceFamily::cpu && launches.fits_parts(items))
      variants.push_back({text("parts-", items), 0, [&, items] { return launches.in_parts(items); }});
  }
  for (const AttentionGroup& group : attention_groups) {
    if (group.kernel != AttentionGroup::tiled || prefers_registers(device.family)) continue;
    if (group.fits(device, launches.on_cache()))
      variants.push_back(
          {group.name(), tiled_cost(device, task.output.shape, group), [&] { return launches.tiled(group); }});
  }
  return choose(
      preparation, task,
      text("cached attention ", task.inputs[0].type(), task.inputs[4].type(), task.inputs.size() > 6 ? " masked" : ""),
      std::move(variants));
}

}  // namespace nnrt::detail::opencl
