#pragma once

#include "nnrt/passes/match.hpp"

// Removes a padding with zeros that stands before a convolution, by adding its amounts to the convolution's own:
//
//   pad(x, 0) -> conv     becomes     conv with more padding
//
// Only spatial axes may be padded. For an integer convolution, the pad's value must be the input's zero point. A pad
// before pooling stays, since its zeros can win a maximum and count in an average, which pooling's own padding does
// not.

namespace nnrt::detail {

constexpr Value fold_pad(Value value) {
  auto conv = value.made_by<op::Conv>();
  if (!conv) return {};
  // A pad of the network's input, or one that sinking moved, lies behind a transpose.
  Value padded = value.operand(0);
  Dims order = Dims::iota(value.rank());
  if (const auto copy = padded.made_by<op::Copy>(); copy && copy->is_transpose(padded.operand(0).shape())) {
    order = copy->axes;
    padded = padded.operand(0);
  }
  auto pad = padded.made_by<op::Pad>();
  if (!pad || pad->mode != op::Pad::constant || pad->value.real != conv->input_zero) return {};
  pad->before = pad->before.permuted(order);
  pad->after = pad->after.permuted(order);
  if (pad->before[0] + pad->after[0] + pad->before[-1] + pad->after[-1] != 0) return {};
  for (int axis = 5 - value.rank(); axis < 3; ++axis) {
    conv->window.before[axis] += pad->before[axis - 4];
    conv->window.after[axis] += pad->after[axis - 4];
  }
  const Value image = transpose(padded.operand(0), order);
  if (image.shape().elements() == 0 || conv->window.check(image.shape())) return {};
  return value.graph->add(*conv, {image, value.operand(1)});
}

constexpr void fold_pads(Graph& graph) { GraphEditor(graph).rewrite(fold_pad); }

}  // namespace nnrt::detail
