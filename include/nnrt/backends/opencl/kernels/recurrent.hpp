// The launches of the recurrent primitive. A sequence is one launch, whatever its length.
//
//     recurrent_resident.cl    plain float cells whose weights fit the registers of the work-groups that may share them
//     recurrent.cl             all others: a work-group for each row, which reads the weights again in each step

#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "nnrt/backends/opencl/kernels/launch.hpp"
#include "nnrt/backends/opencl/kernels/vector_width.hpp"
#include "nnrt/runtime/preparation.hpp"

namespace nnrt::detail::opencl {

inline op::Recurrent::Sizes sizes_of(const op::Recurrent& op, const Task& task) {
  return {op, task.inputs[op::Recurrent::sums].shape, task.inputs[op::Recurrent::projection].shape};
}

/// How the resident kernel divides its work. recurrent_resident.cl explains the names.
struct Residency {
  std::int64_t parts, own, split, depth;
  std::int64_t rows = 1;
  std::int64_t teams = 1;  ///< for each direction
};

/// The division with the fewest parts whose weights fit the registers; none if the kernel cannot do the task.
inline std::optional<Residency> residency_of(const OpenClDeviceInfo& device, const op::Recurrent& op,
                                             const op::Recurrent::Sizes& n) {
  const bool plain = op.cell != op::Recurrent::integer_lstm && !op.has_norm && !n.projects &&
                     (op.cell != op::Recurrent::gru || op.reset_after);
  if (!plain || device.family == DeviceFamily::cpu) return std::nullopt;
  const bool nvidia = device.family == DeviceFamily::nvidia;
  const std::int64_t items = std::min<std::int64_t>(max_barrier_group(device), 256);
  const std::int64_t most_parts = nvidia ? device.compute_units / n.directions : 1;

  // Other GPUs have fewer registers for a work-item, and spill slowly.
  for (const std::int64_t most_depth : {nvidia ? 64 : 16, nvidia ? 128 : 16}) {
    for (std::int64_t own = items / static_cast<std::int64_t>(std::bit_ceil(unsigned(op.gates()))); own > 0; own /= 2) {
      const std::int64_t split = std::min(items / (op.gates() * own), ceil_div(n.units, 4));
      Residency found{ceil_div(n.units, own), own, split, round_up(ceil_div(n.units, split), 4)};
      if (found.depth > most_depth || found.parts > most_parts || own >= 2 * n.units) continue;

      // Rows share a team only where there are too few teams for one each.
      const std::int64_t most_teams = found.parts == 1 ? n.batch : most_parts / found.parts;
      const std::int64_t row_bytes = 4 * (found.split * found.depth + items);
      while (found.rows * most_teams < n.batch && found.rows < 16 && 2 * found.rows * row_bytes <= device.local_bytes)
        found.rows *= 2;
      found.teams = std::min(most_teams, ceil_div(n.batch, found.rows));
      return found;
    }
  }
  return std::nullopt;
}

inline Message refuse(const OpenCl::Device& device, const op::Recurrent& op, const Task& task) {
  constexpr std::int64_t most_weights = 1
                                        << 20;  // past this, one work-group reads them slower than unrolled products do
  const OpenClDeviceInfo& info = device.info();
  const op::Recurrent::Sizes n = sizes_of(op, task);
  if (!task.constant[op::Recurrent::vectors]) return Message::of("its biases are not constant");
  if (residency_of(info, op, n)) return {};
  if (4 * (n.vector + n.outputs + 2 * n.units) > info.local_bytes)
    return Message::of("its state does not fit local memory");
  if (info.gpu && n.outputs * n.columns > most_weights)
    return Message::of("its weights are too many for one work-group");
  return {};
}

/// A launch with the macros of recurrent_cells.cl, and the arguments of its RECURRENT_PARAMS.
inline Launch recurrent_launch(const OpenClDeviceInfo& device, const char* kernel, std::string_view file,
                               const op::Recurrent& op, const Task& task) {
  using enum op::Recurrent::Input;
  const op::Recurrent::Sizes n = sizes_of(op, task);
  Launch launch(device, kernel, {source::recurrent_cells, file});
  const std::pair<const char*, std::int64_t> macros[] = {{"CELL", op.cell},
                                                         {"GATES", op.gates()},
                                                         {"UNITS", n.units},
                                                         {"OUTPUTS", n.outputs},
                                                         {"DIRECTIONS", n.directions},
                                                         {"GATE", op.gate},
                                                         {"CANDIDATE", op.candidate},
                                                         {"OUTPUT", op.output},
                                                         {"RESET_AFTER", op.reset_after},
                                                         {"HAS_PEEPHOLE", op.has_peephole},
                                                         {"HAS_NORM", op.has_norm},
                                                         {"PROJECTS", n.projects}};
  for (const auto& [name, value] : macros) launch.define(name, value);
  launch.reads("x", task.inputs[sums].dtype)
      .reads("weights", task.inputs[weights].dtype)
      .reads("state", task.inputs[state].dtype);
  launch.define("Y_STORED", stored_type(task.output.dtype));
  for (const std::size_t operand : {sums, weights, state, lengths, vectors}) launch.pass(Pointer::to_operand(operand));
  launch.pass(Pointer{}, n.steps, n.batch, std::int64_t{op.reverse});

  // The layout must match `Numbers` in recurrent_cells.cl.
  struct Clips {
    float gate, cell, projection;
  };
  return op.cell == op::Recurrent::integer_lstm ? launch.pass(op.integers)
                                                : launch.pass(Clips{op.gate_clip, op.cell_clip, op.projection_clip});
}

inline Recipe resident_recipe(const OpenClDeviceInfo& device, const op::Recurrent& op, const Task& task,
                              const Residency& how) {
  const op::Recurrent::Sizes n = sizes_of(op, task);
  Recipe recipe;
  const std::int64_t entries = how.parts > 1 ? 2 * n.batch * n.directions * n.units : 1;
  const Pointer mail = recipe.reserve({i64, {entries}});
  if (how.parts > 1) {
    recipe.launches.push_back(Launch(device, "clear_mailboxes", {source::recurrent_resident})
                                  .define("CLEAR")
                                  .pass(mail, entries)
                                  .items(entries));
  }
  Launch launch = recurrent_launch(device, "recurrent_resident", source::recurrent_resident, op, task);
  launch.define("PARTS", how.parts)
      .define("OWN", how.own)
      .define("SPLIT", how.split)
      .define("DEPTH", how.depth)
      .define("ROWS", how.rows);
  recipe.launches.push_back(
      launch.pass(mail).groups({how.parts, n.directions, how.teams}, {op.gates() * how.own * how.split, 1}));
  return recipe;
}

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::Recurrent& op, const Task& task) {
  using enum op::Recurrent::Input;
  const OpenClDeviceInfo& device = preparation.device().info();
  const op::Recurrent::Sizes n = sizes_of(op, task);
  if (const auto how = residency_of(device, op, n)) return resident_recipe(device, op, task, *how);

  const std::int64_t most_items =
      std::min<std::int64_t>(max_barrier_group(device), device.family == DeviceFamily::nvidia ? 512 : 128);
  const std::int64_t items = device.family == DeviceFamily::cpu ? 1 : std::min(round_up(n.columns, 32), most_items);
  Launch launch = recurrent_launch(device, "recurrent", source::recurrent, op, task);
  launch.define("ITEMS", items).reads("projection", task.inputs[projection].dtype);
  // An operand that the cell lacks is never read, so any buffer can stand for it.
  launch.pass(Pointer::to_operand(n.projects ? projection : weights),
              Pointer::to_operand(task.inputs.size() > tables ? tables : weights));
  return {{launch.groups({n.batch, n.directions, 1}, {items, 1})}};
}

}  // namespace nnrt::detail::opencl
