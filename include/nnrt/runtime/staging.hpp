// Traces a model's body, and makes a stage of each part of the graph that has to run before the rest is known.

#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "nnrt/graph/editor.hpp"
#include "nnrt/runtime/cut.hpp"
#include "nnrt/runtime/stage.hpp"

namespace nnrt::detail {

inline void add_extra_outputs(Graph& graph, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    const auto named = [&](const Port& port) { return graph.text(port.name) == name; };
    const auto found = std::ranges::find_if(graph.names(), named);
    if (found == graph.names().end())
      throw Error(ErrorCode::invalid_argument, "the model has no value named '", name, "'");
    graph.output(name, {&graph, found->node});
  }
}

inline void link_states(Graph& graph, const std::map<std::string, std::string>& states) {
  const auto index_of = [&](std::span<const Port> ports, std::string_view kind, const std::string& name) {
    const auto found = std::ranges::find(ports, name, [&](const Port& port) { return graph.text(port.name); });
    if (found == ports.end()) throw Error(ErrorCode::invalid_argument, "the model has no ", kind, " '", name, "'");
    return static_cast<std::uint32_t>(found - ports.begin());
  };
  for (const auto& [input, output] : states) {
    const StateLink link{index_of(graph.inputs(), "input", input), index_of(graph.outputs(), "output", output), 0};
    const TensorType& now = graph[graph.inputs()[link.input].node].type;
    const TensorType& next = graph[graph.outputs()[link.output].node].type;
    if (now != next) {
      throw Error(ErrorCode::invalid_argument, "the state '", input, "' is ", now, ", but '", output, "' is ", next);
    }
    GraphEditor(graph).link_state(link);
  }
}

/// The stages of one run, in order.
class StagePath {
 public:
  virtual ~StagePath() = default;

  /// The stage at `position`, if the run has got that far.
  virtual const Stage* at(std::size_t position) const = 0;

  /// Appends the stage that `make` gives, and runs it.
  virtual const Stage& extend(const std::function<std::unique_ptr<Stage>()>& make) = 0;
};

/// One trace. A body builds the same graph each time that it gets the same decisions, so a stage that an earlier trace
/// made fits this one too, down to the numbers of its nodes.
class Staging final : public Tracer {
 public:
  Staging(Machine& machine, StagePath& path, const LoadOptions& options, const Limits& limits, bool on_backends)
      : machine_(machine), path_(path), options_(options), network_(Graph(limits), {}) {
    GraphEditor(network_.graph).reuse(std::move(machine.spare_nodes));
    trace_of(network_) = {this, on_backends, !options.extra_outputs.empty(), options.seed, true};
  }

  ~Staging() override {
    if (position_ > 0) machine_.spare_nodes = GraphEditor(network_.graph).take_memory();
  }
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;

  /// With `may_be_whole`, a network that nothing has cut is given as it is, and makes no stage.
  std::optional<Network> trace(const Model& model, std::span<const TensorType> inputs, bool may_be_whole) {
    Graph& graph = network_.graph;
    build(model, inputs, network_);
    add_extra_outputs(graph, options_.extra_outputs);
    link_states(graph, options_.states);
    if (position_ == 0 && may_be_whole) {
      machine_.spare_nodes = GraphEditor(graph).tidy();
      return Network(std::move(graph), std::move(network_.weights));
    }
    next_stage([&] { return last_stage(); });
    return std::nullopt;
  }

  Tensor decide(Value value) override {
    if (const auto known = decided_.find(value.id); known != decided_.end()) return known->second;
    const Stage& stage = next_stage([&] { return deciding_stage(value.id); });
    if (stage.decision.type() != value.type()) throw not_repeatable();
    return decided_[value.id] = stage.decision.copy();
  }

  std::vector<Value> run(const Loop& whole) override {
    const Loop loop = without_idle_counter(whole);
    next_stage([&] { return stage_before(loop); });
    const Held outside = held_;
    const Stage& stage = next_stage([&] { return body_stage(loop); });
    if (!stage.loop) throw not_repeatable();
    held_ = outside;

    const std::int64_t trips = stage.decides ? stage.decision.values<std::int64_t>()[0] : loop.trips;
    std::vector<Value> scans;
    for (const auto& [slice, port] : stage.loop->scans) {
      scans.push_back(GraphEditor(network_.graph).placeholder({slice.type.dtype, Shape{trips} + slice.type.shape}));
      hold(scans.back().id, port);
    }
    return scans;
  }

 private:
  static Error not_repeatable() {
    return Error(ErrorCode::invalid_model, "the model's body built two different graphs from the same decisions");
  }

  /// The last carried tensor counts the trips. Many bodies never look at it.
  Loop without_idle_counter(Loop loop) const {
    const Value counter = loop.carried.back().current;
    const auto hands_on = [&](const Loop::Carried& carried) { return carried.next == counter; };
    const bool read = network_.graph[counter.id].uses > 1 || std::ranges::count(loop.scanned, counter) > 0 ||
                      std::ranges::any_of(loop.carried, hands_on);
    if (!read) loop.carried.pop_back();
    return loop;
  }

  /// The stage that has run at this position already, or else the one that `make` gives.
  const Stage& next_stage(const std::function<std::unique_ptr<Stage>()>& make) {
    hold_inputs();
    const Stage* stage = path_.at(position_++);
    if (stage == nullptr) stage = &path_.extend(make);
    for (const Stage::Operand& output : stage->outputs) {
      if (output.node >= network_.graph.size() || network_.graph[output.node].type != output.type)
        throw not_repeatable();
      hold(output.node, output.port);
    }
    return *stage;
  }

  /// A body may add states as it goes, so this is done before each stage.
  void hold_inputs() {
    const std::span<const Port> inputs = network_.graph.inputs();
    if (inputs_held_ == inputs.size()) return;
    const std::vector<PortName> names = port_names(network_.graph);
    for (; inputs_held_ < inputs.size(); ++inputs_held_) {
      hold(inputs[inputs_held_].node, machine_.find(names[inputs_held_]));
    }
  }

  void hold(NodeId id, PortId port) {
    held_.emplace(id, port);
    taken_.insert(port);
  }

  /// A tensor that no earlier stage of this run uses.
  PortId temporary() {
    for (;;) {
      const PortId port = machine_.find({PortName::temporary, temporaries_++});
      if (taken_.insert(port).second) return port;
    }
  }

  Stage::Operand operand(NodeId id, PortId port) const { return {id, port, network_.graph[id].type}; }

  /// Plans the stage, whose outputs are listed already.
  void plan(Stage& stage, const std::set<NodeId>& nodes) {
    std::vector<NodeId> outputs;
    for (const Stage::Operand& output : stage.outputs) outputs.push_back(output.node);
    Part part = cut_out(network_, held_, nodes, outputs);
    std::vector<PortId> ports;
    for (const NodeId id : part.inputs) ports.push_back(stage.inputs.emplace_back(operand(id, held_.at(id))).port);
    for (const Stage::Operand& output : stage.outputs) ports.push_back(output.port);
    if (!outputs.empty()) stage.plan = machine_.prepare(std::move(part.network), std::move(ports));
  }

  /// A stage whose first outputs are `targets`, each in a tensor of its own. The rest are what is worth keeping. The
  /// first `overwritten` targets do not count as kept.
  std::unique_ptr<Stage> stage_for(std::vector<NodeId> targets, std::size_t overwritten = 0) {
    const Graph& graph = network_.graph;
    const std::set<NodeId> nodes = nodes_for(graph, held_, targets);
    std::vector<NodeId> live;
    const std::vector<Lifetimes*>& hints = trace_of(network_).lifetimes;
    for (Lifetimes* hint : hints) hint->list(live);
    if (hints.empty()) live = guess_live(graph, held_, targets);
    for (const Port& state : graph.outputs()) live.push_back(state.node);
    for (const NodeId id : nodes_to_keep(graph, held_, nodes, live)) {
      if (std::ranges::count(std::span(targets).subspan(overwritten), id) == 0) targets.push_back(id);
    }

    auto stage = std::make_unique<Stage>();
    for (const NodeId id : targets) stage->outputs.push_back(operand(id, temporary()));
    plan(*stage, nodes);
    return stage;
  }

  std::unique_ptr<Stage> deciding_stage(NodeId id) {
    const auto there = held_.find(id);
    std::unique_ptr<Stage> stage = there == held_.end() ? stage_for({id}) : std::make_unique<Stage>();
    if (there != held_.end()) stage->inputs.push_back(operand(id, there->second));
    stage->decides = true;
    stage->deciding = there == held_.end() ? stage->outputs[0].port : there->second;
    stage->decision = Tensor::uninitialized(network_.graph[id].type);
    return stage;
  }

  static std::vector<NodeId> results_of(const Loop& loop) {
    std::vector<NodeId> results;
    for (const Loop::Carried& carried : loop.carried) {
      if (carried.next != carried.current) results.push_back(carried.next.id);
    }
    for (const Value slice : loop.scanned) results.push_back(slice.id);
    return results;
  }

  /// Gives the carried tensors their first values, and computes what the body reads that is the same in every trip.
  std::unique_ptr<Stage> stage_before(const Loop& loop) {
    const Graph& graph = network_.graph;
    std::set<NodeId> varying;
    std::vector<NodeId> targets;
    for (const Loop::Carried& carried : loop.carried) {
      varying.insert(carried.current.id);
      targets.push_back(carried.first.id);
    }
    const std::vector<NodeId> results = results_of(loop);
    for (const NodeId id : nodes_for(graph, held_, results)) {
      const auto varies = [&](NodeId operand) { return varying.contains(operand); };
      if (std::ranges::any_of(graph.operands(id), varies)) varying.insert(id);
    }
    walk_back(graph, results, [&](NodeId id) {
      if (!varying.contains(id) && !graph[id].constant && !held_.contains(id)) targets.push_back(id);
      return varying.contains(id);
    });

    std::unique_ptr<Stage> stage = stage_for(targets, loop.carried.size());
    // The loop overwrites these tensors, so they hold the placeholders and not the first values.
    for (std::size_t i = 0; i < loop.carried.size(); ++i) stage->outputs[i].node = loop.carried[i].current.id;
    return stage;
  }

  std::unique_ptr<Stage> body_stage(const Loop& loop) {
    auto stage = std::make_unique<Stage>();
    const std::vector<NodeId> results = results_of(loop);
    for (const NodeId id : results) stage->outputs.push_back(operand(id, temporary()));
    plan(*stage, nodes_for(network_.graph, held_, results));

    auto result = stage->outputs.begin();
    for (const Loop::Carried& carried : loop.carried) {
      const PortId port = held_.at(carried.current.id);
      stage->inputs.push_back(operand(carried.current.id, port));
      if (carried.next != carried.current) stage->handovers.push_back({*result++, port});
    }
    stage->loop = {loop.trips};
    if (loop.conditional) stage->loop->condition = held_.at(loop.carried[0].current.id);
    while (result != stage->outputs.end()) stage->loop->scans.push_back({*result++, temporary()});
    stage->decides = loop.conditional && !loop.scanned.empty();
    stage->decision = Tensor(i64, {});
    return stage;
  }

  std::unique_ptr<Stage> last_stage() {
    const Graph& graph = network_.graph;
    const std::vector<PortName> names = port_names(graph);
    auto stage = std::make_unique<Stage>();
    std::vector<NodeId> targets;
    for (const Port& output : graph.outputs()) {
      stage->outputs.push_back(operand(output.node, machine_.find(names[graph.inputs().size() + targets.size()])));
      targets.push_back(output.node);
    }
    plan(*stage, nodes_for(graph, held_, targets));
    for (const StateLink& link : graph.states()) {
      stage->handovers.push_back({stage->outputs[link.output], machine_.find(names[link.input])});
    }
    stage->last = true;
    return stage;
  }

  Machine& machine_;
  StagePath& path_;
  const LoadOptions& options_;
  Network network_;

  std::size_t position_ = 0;  ///< of the next stage in the path
  Held held_;
  std::size_t inputs_held_ = 0;
  std::unordered_set<PortId> taken_;
  std::size_t temporaries_ = 0;
  std::map<NodeId, Tensor> decided_;
};

}  // namespace nnrt::detail
