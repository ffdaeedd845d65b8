// The launches of products with packed weights. A few rows are multiplied by the codes directly. For more, each run
// writes the weights to scratch memory as floats, and an ordinary product follows. The kernels are in
// product_row.cl and product_packed.cl.

#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "nnrt/backends/opencl/kernels/product.hpp"

namespace nnrt::detail::opencl {

inline Message refuse(const OpenCl::Device& device, const op::PackedMatMul&, const Task& task) {
  const bool known = std::count(task.constant.begin() + 1, task.constant.begin() + std::ssize(task.inputs), false) == 0;
  const std::int64_t weights = task.inputs[0].columns() * task.output.columns();
  if (!known) return Message::of("its weights are not constant");
  if (weights > INT32_MAX / 2 || 4 * weights > device.info().max_allocation)
    return Message::of("it has too many weights");
  return {};
}

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::PackedMatMul& op, const Task& task) {
  constexpr std::int64_t few_rows = 8;
  const View& x = task.inputs[0];
  const std::int64_t columns = task.output.columns();
  const std::int64_t runs = x.columns() / 8;

  if (x.rows() <= few_rows) {
    const Rows rows{.x = x, .epilogue = EpilogueSpec::of(task), .packed = op, .inputs = task.inputs};
    return choose(preparation, task, text("packed product ", x.type(), task.inputs[1].type()),
                  row_variants(preparation, rows));
  }

  Recipe recipe;
  const View weights = View::dense({x.dtype, {columns, x.columns()}});
  const Pointer unpacked = recipe.reserve(weights.type());
  Launch unpack(preparation.device().info(), "unpack_weights", {source::product_packed});
  pass_packed(unpack.define("UNPACK"), op, task.inputs, 1).pass(columns, Divisor(runs));
  recipe.launches.push_back(add_epilogue(unpack, {weights, unpacked}, 1, 8, f32).items(columns * runs));

  Task product = task;
  product.inputs = {x, weights.permuted({1, 0})};
  product.constant.erase(product.constant.begin() + 2, product.constant.begin() + std::ssize(task.inputs));
  product.constant[1] = false;
  std::vector<std::size_t> operands{0, 1};
  std::vector<Pointer> pointers{Pointer::to_operand(0), unpacked};
  for (std::size_t side = task.inputs.size(); side < task.constant.size(); ++side) {
    operands.push_back(side);
    pointers.push_back(Pointer::to_operand(side));
  }
  Preparation<OpenCl> part = preparation.on_operands(operands);
  recipe.append(make_recipe(part, op::MatMul{}, product), pointers, {});
  return recipe;
}

}  // namespace nnrt::detail::opencl
