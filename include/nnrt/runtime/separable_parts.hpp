#pragma once

// Splits the task of a separable block into the tasks of its two convolutions, for the backends that run one.

#include <cstddef>
#include <span>
#include <vector>

#include "nnrt/ops/products.hpp"
#include "nnrt/runtime/backend.hpp"

namespace nnrt::detail {

/// One of the convolutions. Its operand i is operand `operands[i]` of the whole task.
struct SeparablePart {
  op::Conv conv;
  Task task;
  std::vector<std::size_t> operands;
};

/// The whole task's operands are x (0), the pointwise filters (1), the depthwise filters (2), the side operands of the
/// expression between the convolutions, and then those of the epilogue. The pointwise part reads the dense result of
/// the depthwise part in place of x.
struct SeparableParts {
  static constexpr std::size_t first_side = op::Separable::min_inputs;

  SeparableParts(const op::Separable& op, const Task& whole)
      : depthwise{op.depthwise, {}, {0, 2}}, pointwise{{op, {}}, whole, {0, 1}} {
    const View& x = whole.inputs[0];
    const View middle = View::dense({x.dtype, whole.output.shape.with(-1, x.columns())});
    const std::span<const Term> between = op.between();
    depthwise.task = {{x, whole.inputs[2]}, {}, {between.begin(), between.end()}, middle, {false, true},
                      whole.precision};
    pointwise.task.inputs = {middle, whole.inputs[1]};
    pointwise.task.constant = {false, true};
    for (std::size_t i = first_side; i < whole.constant.size(); ++i) {
      SeparablePart& part = i < whole.inputs.size() ? depthwise : pointwise;
      if (i < whole.inputs.size()) add_side(part.task, whole.inputs[i]);
      part.task.constant.push_back(whole.constant[i]);
      part.operands.push_back(i);
    }
  }

  SeparablePart depthwise;
  SeparablePart pointwise;
};

}  // namespace nnrt::detail
