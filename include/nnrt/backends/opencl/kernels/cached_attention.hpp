// The launches of attention with a cache. There are three kinds of variant:
//
//     tiled    `CachedAttention`                  append_to_cache, and then the kernel of attention_tiled.cl
//     plain    `CachedAttention` on any device    append_to_cache, and then attention_plain
//     parts    `TokenAttention` on a GPU          attention_part, which also appends, and on most GPUs then join_parts

#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "nnrt/backends/opencl/kernels/attention.hpp"

namespace nnrt::detail::opencl {

class CachedAttentionLaunches {
 public:
  CachedAttentionLaunches(const OpenClDeviceInfo& device, const op::CachedAttention& op, const Task& task, bool masked)
      : device_(device), op_(op), task_(task), masked_(masked), on_cache_(task) {
    const auto by_token = [](const View& cache) {
      return View{cache.dtype, Shape{1} + cache.shape, Dims{0} + cache.strides}.permuted({0, 2, 1, 3});
    };
    on_cache_.inputs = {task.inputs[0], by_token(task.inputs[3]), by_token(task.inputs[4])};
    if (masked) on_cache_.inputs.push_back(task.inputs[6]);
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
    const std::int64_t depth = task_.inputs[0].columns();
    return device_.family != DeviceFamily::cpu && depth % 4 == 0 && shape()[3] % 4 == 0 && shape()[3] / 4 <= items &&
           items <= device_.max_group && 28 * items + 8 * depth + 4 <= device_.local_bytes;
  }

  /// There are enough parts for two work-groups on each compute unit, unless a full cache would leave items idle.
  Recipe in_parts(Preparation<OpenCl>& preparation, const op::TokenAttention& op, std::int64_t items) const {
    const std::int64_t heads = shape()[2];
    const std::int64_t parts = std::min(ceil_div(2 * device_.compute_units, heads), ceil_div(window(), items));
    // OpenCL 1.2 gives one work-group no way to read what another has just written, and PTX does.
    const bool joins = device_.tensor_cores && items % 32 == 0;
    Recipe recipe;
    const Pointer results = recipe.reserve({f32, {heads, parts, shape()[3] + 4}});
    const auto token_kernel = [&](const char* name) {
      return Launch(device_, name,
                    {joins ? source::nvidia : "", source::attention, source::attention_cached, source::attention_token})
          .define("ITEMS", items);
    };

    Launch part = token_kernel("attention_part");
    if (device_.family == DeviceFamily::nvidia) part.share_buffer();
    const AttentionSizes sizes = describe(part, 4);
    pass_cache(pass_new(part.pass(Pointer::to_operand(0)), 4), masked_);
    part.pass(sizes, op.of_queries.first, op.of_keys.first, parts, results).groups({parts, heads, 1}, {items, 1});
    for (const auto& [name, sides] : {std::pair{"of_query", op.of_queries}, {"of_key", op.of_keys}}) {
      const EpilogueSpec prologue = EpilogueSpec::of(op.prologue, task_, View::dense({f32, sides.shape}), sides.input);
      EpilogueWriter(part, prologue, 0, 4, f32).write_as(name);
    }
    if (joins) {
      const Pointer counts = Pointer::to_buffer(preparation.upload(Tensor(i32, {heads})));
      recipe.launches = {part.define("COUNTS", part.parameter(counts, i32, true, true))};
    } else {
      Launch join = token_kernel("join_parts").define("JOIN_PARTS");
      describe(join, 4);
      recipe.launches = {part, join.pass(results, parts).groups({1, heads, 1}, {items, 1})};
    }
    add_epilogue(recipe.launches.back(), EpilogueSpec::of(task_), 3, 4, f32);
    return recipe;
  }

  /// The name of the problem in tuning files.
  std::string key(std::string_view kind) const {
    return text(kind, " attention ", task_.inputs[0].type(), task_.inputs[4].type(), masked_ ? " masked" : "");
  }

 private:
  const Shape& shape() const { return task_.output.shape; }
  std::int64_t window() const {
    const std::int64_t capacity = task_.inputs[3].shape[1];
    return op_.window > 0 ? std::min(op_.window, capacity) : capacity;
  }

  Launch kernel(const char* name) const { return {device_, name, {source::attention, source::attention_cached}}; }

  AttentionSizes describe(Launch& launch, int lanes) const {
    launch.define("GROUP_HEADS", shape()[2] / task_.inputs[1].shape[2]);
    return describe_attention(launch, {{}, op_.scale}, on_cache_, lanes);
  }

  /// The arguments of NEW_PARAMS, which are read in vectors of `lanes`.
  Launch& pass_new(Launch& launch, int lanes) const {
    const View& k = task_.inputs[1];
    const View& v = task_.inputs[2];
    launch.reads("new_k", k.dtype, lanes, is_aligned(k, lanes)).reads("new_v", v.dtype, lanes, is_aligned(v, lanes));
    launch.define("TO_CACHE(value)", to_stored(op_.cached, lanes, "value"));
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
    pass_cache(attend.pass(Pointer::to_operand(0)), masked_).pass(sizes);

    Launch append = kernel("append_to_cache").define("APPEND");
    describe(append, 1);
    const std::int64_t elements = shape()[1] * std::max(task_.inputs[1].columns(), shape()[3]);
    const std::int64_t items = std::min<std::int64_t>(device_.max_group, 64);
    pass_cache(pass_new(append, 1), false).pass(sizes);
    append.groups({ceil_div(elements, items), task_.inputs[1].shape[2], 1}, {items, 1});
    return {{append, add_epilogue(attend, EpilogueSpec::of(task_), 3, lanes, f32)}};
  }

  const OpenClDeviceInfo& device_;
  const op::CachedAttention& op_;
  const Task& task_;
  bool masked_;
  Task on_cache_;
};

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::CachedAttention& op, const Task& task) {
  const OpenClDeviceInfo& device = preparation.device().info();
  const CachedAttentionLaunches launches(device, op, task, task.inputs.size() > 6);
  std::vector<Variant> variants{{"plain", infinity, [&] { return launches.plain(); }, true}};
  for (const AttentionGroup& group : attention_groups) {
    if (group.kernel != AttentionGroup::tiled || prefers_registers(device.family)) continue;
    if (group.fits(device, launches.on_cache()))
      variants.push_back(
          {group.name(), tiled_cost(device, task.output.shape, group), [&] { return launches.tiled(group); }});
  }
  return choose(preparation, task, launches.key("cached"), std::move(variants));
}

/// The sizes of work-group for `in_parts`, with the default first.
inline constexpr std::int64_t part_items[] = {64, 128, 256};

inline Message refuse(const OpenCl::Device& device, const op::TokenAttention& op, const Task& task) {
  const CachedAttentionLaunches launches(device.info(), op, task, op.masked);
  const bool fits = std::ranges::any_of(part_items, [&](std::int64_t items) { return launches.fits_parts(items); });
  if (fits && op.of_queries.first % 4 == 0 && op.of_keys.first % 4 == 0) return {};
  return Message::of("its keys cannot be shared among work-groups");
}

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::TokenAttention& op, const Task& task) {
  const CachedAttentionLaunches launches(preparation.device().info(), op, task, op.masked);
  std::vector<Variant> variants;
  const auto offer = [&](std::int64_t items) {
    if (launches.fits_parts(items))
      variants.push_back({text("parts-", items), 0, [&, items] { return launches.in_parts(preparation, op, items); }});
  };
  // A work-group shares its registers, and on a small phone's GPU a larger one has so few for each item that they
  // spill.
  if (prefers_registers(preparation.device().info().family)) offer(32);
  std::ranges::for_each(part_items, offer);
  return choose(preparation, task, launches.key("token"), std::move(variants));
}

}  // namespace nnrt::detail::opencl
