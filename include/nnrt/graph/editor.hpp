#pragma once

#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "nnrt/graph/graph.hpp"

// Applies the rules of passes to a graph, and removes the nodes that they leave unused.

namespace nnrt::detail {

/// The changes to a graph that only passes and the runtime make.
class GraphEditor {
 public:
  constexpr explicit GraphEditor(Graph& graph) : g_(graph) {}

  /// Offers each computed value, operands first, to `rule`, which gives an equal value built with the layer functions,
  /// or an empty one to leave it. A replacement is offered again if `repeat` is set. Use counts are exact at each
  /// offer.
  template <class Rule>
  constexpr void rewrite(Rule rule, bool repeat = false) {
    const NodeId count = g_.size();
    std::vector<NodeId> replacements(count, 0);  // clang cannot evaluate libstdc++ 12 without the value
    bool changed = false;
    for (NodeId id = 0; id < count; ++id) {
      NodeId& current = replacements[id] = id;
      if (changed) redirect_operands(id, replacements);
      if (g_[id].constant || g_[id].uses == 0 || g_[id].operands.count == 0) continue;
      g_.label_ = g_[id].label;
      for (bool again = true; again;) {
        const NodeId first_new = g_.size();
        const Value better = rule(Value{&g_, current});
        again = better && better.id != current;
        if (again) {
          node(better.id).uses += std::exchange(node(current).uses, 0);
          release(std::exchange(current, better.id));
        }
        for (NodeId added = g_.size(); added > first_new; --added) release(added - 1);
        changed = changed || g_.size() > count || again;
        again = again && repeat;
      }
    }
    if (!changed) return;
    for (Port& port : g_.outputs_) port.node = replacements[port.node];
    tidy();
  }

  /// Drops what no output needs, and orders the rest depth first, which keeps lifetimes short. It also forgets the
  /// names of values. It gives the memory that the nodes were in, for `reuse`.
  constexpr std::vector<Node> tidy() {
    constexpr NodeId unseen = ~NodeId{0};
    struct Visit {
      NodeId id = 0;
      std::uint32_t next_operand = 0;
    };
    std::vector<NodeId> renamed(g_.size(), unseen);
    std::vector<Visit> path(g_.size());
    std::vector<NodeId> order;
    order.reserve(g_.size());
    const auto keep = [&](NodeId root) {
      Visit* const bottom = path.data();
      Visit* top = bottom;
      if (renamed[root] == unseen) *top++ = {root, 0};
      while (top != bottom) {
        auto& [id, next] = top[-1];
        const Range operands = g_[id].operands;
        if (next == operands.count) {
          renamed.data()[id] = Graph::count(order);
          order.push_back(id);
          node(id).uses = 0;
          --top;
        } else if (NodeId& operand = g_.operands_.data()[operands.first + next]; renamed.data()[operand] == unseen) {
          *top++ = {operand, 0};
        } else {
          ++node(operand).uses;
          operand = renamed.data()[operand];
          ++next;
        }
      }
      return renamed[root];
    };
    for (Port& port : g_.inputs_) port.node = keep(port.node);
    for (Port& port : g_.outputs_) ++node(order[port.node = keep(port.node)]).uses;
    g_.names_.clear();
    g_.label_ = {};

    std::vector<Node> kept;
    kept.reserve(order.size() + order.size() / 2);  // with room for what the next pass adds
    for (const NodeId id : order) kept.push_back(g_[id]);
    return std::exchange(g_.nodes_, std::move(kept));
  }

  /// Lets an empty graph grow in `memory`. Nodes are large, so fresh memory for thousands of them is slow to get.
  constexpr void reuse(std::vector<Node> memory) {
    memory.clear();
    g_.nodes_ = std::move(memory);
  }
  constexpr std::vector<Node> take_memory() { return std::move(g_.nodes_); }

  /// Turns a one-element constant into a number that passes can read.
  constexpr void set_scalar(NodeId id, Scalar value) {
    g_.terms_.push_back({Fn::constant, g_[id].type.dtype, {}, value});
    node(id).op = op::Elementwise{};
    node(id).operands = {};
    node(id).inputs = 0;
    node(id).terms = {Graph::count(g_.terms_) - 1, 1};
  }

  /// A value that the runtime supplies and that is no input of the network, such as what a loop's body reads.
  constexpr Value placeholder(const TensorType& type) { return g_.source({{}, op::Source::input}, type, g_.label_); }

  constexpr void set_backend(NodeId id, std::size_t backend) { node(id).backend = static_cast<std::uint8_t>(backend); }
  constexpr void set_label(NodeId id, Range label) { node(id).label = label; }
  constexpr void link_state(const StateLink& link) { g_.states_.push_back(link); }

  /// Everything that a tidy graph holds, for copying it to and from constant tables.
  constexpr auto pools() const {
    return std::tie(g_.nodes_, g_.operands_, g_.terms_, g_.text_, g_.literals_, g_.inputs_, g_.outputs_, g_.states_);
  }

 private:
  constexpr Node& node(NodeId id) { return g_.nodes_.data()[id]; }

  constexpr void redirect_operands(NodeId id, const std::vector<NodeId>& replacements) {
    NodeId* operand = g_.operands_.data() + g_[id].operands.first;
    for (std::uint32_t left = g_[id].operands.count; left > 0; --left, ++operand) *operand = replacements[*operand];
  }

  /// If nothing uses `id`, takes it off the use counts of its operands, and repeats that for any that reach zero.
  constexpr void release(NodeId id) {
    if (g_[id].uses != 0) return;
    for (dying_.push_back(id); !dying_.empty();) {
      const NodeId dead = dying_.back();
      dying_.pop_back();
      for (const NodeId operand : g_.operands(dead)) {
        if (--node(operand).uses == 0) dying_.push_back(operand);
      }
      node(dead).operands.count = 0;
    }
  }

  Graph& g_;
  std::vector<NodeId> dying_;
};

}  // namespace nnrt::detail
