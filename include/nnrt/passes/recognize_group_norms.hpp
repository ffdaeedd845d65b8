#pragma once

#include "nnrt/passes/sink_transposes.hpp"

// A group norm is a normalisation of lines once its image is channels-first. For a backend that can, this pass keeps
// the image channels-last instead:
//
//   normalize(transpose(x) as [N, G, ...])     becomes     reshape(transpose(group_norm(x)))
//
// It runs once transposes have sunk as far as they can. They then sink again, and this one cancels that of the next
// convolution.

namespace nnrt::detail {

inline Value as_group_norm(Value value) {
  const auto norm = value.made_by<op::Normalize>();
  if (!norm || !norm->center || value.shape().elements() == 0 || value.shape().product(norm->last, value.rank()) != 1)
    return {};
  const Value planes = is<op::Reshape>(value.operand(0)) ? value.operand(0).operand(0) : value.operand(0);
  const auto order = pending_order(planes);
  if (!order) return {};

  // The lines must be the groups of an image whose pixels lie `channels` apart.
  const Value image = permute(planes, *order);
  const View view = View::dense(image.type()).permuted(*order);
  const std::int64_t lines = value.shape().product(0, norm->first);
  const std::int64_t images = planes.dim(0), groups = lines / images, channels = view.strides[-1];
  if (lines % images != 0 || channels % groups != 0 || value.shape().elements() % (images * channels) != 0) return {};
  const Shape shape{images, value.shape().elements() / (images * channels), groups, channels / groups};
  const View wanted = View::dense({value.dtype(), shape}).permuted({0, 2, 3, 1});
  if (view.collapsed() != wanted.collapsed()) return {};
  const Value x = reshape(image, shape);
  return value.graph->add(op::GroupNorm{{}, norm->epsilon}, {x});
}

/// `takes(value)` says whether the best backend can run a group norm.
template <class Takes>
void recognize_group_norms(Graph& graph, Takes takes) {
  bool found = false;
  GraphEditor(graph).rewrite([&](Value value) {
    const Value normal = as_group_norm(value);
    if (!normal || !takes(normal)) return Value{};
    found = true;
    return reshape(transpose(normal, {0, 2, 3, 1}), value.shape());
  });
  if (found) sink_transposes(graph);
}

}  // namespace nnrt::detail
