#pragma once

// The CPU's workload for elementwise expressions. A copy is one too, whose expression is a single side operand.
//
// There is no primitive to compute, so it only cuts the output into tiles and hands each to the epilogue.

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "nnrt/backends/cpu/kernels/workload_base.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

class Elementwise : public WorkloadBase {
 public:
  Elementwise(Preparation<Cpu>&, const op::Elementwise&, const Task& task) : Elementwise(simplified(task)) {}

  void enqueue(Cpu::Device& device) const {
    const Index across = ceil_div(columns_, width_);
    device.team().split(ceil_div(rows_, height_) * across, height_ * width_ * epilogue().cycles() / 4,
                        [&](Index first, Index last, int) {
                          for (Index i = first; i < last; ++i) {
                            const Index row = i / across * height_;
                            const Index column = i % across * width_;
                            epilogue()(
                                {row, column, std::min(height_, rows_ - row), std::min(width_, columns_ - column)},
                                {nullptr, f32, 0, 0});
                          }
                        });
  }

 private:
  static constexpr Index tile_elements = 16 * 1024;

  explicit Elementwise(const Task& task)
      : WorkloadBase(task), rows_(task.output.rows()), columns_(task.output.columns()) {
    const bool transposes = rows_ > 1 && std::ranges::any_of(task.sides, is_transposed);
    width_ = std::min(columns_, transposes && rows_ >= lanes ? 4 * lanes : tile_elements);
    height_ = std::min(rows_, round_up(tile_elements / width_, transposes ? lanes : 1));
  }

  static bool is_transposed(const View& view) { return !view.shape.empty() && std::abs(view.strides[-1]) > 1; }

  /// An equivalent task with as few axes as possible, so that rows are long. It drops axes of size 1, sorts the rest by
  /// the output's strides, and merges neighbours that are contiguous in every view. If a side operand is contiguous
  /// along another axis than the output, that axis becomes the rows, so that tiles can be transposed in registers.
  static Task simplified(Task task) {
    std::vector<View*> views{&task.output};
    for (View& side : task.sides) views.push_back(&side);
    const auto permute = [&](const Dims& order) {
      for (View* view : views) *view = view->permuted(order);
    };

    Dims order;
    for (int axis = 0; axis < task.output.shape.rank(); ++axis) {
      if (task.output.shape[axis] != 1) order.push_back(axis);
    }
    const auto stride_of = [&](Index axis) { return std::abs(task.output.strides[axis]); };
    for (Index* next = order.begin(); next != order.end(); ++next) {
      std::iter_swap(next, std::ranges::max_element(next, order.end(), {}, stride_of));
    }
    permute(order);

    for (int axis = order.rank() - 1; axis > 0; --axis) {
      const auto follows_on = [&](View* view) {
        return view->strides[axis - 1] == view->strides[axis] * view->shape[axis];
      };
      if (!std::ranges::all_of(views, follows_on)) continue;
      for (View* view : views) view->shape[axis] *= view->shape[axis - 1];
      const Dims all = Dims::iota(task.output.shape.rank());
      permute(all.slice(0, axis - 1) + all.slice(axis));
    }

    const int rank = task.output.shape.rank();
    const auto side = std::ranges::find_if(task.sides, is_transposed);
    for (int axis = 0; side != task.sides.end() && axis < rank - 2; ++axis) {
      if (side->strides[axis] != 1) continue;
      permute(Dims::iota(rank).with(axis, rank - 2).with(rank - 2, axis));
      break;
    }
    return task;
  }

  Index rows_;
  Index columns_;
  Index height_ = 0;
  Index width_ = 0;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
