// The launches of products with packed weights. A few rows are multiplied by the codes directly. For more, each run
// writes the weights to scratch memory as floats, and an ordinary product follows. The kernels are in
// product_packed.cl.

#pragma once

#include <algorithm>
#include <bit>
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

/// A launch with the arguments of PACKED_PARAMS.
inline Launch packed_launch(const OpenClDeviceInfo& device, const char* kernel, const op::PackedMatMul& op,
                            const Task& task) {
  Launch launch(device, kernel, {source::product_packed});
  launch.define("BITS", op.bits).define("HAS_ZEROS", task.inputs.size() == 4 ? 1 : 0);
  launch.pass(Pointer::to_operand(1), Pointer::to_operand(2), Pointer::to_operand(task.inputs.size() - 1), op.zero);
  return launch.pass(task.output.columns(), task.inputs[0].columns() / 8, task.inputs[2].shape[1],
                     Divisor(op.block / 8));
}

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::PackedMatMul& op, const Task& task) {
  constexpr std::int64_t few_rows = 8;
  const OpenClDeviceInfo& device = preparation.device().info();
  const View& x = task.inputs[0];
  const std::int64_t columns = task.output.columns();
  const std::int64_t runs = x.columns() / 8;

  if (x.rows() <= few_rows) {
    // About four runs for each work-item.
    const std::int64_t items = device.family == DeviceFamily::cpu ? 1 : std::min<std::int64_t>(device.max_group, 128);
    const auto span = static_cast<std::int64_t>(std::bit_floor(
        static_cast<std::uint64_t>(std::clamp<std::int64_t>(runs / 4, 1, std::min<std::int64_t>(items, 32)))));
    Launch launch =
        packed_launch(device, "product_packed", op, task).define("SPAN", span).define("COLUMNS", items / span);
    launch.reads("x", x.dtype, 8, is_aligned(x, 8)).pass(Pointer::to_operand(0), x.pitch());
    launch.groups({ceil_div(columns, items / span), x.rows(), 1}, {items / span * span, 1});
    return {{add_epilogue(launch, EpilogueSpec::of(task), task.output.shape.rank() - 1, 1, f32)}};
  }

  Recipe recipe;
  const View weights = View::dense({x.dtype, {columns, x.columns()}});
  const Pointer unpacked = recipe.reserve(weights.type());
  Launch unpack = packed_launch(device, "unpack_weights", op, task).pass(Divisor(runs));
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
