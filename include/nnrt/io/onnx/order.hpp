#pragma once

#include <algorithm>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "nnrt/io/onnx/proto.hpp"

// Works out how the nodes of a parsed graph depend on each other.

namespace nnrt::detail::onnx {

/// Walks backwards from the outputs of a sorted graph, and marks the nodes that they depend on.
inline void mark_needed(GraphProto& graph) {
  std::unordered_set<std::string_view> wanted;
  for (const ValueInfo& output : graph.outputs) wanted.insert(output.name);
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    node->needed =
        std::ranges::any_of(node->outputs, [&](auto name) { return !name.empty() && wanted.contains(name); });
    if (!node->needed) continue;
    wanted.insert(node->inputs.begin(), node->inputs.end());
    for (const Attribute& attribute : node->attributes) {
      if (attribute.graph) wanted.insert(attribute.graph->captures.begin(), attribute.graph->captures.end());
    }
  }
}

/// Numbers the names that a sorted graph uses, and finds the last reader of each.
inline void number_values(GraphProto& graph) {
  const auto number = [&](std::string_view name, std::size_t reader = 0) {
    const auto [entry, is_new] = graph.value_numbers.emplace(name, graph.values.size());
    if (is_new) graph.values.push_back({name});
    std::size_t& last = graph.values[entry->second].last_reader;
    last = std::max(last, reader);
    return entry->second;
  };
  for (const ValueInfo& input : graph.inputs) number(input.name);
  for (const ValueInfo& output : graph.outputs) number(output.name, graph.nodes.size());
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    NodeProto& node = graph.nodes[i];
    const std::size_t reader = node.needed && node.type != "Shape" && node.type != "Size" ? i : 0;
    for (const std::string_view name : node.inputs) node.value_numbers.push_back(number(name, reader));
    for (const std::string_view name : node.outputs) node.value_numbers.push_back(number(name));
    for (const Attribute& attribute : node.attributes) {
      if (!attribute.graph) continue;
      for (const std::string_view name : attribute.graph->captures) number(name, reader);
    }
  }
}

/// Puts each node after those that it reads, and finds the graph's captures. The standard asks for that order, but
/// converters that append casts do not keep it.
inline void sort_nodes(GraphProto& graph) {
  const std::size_t count = graph.nodes.size();
  const std::size_t given = count;  // stands for the producer of what no node makes
  std::unordered_map<std::string_view, std::size_t> producers{{"", given}};
  for (const ValueInfo& input : graph.inputs) producers.emplace(input.name, given);
  for (const auto& entry : graph.initializers) producers.emplace(entry.first, given);
  for (const auto& entry : graph.unreadable) producers.emplace(entry.first, given);
  for (std::size_t i = 0; i < count; ++i) {
    for (const std::string_view name : graph.nodes[i].outputs) {
      if (!producers.emplace(name, i).second && !name.empty()) {
        throw Error(ErrorCode::invalid_model, "the value '", name, "' is defined twice");
      }
    }
  }
  const auto producer = [&](std::string_view name) {
    const auto [entry, unknown] = producers.emplace(name, given);
    if (unknown) graph.captures.push_back(name);
    return entry->second;
  };

  std::vector<NodeProto> sorted;
  std::vector<std::size_t> missing(count);
  std::vector<std::vector<std::size_t>> waiting(count);
  std::vector<bool> placed(count + 1);
  placed[given] = true;
  for (std::size_t i = 0; i < count; ++i) {
    const auto wait_for = [&](const std::vector<std::string_view>& names) {
      for (const std::string_view name : names) {
        if (const std::size_t source = producer(name); !placed[source]) {
          waiting[source].push_back(i);
          ++missing[i];
        }
      }
    };
    wait_for(graph.nodes[i].inputs);
    for (const Attribute& attribute : graph.nodes[i].attributes) {
      if (attribute.graph) wait_for(attribute.graph->captures);
    }
    for (std::vector<std::size_t> ready(missing[i] == 0 ? 1 : 0, i); !ready.empty();) {
      const std::size_t next = ready.back();
      ready.pop_back();
      placed[next] = true;
      sorted.push_back(std::move(graph.nodes[next]));
      for (const std::size_t user : waiting[next]) {
        if (--missing[user] == 0) ready.push_back(user);
      }
    }
  }
  for (std::size_t i = 0; i < count; ++i) {
    if (!placed[i]) throw Error(ErrorCode::invalid_model, "the graph has a cycle (at ", graph.nodes[i].label(), ")");
  }
  for (const ValueInfo& output : graph.outputs) producer(output.name);
  graph.nodes = std::move(sorted);
  mark_needed(graph);
  number_values(graph);
}

}  // namespace nnrt::detail::onnx
