#pragma once

// The variants of product_row.cl, which multiplies a row, or each of a few, by a matrix of floats or of packed weights.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

#include "nnrt/backends/opencl/kernels/epilogue.hpp"
#include "nnrt/backends/opencl/kernels/packing.hpp"
#include "nnrt/backends/opencl/kernels/vector_width.hpp"
#include "nnrt/backends/opencl/tuning/tuner.hpp"

namespace nnrt::detail::opencl {

/// Adds the macros and arguments of WEIGHT_PARAMS in product_packed.cl. The weights are the task's inputs from 1 on.
inline Launch& pass_packed(Launch& launch, const op::PackedMatMul& op, std::span<const View> inputs, int runs) {
  const bool has_zeros = inputs.size() == 4;
  launch.define("BITS", op.bits).define("RUNS", runs).define("HAS_ZEROS", has_zeros ? 1 : 0);
  launch.pass(Pointer::to_operand(1), Pointer::to_operand(2));
  has_zeros ? launch.pass(Pointer::to_operand(3)) : launch.pass(op.zero);
  return launch.pass(inputs[2].shape[1], Divisor(op.block / 8 / runs));
}

/// What the kernel is to compute. The depth is a multiple of 8.
struct Rows {
  View x;  ///< operand 0
  EpilogueSpec epilogue;
  WeightSource floats = {};                     ///< the weights, unless they are packed
  std::optional<op::PackedMatMul> packed = {};  ///< and then `inputs` are those of that primitive
  std::span<const View> inputs = {};
  std::optional<op::Normalize> norm = {};
  EpilogueSpec prologue = {x};
};

/// Whether an expression is proportional to its input: it is empty, or multiplies that by something else.
inline bool only_scales(std::span<const Term> terms) {
  const auto is_input = [&](int arg) { return terms[terms.back().args[arg]].fn == Fn::result; };
  return terms.empty() ||
         (terms.size() == 3 && terms.back().fn == Fn::mul && is_input(0) != is_input(1) &&
          std::ranges::count(terms, Fn::operand, &Term::fn) + std::ranges::count(terms, Fn::constant, &Term::fn) == 1);
}

/// The most runs of 8 packed weights that one load can take from a block.
inline int most_runs(const Rows& rows) {
  if (!rows.packed) return 1;
  int runs = 16 / rows.packed->bits;
  while (rows.packed->block / 8 % runs != 0 || rows.x.columns() / 8 % runs != 0) runs /= 2;
  return runs;
}

/// A work-group of `items` takes `columns`, and a work-item takes `runs` of 8 from each at a time.
struct RowGroup {
  std::int64_t items;
  int columns;
  int runs;

  std::string name() const { return text("row-items", items, "-columns", columns, "-runs", runs); }
  bool operator==(const RowGroup&) const = default;
};

inline Recipe row_recipe(Preparation<OpenCl>& preparation, const Rows& rows, const RowGroup& group) {
  const Features& features = preparation.device().shared().features;
  const View& x = rows.x;
  const View& output = rows.epilogue.output;
  Recipe recipe;
  Launch launch(
      preparation.device().info(), "product_row",
      {features.sub_groups ? source::sub_groups : "", rows.packed ? source::product_packed : "", source::product_row});
  if (features.sub_groups) launch.language(features.language);
  if (preparation.device().info().family == DeviceFamily::nvidia) launch.share_buffer();
  launch.define("ITEMS", group.items).define("COLUMNS", group.columns);
  launch.reads("x", x.dtype, 8, is_aligned(x, 8)).pass(Pointer::to_operand(0));
  if (rows.packed) {
    pass_packed(launch, *rows.packed, rows.inputs, group.runs);
  } else {
    const DType dtype = rows.floats.view.dtype;
    launch.define("RUNS", 1).reads("w", dtype, 8).pass(pack(preparation, rows.floats, {dtype}, recipe));
  }
  if (rows.norm) {
    launch.define("EPSILON", launch.parameter(f32, rows.norm->epsilon)).define("CENTER", +rows.norm->center);
    if (!rows.norm->center && only_scales(rows.prologue.expression)) launch.define("NORM_LAST");
  }
  EpilogueWriter(launch, rows.prologue, rows.prologue.output.shape.rank() - 1, 8, f32).write_as("prologue");
  launch.pass(x.pitch(), output.columns(), x.columns() / 8 / group.runs);
  launch.groups({ceil_div(output.columns(), group.columns), x.rows(), 1}, {group.items, 1});
  recipe.launches.push_back(add_epilogue(launch, rows.epilogue, output.shape.rank() - 1, 1, f32));
  return recipe;
}

/// Takes the fewest work-items that fill the device, since each pays for the reduction, but no more than there are
/// chunks. Only NVIDIA's GPUs are known to have the registers for more columns and longer chunks.
inline RowGroup default_row_group(const OpenClDeviceInfo& device, const Rows& rows, std::int64_t most_items) {
  constexpr std::int64_t items_per_unit = 512;
  const std::int64_t outputs = rows.epilogue.output.shape.elements();
  RowGroup group{std::min<std::int64_t>(most_items, 32), 4, 1};
  if (device.tensor_cores) {
    // Each work-group repeats the prologue, so one that does more than scale the row is worth fewer, larger groups.
    const std::int64_t groups_per_unit = only_scales(rows.prologue.expression) ? 2 : 1;
    if (outputs >= 8 * groups_per_unit * device.compute_units) group.columns = 8;
    group.runs = std::min(most_runs(rows), 2);
  }
  while (2 * group.items <= most_items && 8 * group.runs * group.items < rows.x.columns() &&
         group.items * outputs < items_per_unit * device.compute_units * group.columns)
    group.items *= 2;
  return group;
}

/// The variants, with the default first. They cost nothing, so they come before those of any other kernel, which would
/// pad the row to a tile or leave the device mostly idle. They refer to `preparation`, which must outlive them.
inline std::vector<Variant> row_variants(Preparation<OpenCl>& preparation, const Rows& rows) {
  const OpenClDeviceInfo& device = preparation.device().info();
  const auto variant = [&](const RowGroup& group) -> Variant {
    return {group.name(), 0, [&preparation, rows, group] { return row_recipe(preparation, rows, group); }};
  };
  if (device.family == DeviceFamily::cpu) return {variant({1, 4, 1})};

  const std::int64_t most_items = std::min<std::int64_t>(max_barrier_group(device), device.tensor_cores ? 256 : 128);
  const RowGroup usual = default_row_group(device, rows, most_items);
  std::vector<Variant> variants{variant(usual)};
  for (std::int64_t items = 32; items <= most_items; items *= 2) {
    for (const int columns : {4, 8}) {
      for (int runs = most_runs(rows); runs > 0; runs /= 2) {
        if (const RowGroup other{items, columns, runs}; other != usual) variants.push_back(variant(other));
      }
    }
  }
  return variants;
}

/// The fewest floats in a row that this kernel takes on a GPU. With fewer, its reduction is most of the work.
inline constexpr std::int64_t min_row_depth = 128;

inline bool suits_row_kernel(const OpenClDeviceInfo& device, const View& x) {
  return device.family != DeviceFamily::cpu && is_float(x.dtype) && x.columns() % 8 == 0 &&
         x.columns() >= min_row_depth;
}

inline Message refuse(const OpenCl::Device& device, const op::RowProduct&, const Task& task) {
  return suits_row_kernel(device.info(), task.inputs[0]) ? Message{} : Message::of("its steps are better apart");
}

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::RowProduct& op, const Task& task) {
  const View& x = task.inputs[0];
  const std::size_t first_side = task.inputs.size() - op.prologue.side_count;
  const Rows rows{.x = x,
                  .epilogue = EpilogueSpec::of(task),
                  .floats = {.view = task.inputs[1], .constant = true},
                  .packed = op.packed,
                  .inputs = std::span(task.inputs).first(first_side),
                  .norm = op.norm,
                  .prologue = EpilogueSpec::of(op.prologue, task, View::dense(x.type()), first_side)};
  return choose(preparation, task, text("row product ", x.type(), task.inputs[1].type(), op.norm ? " norm" : ""),
                row_variants(preparation, rows));
}

}  // namespace nnrt::detail::opencl
