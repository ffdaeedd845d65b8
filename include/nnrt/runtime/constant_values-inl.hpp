#pragma once

// The bodies of `ConstantValues`.

#include <array>
#include <bit>
#include <string>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "nnrt/core/build.hpp"
#include "nnrt/runtime/constant_values.hpp"

namespace nnrt::detail {

NNRT_FUNC ConstantValues::ConstantValues(const Network& network, ConstantIdentities& identities,
                                         std::vector<std::shared_ptr<const void>>& held)
    : network_(&network), identities_(network.graph.size()) {
  for (NodeId id = 0; id < network.graph.size(); ++id) {
    if (!network.graph[id].constant) continue;
    const auto identity = identities.by_recipe.get(recipe(id), [&] { return identities.next++; });
    identities_[id] = *identity;
    held.push_back(identity);
  }
}

/// glibc keeps freed memory that lies between blocks in use, and such holes are too small for a large constant. Without
/// this they would add to the peak of a load.
inline void release_freed_memory() {
#ifdef __GLIBC__
  ::malloc_trim(0);
#endif
}

NNRT_FUNC Tensor ConstantValues::value(NodeId id) {
  constexpr std::int64_t large_bytes = 8 << 20;
  const Node& node = network_->graph[id];
  const bool has_large_temporaries = node.operands.count > 0 && node.type.bytes() >= large_bytes;
  if (has_large_temporaries) release_freed_memory();
  Tensor result = evaluate(network_->graph, network_->weights, id, known_, [](NodeId) { return Tensor{}; });
  if (has_large_temporaries) release_freed_memory();
  return result;
}

NNRT_FUNC std::pair<NodeId, View> ConstantValues::origin(NodeId id) const {
  const Graph& graph = network_->graph;
  const auto* copy = std::get_if<op::Copy>(&graph[id].op);
  if (copy == nullptr) return {id, View::dense(graph[id].type)};
  const NodeId source = graph.operands(id)[0];
  return {source, copy->of(View::dense(graph[source].type))};
}

/// Appends the bytes of numbers and of `Dims`, so that different lists give different bytes.
template <class... Parts>
void append_bytes(std::string& bytes, const Parts&... parts) {
  const auto append = [&]<class T>(const T& part) {
    if constexpr (std::same_as<T, Dims>) {
      bytes += static_cast<char>(part.rank());
      bytes.append(reinterpret_cast<const char*>(part.begin()), part.rank() * sizeof(std::int64_t));
    } else {
      bytes.append(reinterpret_cast<const char*>(&part), sizeof part);
    }
  };
  (append(parts), ...);
}

/// Appends a primitive's attributes. Gives false for one that is too rare on constants to be listed here.
inline bool append_attributes(std::string& bytes, const Op& any) {
  if (const auto* copy = std::get_if<op::Copy>(&any)) {
    append_bytes(bytes, copy->axes, copy->steps, copy->starts);
  } else if (const auto* concat = std::get_if<op::Concat>(&any)) {
    append_bytes(bytes, concat->axis);
  } else if (const auto* pad = std::get_if<op::Pad>(&any)) {
    append_bytes(bytes, pad->mode, pad->before, pad->value.real, pad->value.integer);
  } else if (const auto* gather = std::get_if<op::Gather>(&any)) {
    append_bytes(bytes, gather->axis, gather->batch);
  } else if (const auto* reduce = std::get_if<op::Reduce>(&any)) {
    append_bytes(bytes, reduce->kind, reduce->first, reduce->last);
  } else if (const auto* sums = std::get_if<op::CumSum>(&any)) {
    append_bytes(bytes, sums->axis);
  } else if (const auto* product = std::get_if<op::MatMul>(&any)) {
    append_bytes(bytes, product->input_zero, product->weight_zero);
  } else {
    return std::holds_alternative<op::Elementwise>(any) || std::holds_alternative<op::Reshape>(any);
  }
  return true;
}

NNRT_FUNC std::string ConstantValues::recipe(NodeId id) {
  const Graph& graph = network_->graph;
  const Node& node = graph[id];
  std::string bytes;
  bytes.reserve(256);
  append_bytes(bytes, node.op.index(), node.type.dtype, node.type.shape, node.terms.count);

  const auto* source = std::get_if<op::Source>(&node.op);
  if (source != nullptr && source->kind == op::Source::parameter) {
    append_bytes(bytes, '@', look_up(graph, id, network_->weights).data().get());
  } else if (append_attributes(bytes, node.op)) {
    for (const auto& [fn, type, args, number] : graph.terms(id))
      append_bytes(bytes, fn, type, args, number.integer, number.real);
    for (const NodeId operand : graph.operands(id)) append_bytes(bytes, identities_[operand]);
  } else {
    const Tensor contents = value(id);
    (bytes += '=').append(reinterpret_cast<const char*>(contents.data().get()), contents.bytes().size());
  }
  return bytes;
}

}  // namespace nnrt::detail
