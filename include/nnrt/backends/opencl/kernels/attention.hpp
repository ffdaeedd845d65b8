#pragma once

// Scaled dot-product attention. On most GPUs one fused kernel computes it without storing the scores: see attention.cl.
// Otherwise it is two matrix multiplications and a softmax.

#include <algorithm>
#include <vector>

#include "nnrt/backends/opencl/kernels/lines.hpp"
#include "nnrt/backends/opencl/kernels/product.hpp"

namespace nnrt::detail::opencl {

/// One variant of the fused kernels, by the shape of its work-group.
struct AttentionGroup {
  enum Kernel : std::uint8_t { tiled, single, mma, wgmma };
  Kernel kernel;
  int down;        ///< the rows of 16 work-items; on tensor cores, the warps
  int block = 16;  ///< the queries that each of those takes
  int stages = 0;  ///< `wgmma` only: the buffers for keys and values

  constexpr bool on_tensor_cores() const { return kernel >= mma; }
  constexpr int queries() const { return kernel == single ? 1 : down * block; }
  constexpr int items() const { return down * (on_tensor_cores() ? 32 : 16); }

  std::string name() const {
    switch (kernel) {
      case tiled: return text("tiled-", down, "x", block);
      case single: return "single";
      case mma: return text("mma-warps", down);
      default: return text("wgmma-warps", down, "-stages", stages);
    }
  }

  /// Whether the kernel supports the task's types and head sizes, within the device's limits.
  bool fits(const OpenClDeviceInfo& device, const Task& task) const {
    const std::int64_t depth = task.inputs[0].columns();
    const std::int64_t value_depth = task.inputs[2].columns();
    if (items() > device.max_group || std::min(depth, value_depth) == 0 || task.inputs[1].shape[1] == 0) return false;
    if (on_tensor_cores()) {
      const auto suits = [](const View& view) {
        return view.dtype == f16 && view.columns() % 16 == 0 && view.columns() <= 128 && is_aligned(view, 8);
      };
      return device.tensor_cores && std::ranges::all_of(std::span(task.inputs).first(3), suits);
    }
    if (depth % 4 != 0 || value_depth % 4 != 0) return false;
    if (kernel == single) return task.output.shape[1] == 1 && std::max(depth, value_depth) <= items();
    // The float4s in the kernel's local arrays: `queries` and `tile`, and then `weights` and `partial`.
    const std::int64_t vectors = (queries() + 64) * (std::max(depth, value_depth) / 4 | 1) + queries() * (17 + 4);
    return 16 * vectors <= device.local_bytes;
  }
};

inline constexpr AttentionGroup attention_groups[] = {
    {AttentionGroup::tiled, 8, 2},     {AttentionGroup::tiled, 16, 1},    {AttentionGroup::tiled, 16, 2},
    {AttentionGroup::tiled, 8, 4},     {AttentionGroup::tiled, 8, 5},     {AttentionGroup::single, 16},
    {AttentionGroup::wgmma, 4, 16, 2}, {AttentionGroup::wgmma, 4, 16, 3}, {AttentionGroup::wgmma, 8, 16, 2},
    {AttentionGroup::mma, 4},          {AttentionGroup::mma, 2},          {AttentionGroup::mma, 8}};

/// Attention as separate launches, with the scores in scratch memory. It is for devices without fast local memory, and
/// for heads that the fused kernels do not support.
///
///     scoring     logits = q k^T * scale + mask
///     ranking     the largest logit of each row; only where a row that the mask hides entirely must give zeros
///     weighing    weights = softmax(logits), with zeros in place of NaN as `op.undefined` asks
///     summing     output = weights v
inline Recipe attention_apart(Preparation<OpenCl>& preparation, const op::Attention& op, const Task& task) {
  const auto by_head = [](const View& view) { return view.permuted({0, 2, 1, 3}); };
  const View q = by_head(task.inputs[0]);
  const View scores = View::dense({f32, q.shape.with(3, task.inputs[1].shape[1])});
  const bool masked = task.inputs.size() > 3;
  Task scoring{{q, task.inputs[1].permuted({0, 2, 3, 1})},
               {},
               {{Fn::result}, {Fn::constant, f32, {}, op.scale}, {Fn::mul, f32, {0, 1}}},
               scores,
               {false, false, false},
               task.precision};
  Task weighing{{scores}, {}, {}, scores, {false}, task.precision};
  if (masked) {
    scoring.sides = {task.inputs[3].broadcast_to(scores.shape)};
    scoring.epilogue.insert(scoring.epilogue.end(), {{Fn::operand}, {Fn::add, f32, {2, 3}}});
  }
  if (op.undefined == op::Attention::always_zero) {
    weighing.epilogue = {{Fn::result}, {Fn::is_nan, boolean, {0}}, {Fn::constant}, {Fn::select, f32, {1, 2, 0}}};
  }
  const Task summing{{scores, by_head(task.inputs[2])}, {}, {}, by_head(task.output), {false, false}, task.precision};

  Recipe recipe;
  const Pointer logits = recipe.reserve(scores.type());
  const Pointer weights = recipe.reserve(scores.type());
  recipe.append(make_recipe(preparation, op::MatMul{}, scoring),
                {Pointer::to_operand(0), Pointer::to_operand(1), Pointer::to_operand(3)}, logits);
  std::vector<Pointer> weighed{logits};
  if (masked && op.undefined == op::Attention::zero_if_hidden) {  // A row is hidden if its best score is -infinity.
    const View best = View::dense({f32, scores.shape.with(3, 1)});
    const Task ranking{{scores}, {}, {}, best, {false}, task.precision};
    weighed.push_back(recipe.reserve(best.type()));
    recipe.append(make_recipe(preparation, op::Reduce{{}, op::Reduce::max, 3, 4}, ranking), {logits}, weighed[1]);
    weighing = {{scores},
                {best.broadcast_to(scores.shape)},
                {{Fn::result},
                 {Fn::operand},
                 {Fn::constant, f32, {}, -infinity},
                 {Fn::equal, boolean, {1, 2}},
                 {Fn::constant},
                 {Fn::select, f32, {3, 4, 0}}},
                scores,
                {false, false},
                task.precision};
  }
  recipe.append(make_recipe(preparation, op::Softmax{{}, 3}, weighing), weighed, weights);
  recipe.append(make_recipe(preparation, op::MatMul{}, summing), {weights, Pointer::to_operand(2)}, {});
  return recipe;
}

/// A variant's kernel, with the macros that are particular to it.
inline Launch attention_launch(const OpenClDeviceInfo& device, const Task& task, const AttentionGroup& group) {
  if (group.kernel == AttentionGroup::tiled) {
    Launch launch(device, "attention_tiled", {source::attention, source::attention_tiled});
    return launch.define("DOWN", group.down).define("BLOCK", group.block);
  }
  if (group.kernel == AttentionGroup::single)
    return Launch(device, "attention_single", {source::attention, source::attention_single})
        .define("ITEMS", group.items());
  if (group.kernel == AttentionGroup::mma)
    return Launch(device, "attention_mma", {source::nvidia, source::attention, source::attention_mma})
        .define("WARPS", group.down);

  const bool mask_by_query = task.inputs.size() > 3 && task.inputs[3].shape[2] > 1 && task.inputs[3].strides[2] != 0;
  const std::int64_t key_tiles = ceil_div(task.inputs[0].columns(), 64);
  const std::int64_t value_tiles = ceil_div(task.inputs[2].columns(), 64);
  const int warpgroups = group.down / 4;
  Launch launch(device, "attention_wgmma",
                {source::nvidia, source::hopper, source::attention, source::attention_wgmma});
  launch.define("WARPGROUPS", warpgroups).define("STAGES", group.stages).define("STAGES_IN_FLIGHT", group.stages - 2);
  launch.define("LOCAL_BYTES", (group.stages * (key_tiles + value_tiles) + warpgroups * key_tiles) * 64 * 128);
  // The warpgroups that a compute unit has registers for: fewer with wide heads, or with more of the mask to hold.
  const int at_once = key_tiles + value_tiles > 2 ? 2 : mask_by_query ? 3 : 4;
  launch.define("RESIDENT", at_once / warpgroups).define("MASK_ROWS", mask_by_query ? 2 : 1);
  define_wgmma(launch, 64);
  return launch;
}

/// The layouts of these two must match `Strides` and `Attention` in attention.cl.
struct HeadStrides {
  cl_int batch = 0, token = 0, head = 0;

  static HeadStrides of(const View& view) {
    return {int32(view.strides[0]), int32(view.strides[1]), int32(view.strides[2])};
  }
};
struct AttentionSizes {
  cl_int queries, keys, heads;
  float scale;
  HeadStrides strides[4] = {};
  cl_int mask_key = 0;
};

/// Defines the macros that all the kernels share, such that they read q, k and v in vectors of `lanes`.
inline AttentionSizes describe_attention(Launch& launch, const op::Attention& op, const Task& task, int lanes = 4) {
  const Shape& shape = task.output.shape;
  const std::int64_t keys = task.inputs[1].shape[1];
  launch.define("DEPTH", task.inputs[0].columns()).define("VALUE_DEPTH", shape[3]);
  const bool guarded = op.undefined == op::Attention::always_zero;
  const bool hides = op.undefined == op::Attention::zero_if_hidden && task.inputs.size() > 3;
  launch.define("ZERO_IF_NAN", guarded ? 1 : 0).define("ZERO_IF_HIDDEN", guarded || hides ? 1 : 0);
  AttentionSizes sizes{int32(shape[1]), int32(keys), int32(shape[2]), op.scale};
  for (std::size_t i = 0; i < task.inputs.size(); ++i) {
    constexpr const char* names[] = {"q", "k", "v", "mask"};
    const bool mask = i == 3;
    const View view = mask ? task.inputs[i].broadcast_to({shape[0], shape[2], shape[1], keys}).permuted({0, 2, 1, 3})
                           : task.inputs[i];
    sizes.strides[i] = HeadStrides::of(view);
    sizes.mask_key = int32(view.strides[3]);
    launch.reads(names[i], view.dtype, mask ? 1 : lanes, is_aligned(view, lanes));
  }
  return sizes;
}

/// The launch of one fused variant. The grid's axes are blocks of queries, heads and batches.
inline Recipe attention_recipe(const OpenClDeviceInfo& device, const op::Attention& op, const Task& task,
                               const AttentionGroup& group) {
  const Shape& shape = task.output.shape;
  Launch launch = attention_launch(device, task, group);
  const AttentionSizes sizes = describe_attention(launch, op, task);
  for (std::size_t i = 0; i < task.inputs.size(); ++i) launch.pass(Pointer::to_operand(i));
  launch.pass(sizes).groups({ceil_div(shape[1], group.queries()), shape[2], shape[0]}, {group.items(), 1});
  return {{add_epilogue(launch, EpilogueSpec::of(task), 3, group.on_tensor_cores() ? 2 : 4, f32)}};
}

/// The work-groups of a `tiled` variant on the busiest compute unit, times the work of one. Each reads all keys and
/// values, however few queries it has. The unit is the arithmetic of one query. The constants are not fitted, and no
/// measurement of them is recorded.
inline double tiled_cost(const OpenClDeviceInfo& device, const Shape& output, const AttentionGroup& group) {
  constexpr double local_read_cost = 2;  // reading keys and values from local memory, which a block of queries shares
  constexpr double staging_cost = 16;    // copying all keys and values to local memory, once for each work-group
  const std::int64_t groups = output[0] * output[2] * ceil_div(output[1], group.queries());
  return static_cast<double>(ceil_div(groups, device.compute_units)) *
         (group.queries() * (1 + local_read_cost / group.block) + staging_cost);
}

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::Attention& op, const Task& task) {
  const OpenClDeviceInfo& device = preparation.device().info();
  std::vector<Variant> variants;
  for (const AttentionGroup& group : attention_groups) {
    if (prefers_registers(device.family) || !group.fits(device, task)) continue;
    if (group.kernel == AttentionGroup::wgmma && !(op.scale > 0 && preparation.device().shared().runs_wgmma()))
      continue;
    // All but `tiled` cost 0, so the first of them that fits is the default.
    variants.push_back({group.name(),
                        group.kernel == AttentionGroup::tiled ? tiled_cost(device, task.output.shape, group) : 0,
                        [&] { return attention_recipe(device, op, task, group); }, variants.empty()});
  }
  if (variants.empty()) return attention_apart(preparation, op, task);
  return choose(
      preparation, task,
      text("attention ", task.inputs[0].type(), task.inputs[2].shape, task.inputs.size() > 3 ? " masked" : ""),
      std::move(variants));
}

}  // namespace nnrt::detail::opencl
