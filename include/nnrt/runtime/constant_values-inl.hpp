#pragma once

// The bodies of `ConstantValues`.

#include <array>
#include <bit>
#include <string>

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

NNRT_FUNC Tensor ConstantValues::value(NodeId id) {
  return evaluate(network_->graph, network_->weights, id, known_, [](NodeId) { return Tensor{}; });
}

NNRT_FUNC std::string ConstantValues::recipe(NodeId id) {
  const Graph& graph = network_->graph;
  const Node& node = graph[id];
  std::string bytes = text(node.op.index(), node.type, " ", graph.terms(id).size(), " ");
  const auto append = [&](const auto& values) {
    bytes.append(reinterpret_cast<const char*>(std::data(values)), std::size(values) * sizeof(*std::data(values)));
  };
  const auto* source = std::get_if<op::Source>(&node.op);
  if (source != nullptr && source->kind == op::Source::parameter) {
    return bytes + text("@", reinterpret_cast<std::uintptr_t>(look_up(graph, id, network_->weights).data().get()));
  }
  if (const auto* copy = std::get_if<op::Copy>(&node.op)) {
    bytes += text(copy->axes, copy->steps, copy->starts);
  } else if (const auto* concat = std::get_if<op::Concat>(&node.op)) {
    bytes += text(concat->axis, " ");
  } else if (!std::holds_alternative<op::Elementwise>(node.op) && !std::holds_alternative<op::Reshape>(node.op)) {
    bytes += '=';
    append(value(id).bytes());
    return bytes;
  }
  for (const auto& [fn, type, args, number] : graph.terms(id)) {
    append(std::array{static_cast<std::int64_t>(fn), static_cast<std::int64_t>(type), number.integer,
                      std::bit_cast<std::int64_t>(number.real)});
    append(args);
  }
  for (const NodeId operand : graph.operands(id)) append(std::array{identities_[operand]});
  return bytes;
}

}  // namespace nnrt::detail
