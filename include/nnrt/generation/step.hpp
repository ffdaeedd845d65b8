// Cuts the graph for a few more tokens out of the graph for a whole sequence.
//
//     in the whole sequence                          in one step
//     a value with a row for each token              the rows of the new tokens; after the last attention, one row
//     a constant with a row for each position        the rows at their positions, picked as it runs
//     attention among the tokens                     `op::CachedAttention`
//     what follows from the given inputs alone       an input, which is computed once for each sequence
//
// No shape depends on how many tokens came before, so one plan serves every step of the same size.

#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "nnrt/generation/sequence_graph.hpp"

namespace nnrt::detail {

/// An input of a step, other than its tokens.
struct StepInput {
  TensorType type;
  Value source = {};     ///< the value of the whole sequence that it holds; empty for a cache
  bool by_head = false;  ///< it is keys or values with their heads in front, so that each head is contiguous
};

inline Value swap_tokens_and_heads(Value x) { return transpose(x, {0, 2, 1, 3}); }

class StepBuilder {
 public:
  /// `batch` is i32 [2, T]: the tokens, and their positions. `input` gives the other inputs, always in the same order.
  StepBuilder(SequenceGraph& sequence, Network& network, Value batch, bool half_cache,
              std::function<Value(const StepInput&)> input)
      : sequence_(sequence),
        input_(std::move(input)),
        half_cache_(half_cache),
        excerpt_(sequence.network, sequence.same, network, [this](Value value) { return leaf(value); }),
        positions_(select(batch, 0, 1)),
        last_position_(slice(positions_, 0, batch.dim(1) - 1, 1)),
        built_(sequence.facts.size()) {
    built_[sequence.tokens().id] = cast(slice(batch, 0, 0, 1), sequence.tokens().dtype());
  }

  /// The logits after the last token, as f32 [vocabulary].
  Value build() {
    for (NodeId id = 0; id < built_.size(); ++id) {
      const Value value{&sequence_.network.graph, id};
      if (!sequence_.facts[id].follows_tokens || built_[id]) continue;
      built_[id] = sequence_.is_self_attention(value) ? attend_with_cache(value) : rebuild(value);
    }
    const Value logits = sequence_.logits();
    return cast(reshape(operand(logits, sequence_.facts[logits.id].axis, false), {logits.dim(-1)}), f32);
  }

 private:
  Value leaf(Value value) {
    return sequence_.facts[value.id].follows_tokens ? built_[value.id] : input_({value.type(), value});
  }

  /// The rows of `value` along `axis` for all the new tokens, or else for the last.
  Value operand(Value value, int axis, bool all) {
    if (sequence_.facts[value.id].axis == no_axis) return excerpt_.rows(value, axis, all ? positions_ : last_position_);
    const Value rows = built_[value.id];
    return all ? rows : slice(rows, axis, rows.dim(axis) - 1, 1);
  }

  Value rebuild(Value value) {
    const SequenceGraph::Facts& facts = sequence_.facts[value.id];
    std::vector<Value> operands = operands_of(value);
    std::vector<int> axes;
    for (const Value one : operands) axes.push_back(sequence_.facts[one.id].axis);
    if (facts.axis != no_axis) axes = operand_axes(value, facts.axis).value_or(axes);

    for (std::size_t i = 0; i < operands.size(); ++i) {
      const Value one = operands[i];
      const bool attended = is<op::Attention>(value) && (i == 1 || i == 2) && !one.is_constant();
      operands[i] = attended
                        ? swap_tokens_and_heads(input_({{one.dtype(), one.shape().permuted({0, 2, 1, 3})}, one, true}))
                        : operand(one, axes[i], facts.feeds_cache);
    }
    const std::int64_t count = facts.feeds_cache ? positions_.dim(0) : 1;
    return excerpt_.rebuild(value, operands,
                            facts.axis == no_axis ? value.shape() : value.shape().with(facts.axis, count));
  }

  Value attend_with_cache(Value value) {
    const SequenceGraph::CausalMask& mask = sequence_.mask_of(value);
    const op::CachedAttention op{
        {}, std::get<op::Attention>(node_of(value).op).scale, mask.window, half_cache_ ? f16 : f32};
    std::vector<Value> operands;
    for (std::size_t i = 0; i < 3; ++i) operands.push_back(built_[value.operand(i).id]);
    for (std::size_t i = 1; i < 3; ++i)
      operands.push_back(input_({{op.cached, {operands[i].dim(2), sequence_.length(), operands[i].dim(3)}}}));
    operands.push_back(slice(positions_, 0, 0, 1));
    if (mask.adds_more) operands.push_back(excerpt_.rows(value.operand(3), 2, positions_));
    Graph& graph = *positions_.graph;
    graph.label(sequence_.network.graph.text(node_of(value).label));
    return graph.add(op, operands);
  }

  SequenceGraph& sequence_;
  std::function<Value(const StepInput&)> input_;
  bool half_cache_;
  Excerpt excerpt_;
  Value positions_;
  Value last_position_;
  std::vector<Value> built_;  ///< by node, for those that follow the tokens
};

}  // namespace nnrt::detail
