// The graph of a decoder that reads a whole sequence at once, with an empty cache, and what is known of its nodes.
//
// The attention mask and the positions are constants in this graph. So whatever the model makes of them, be it a
// rotation, a learned table, a bias or a window, is a constant with a row for each position. If the rest of the graph
// treats tokens apart, except in causal attention, then step.hpp can cut any few tokens out of it.

#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <random>
#include <utility>
#include <vector>

#include "nnrt/generation/decoder.hpp"
#include "nnrt/generation/excerpt.hpp"
#include "nnrt/passes/merge_projections.hpp"
#include "nnrt/passes/share_heads.hpp"
#include "nnrt/runtime/constant_values.hpp"
#include "nnrt/runtime/lower.hpp"

namespace nnrt::detail {

/// How much lower than a query's own score a mask must put a key for its weight to be zero.
inline constexpr float hiding_score = 1000;

/// A concat without its empty parts, such as the past of a cache.
inline Value without_empty_parts(Value value) {
  const auto join = value.made_by<op::Concat>();
  std::vector<Value> parts = join ? operands_of(value) : std::vector<Value>();
  const auto empty = [](Value part) { return part.shape().elements() == 0; };
  return std::erase_if(parts, empty) > 0 && !parts.empty() ? concat(parts, join->axis) : Value{};
}

/// Scores with where(seen, x, -huge) as x + where(seen, 0, -huge), which is what `recognize_attention` looks for. Their
/// softmax is the same, since causal attention hides no whole row.
inline Value with_added_mask(Value scores, int depth = 2) {
  if (const auto choice = arguments_of(scores, Fn::select);
      choice && choice->a.value && choice->a.value.is_constant()) {
    const auto hides = [](const Argument& side) { return !side.value && side.number.real <= -2 * hiding_score; };
    const auto added = [&](Value x, Argument b, Argument c) {
      return x + cast(where(choice->a.value, b, c), x.dtype());
    };
    if (choice->b.value && hides(choice->c)) return added(choice->b.value, 0, -infinity);
    if (choice->c.value && hides(choice->b)) return added(choice->c.value, -infinity, 0);
  }
  const WithConstant sum = depth > 0 ? with_constant(scores, Fn::add) : WithConstant{};
  const Value inner = sum.value ? with_added_mask(sum.value, depth - 1) : Value{};
  return inner ? apply(Fn::add, {inner, sum.constant}) : inner;
}

class SequenceGraph {
 public:
  struct Facts {
    bool follows_tokens = false;
    bool feeds_cache = false;  ///< or else only the last position of it is needed
    int axis = no_axis;        ///< the one that counts tokens
  };

  /// What the mask of an attention among the tokens does beyond being causal.
  struct CausalMask {
    std::int64_t window = 0;
    bool adds_more = false;
  };

  /// Traces the model for `length` tokens. The given inputs stay inputs.
  static Network trace(const DecoderPorts& ports, const Weights& given, std::int64_t length) {
    const Model& model = ports.model();
    Limits limits = limits_of(model);
    limits.tensor_bytes = std::int64_t{1} << 56;  // the scores of all tokens are never stored
    Network network(Graph(limits), {});
    trace_of(network).defers = true;
    std::vector<Value> arguments;
    for (const TensorInfo& input : model.inputs()) {
      const DecoderPorts::Role role = ports.role(arguments.size());
      arguments.push_back(
          role == DecoderPorts::tokens ? network.graph.input(input.name, input.dtype, {1, length})
          : role == DecoderPorts::given
              ? network.graph.input(input.name, given.at(input.name).dtype(), given.at(input.name).shape())
              : network.constant(ports.standard_value(arguments.size(), 0, length)));
    }
    network.graph.output("logits", model.call(network, arguments)[ports.logits()]);
    return Network(std::move(network.graph), std::move(network.weights));
  }

  /// Throws if the tokens of `traced` cannot be taken a few at a time.
  SequenceGraph(Network traced, const DecoderPorts& ports, const Passes& passes) : network(std::move(traced)) {
    Graph& graph = network.graph;
    tokens_name_ = ports.model().inputs()[ports.input_for(DecoderPorts::tokens)].name;
    GraphEditor(graph).tidy();
    GraphEditor(graph).rewrite(without_empty_parts);
    recognize(network);
    GraphEditor(graph).rewrite([](Value value) {
      const Value scores = is<op::Softmax>(value) ? with_added_mask(value.operand(0)) : Value{};
      return scores ? with_operands(value, {scores}, value.shape()) : scores;
    });
    recognize(network);
    if (passes.merge_projections) {
      merge_projections(graph);
      merge_gates(graph);
    }
    find_followers();
    GraphEditor(graph).rewrite([&](Value value) { return with_shared_heads(value); });
    find_followers();
    find_equal_constants();

    for (NodeId id = 0; id < graph.size(); ++id) {
      if (facts[id].follows_tokens) facts[id].axis = token_axis({&graph, id});
    }
    for (NodeId id = graph.size(); id-- > 0;) {
      if (is_self_attention({&graph, id})) facts[id].feeds_cache = true;
      for (const NodeId operand : graph.operands(id)) facts[operand].feeds_cache |= facts[id].feeds_cache;
    }
    const Value last = logits();
    if (facts[last.id].axis == no_axis || facts[last.id].axis == last.rank() - 1 ||
        last.shape().elements() != length() * last.dim(-1)) {
      throw Error(ErrorCode::unsupported, "the logits ", last.shape(), " do not have one row for each token");
    }
  }
  SequenceGraph(const SequenceGraph&) = delete;
  SequenceGraph& operator=(const SequenceGraph&) = delete;

  Value tokens() {
    const auto inputs = network.graph.inputs();
    const auto name = [&](const Port& port) { return network.graph.text(port.name); };
    return {&network.graph, std::ranges::find(inputs, tokens_name_, name)->node};
  }
  Value logits() { return {&network.graph, network.graph.outputs()[0].node}; }
  std::int64_t length() { return tokens().dim(1); }

  /// Whether `value` is an attention whose keys come from the tokens. Those may have fewer heads than its queries.
  bool is_self_attention(Value value) const {
    return is<op::Attention>(value) && facts[value.operand(1).id].follows_tokens;
  }
  const CausalMask& mask_of(Value attention) const { return masks_.at(same[attention.operand(3).id]); }

  Network network;
  std::vector<Facts> facts;
  std::vector<NodeId> same;  ///< for each node, the first with the same value. Layers often repeat their constants.

 private:
  [[noreturn]] void refuse(Value value, std::string_view cause) const {
    throw Error(ErrorCode::unsupported, "the ", name_of(node_of(value).op), " of '",
                network.graph.text(node_of(value).label), "' ", cause);
  }

  void find_followers() {
    const Graph& graph = network.graph;
    facts.assign(graph.size(), {});
    facts[tokens().id].follows_tokens = true;
    for (NodeId id = 0; id < graph.size(); ++id) {
      for (const NodeId operand : graph.operands(id)) facts[id].follows_tokens |= facts[operand].follows_tokens;
    }
  }

  Value with_shared_heads(Value value) const {
    if (!is<op::Attention>(value) || !facts[value.id].follows_tokens) return {};
    std::vector<Value> operands = operands_of(value);
    if (operands[1].id < facts.size() && !facts[operands[1].id].follows_tokens) return {};
    const SharedHeads shared = shared_heads(operands[1], operands[2]);
    operands[1] = shared.keys;
    operands[2] = shared.values;
    return shared.group > 1 ? with_operands(value, operands, value.shape()) : Value{};
  }

  void find_equal_constants() {
    ConstantIdentities identities;
    std::vector<std::shared_ptr<const void>> held;
    const ConstantValues constants(network, identities, held);
    std::map<std::uint64_t, NodeId> firsts;
    for (NodeId id = 0; id < network.graph.size(); ++id)
      same.push_back(network.graph[id].constant ? firsts.emplace(constants.identity(id), id).first->second : id);
  }

  int token_axis(Value value) {
    if (value == tokens()) return 1;
    if (is_self_attention(value)) return check_self_attention(value);
    std::vector<int> known;
    for (const Value operand : operands_of(value)) known.push_back(facts[operand.id].axis);
    if (std::ranges::count(known, no_axis) == std::ssize(known)) return no_axis;
    for (int axis = 0; axis < value.rank(); ++axis) {
      const auto axes = value.dim(axis) == length() ? operand_axes(value, axis) : std::nullopt;
      const auto agrees = [](int source, int has) { return has == no_axis || has == source; };
      if (axes && std::ranges::equal(*axes, known, agrees)) return axis;
    }
    // Dynamic quantisation takes the range of all the tokens of one call, whichever those are.
    const auto reduce = value.made_by<op::Reduce>();
    if (reduce && (reduce->kind == op::Reduce::min || reduce->kind == op::Reduce::max) && value.shape().elements() == 1)
      return no_axis;
    refuse(value, "mixes tokens in another way than plain attention does");
  }

  int check_self_attention(Value value) {
    const std::vector<Value> operands = operands_of(value);
    const auto by_token = [&](Value x) { return facts[x.id].axis == 1 && x.dim(0) == 1; };
    if (!std::ranges::all_of(std::span(operands).first(3), by_token)) refuse(value, "does not go along the tokens");
    if (operands.size() < 4 || !operands[3].is_constant() || operands[3].shape().slice(2) != Shape{length(), length()})
      refuse(value, "has no mask that follows from the positions alone");
    if (!masks_.contains(same[operands[3].id])) masks_[same[operands[3].id]] = examine_mask(value);
    return 1;
  }

  /// A whole mask can take gigabytes, so this looks at its first and last rows and at some between them.
  CausalMask examine_mask(Value attention) {
    const auto size = static_cast<std::int32_t>(length());
    std::vector<std::int32_t> queries{size - 1, size - 2, 0, 1};
    for (std::minstd_rand random; queries.size() < 16;) queries.push_back(static_cast<std::int32_t>(random() % size));
    Network sample(Graph(network.graph.limits()), {});
    const Value picked =
        Excerpt(network, same, sample).rows(attention.operand(3), 2, sample.graph.literal({16}, queries));
    const std::vector<float> rows = sample.evaluate(picked).to<float>();

    CausalMask mask{std::count(rows.begin(), rows.begin() + size, 0.0F)};
    for (std::size_t row = 0; row * size < rows.size(); ++row) {
      const float* scores = rows.data() + row * size;
      const std::int32_t query = queries[row % queries.size()];
      for (std::int32_t key = 0; key < size; ++key) {
        const bool hidden = scores[key] <= scores[query] - hiding_score;
        if (key > query && !hidden) refuse(attention, "lets a token see later ones");
        mask.adds_more |= key > query || key <= query - mask.window ? !hidden : scores[key] != 0;
      }
    }
    if (mask.adds_more || mask.window == size) mask.window = 0;
    return mask;
  }

  std::string tokens_name_;
  std::map<NodeId, CausalMask> masks_;
};

}  // namespace nnrt::detail
