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
inline Launch& pass_packed(Launch& launch, const op::PackedMatMul& op, std::span<const View> inputs) {
  const bool has_zeros = inputs.size() == 4;
  launch.define("BITS", op.bits).define("HAS_ZEROS", has_zeros ? 1 : 0);
  launch.pass(Pointer::to_operand(1), Pointer::to_operand(2));
  has_zeros ? launch.pass(Pointer::to_operand(3)) : launch.pass(op.zero);
  return launch.pass(inputs[2].shape[1], Divisor(op.block / 8));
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

/// The recipe in which work-groups of `items` take `columns` each.
inline Recipe row_recipe(Preparation<OpenCl>& preparation, const Rows& rows, std::int64_t items, int columns) {
  const Features& features = preparation.device().shared().features;
  const View& x = rows.x;
  const View& output = rows.epilogue.output;
  Recipe recipe;
  Launch launch(
      preparation.device().info(), "product_row",
      {features.sub_groups ? source::sub_groups : "", rows.packed ? source::product_packed : "", source::product_row});
  if (features.sub_groups) launch.language(features.language);
  launch.define("ITEMS", items).define("COLUMNS", columns);
  launch.reads("x", x.dtype, 8, is_aligned(x, 8)).pass(Pointer::to_operand(0));
  if (rows.packed) {
    pass_packed(launch, *rows.packed, rows.inputs);
  } else {
    const DType dtype = rows.floats.view.dtype;
    launch.reads("w", dtype, 8).pass(pack(preparation, rows.floats, {dtype}, recipe));
  }
  if (rows.norm)
    launch.define("EPSILON", launch.parameter(f32, rows.norm->epsilon)).define("CENTER", +rows.norm->center);
  EpilogueWriter(launch, rows.prologue, rows.prologue.output.shape.rank() - 1, 8, f32).write_as("prologue");
  launch.pass(x.pitch(), output.columns(), x.columns() / 8);
  launch.groups({ceil_div(output.columns(), columns), x.rows(), 1}, {items, 1});
  recipe.launches.push_back(add_epilogue(launch, rows.epilogue, output.shape.rank() - 1, 1, f32));
  return recipe;
}

/// The variants, with the default first. They cost nothing, so they come before those of any other kernel, which would
/// pad the row to a tile or leave the device mostly idle. They refer to `preparation`, which must outlive them.
inline std::vector<Variant> row_variants(Preparation<OpenCl>& preparation, const Rows& rows) {
  const OpenClDeviceInfo& device = preparation.device().info();
  const auto variant = [&](std::int64_t items, int columns) -> Variant {
    return {text("row-items", items, "-columns", columns), 0,
            [&preparation, rows, items, columns] { return row_recipe(preparation, rows, items, columns); }};
  };
  if (device.family == DeviceFamily::cpu) return {variant(1, 4)};

  // The fewest work-items that fill the device, since each pays for the reduction, but no more than there are runs.
  constexpr std::int64_t items_per_unit = 1024;
  const std::int64_t outputs = rows.epilogue.output.shape.elements();
  const int columns = device.tensor_cores && outputs >= 16 * device.compute_units ? 8 : 4;
  const std::int64_t most = std::min<std::int64_t>(max_barrier_group(device), device.tensor_cores ? 256 : 128);
  std::int64_t items = std::min<std::int64_t>(most, 32);
  while (2 * items <= most && 8 * items < rows.x.columns() &&
         items * outputs < items_per_unit * device.compute_units * columns)
    items *= 2;

  std::vector<Variant> variants{variant(items, columns)};
  for (const std::int64_t other_items : {32, 64, 128, 256}) {
    for (const int other_columns : {4, 8}) {
      if (other_items <= most && (other_items != items || other_columns != columns))
        variants.push_back(variant(other_items, other_columns));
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
