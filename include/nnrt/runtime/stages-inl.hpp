// The bodies of `Stages`: follows the tree of stages, and grows it.

#pragma once

#include <algorithm>
#include <memory>
#include <unordered_set>
#include <utility>
#include <vector>

#include "nnrt/core/build.hpp"
#include "nnrt/runtime/staging.hpp"

namespace nnrt::detail {

class Stages::Tree final : StagePath {
 public:
  Tree(Machine& machine, const Model& model, const LoadOptions& options, std::vector<TensorType> inputs)
      : machine_(machine), model_(model), options_(options), inputs_(std::move(inputs)) {}

  std::optional<Network> plan_ahead(const Weights& known, const Weights& fresh) {
    Ahead ahead{known, fresh};
    if (machine_.starts_with_data && known.empty() && stages_.empty()) {
      // Tracing now would settle nothing, and the run would only do it again.
      prepare_inputs(ahead);
      empty_outputs();
      return std::nullopt;
    }
    std::optional<Network> whole = follow(&ahead);
    machine_.starts_with_data = path_.size() == 1 && path_[0]->decides && known.empty();
    if (!whole && (path_.empty() || !path_.back()->last)) empty_outputs();
    return whole;
  }

  void run() { follow(nullptr); }

  const std::vector<Stage*>& path() const { return path_; }
  Machine& machine() const { return machine_; }

 private:
  /// The tree keeps at most this many stages beside those of the last run.
  static constexpr std::size_t spare_stages = 64;

  /// The state of planning ahead, when only some inputs have their contents.
  struct Ahead {
    const Weights& known;
    const Weights& fresh;
    bool inputs_ready = false;
    std::unordered_set<PortId> settled = {};  ///< tensors that depend only on the known inputs
    std::vector<Stage*> put_off = {};         ///< stages that could run, but only need to if a decision follows
  };

  /// Ends a trace that has come to a decision which only a run can make.
  struct OutOfSight {};

  /// Goes through the stages that are there, and traces where they end.
  std::optional<Network> follow(Ahead* ahead) {
    ahead_ = ahead;
    trips_ = 0;
    path_.clear();
    for (Stage* stage = stages_.empty() ? nullptr : stages_[0].get(); stage != nullptr; stage = stage->next()) {
      path_.push_back(stage);
      if (!pass(*stage) || stage->last) return std::nullopt;
    }

    if (stages_.size() > path_.size() + spare_stages) keep_only_path();
    try {
      return Staging(machine_, *this, options_, limits_of(model_), on_backends_)
          .trace(model_, inputs_, ahead != nullptr);
    } catch (const OutOfSight&) {
      return std::nullopt;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported || !refused_by_backends_ || !on_backends_) throw;
      return follow_on_host(ahead, error);
    }
  }

  /// Backends with few primitives may be unable to compute what decides a shape. If that depends only on small inputs,
  /// the plain loops can. The stages then only read those inputs.
  std::optional<Network> follow_on_host(Ahead* ahead, const Error& refusal) {
    path_.clear();
    stages_.clear();
    on_backends_ = false;
    if (ahead != nullptr) ahead->put_off.clear();
    try {
      return follow(ahead);
    } catch (const Error&) {
      throw refusal;
    }
  }

  const Stage* at(std::size_t position) const override { return position < path_.size() ? path_[position] : nullptr; }

  const Stage& extend(const std::function<std::unique_ptr<Stage>()>& make) override {
    refused_by_backends_ = true;
    Stage* const stage = stages_.emplace_back(make()).get();
    refused_by_backends_ = false;
    if (!path_.empty()) path_.back()->branches.push_back({path_.back()->decision.copy(), stage});
    path_.push_back(stage);
    if (!pass(*stage)) throw OutOfSight{};
    return *stage;
  }

  /// Runs a stage, or when planning ahead does what can be done. Says whether the stage after it is known.
  bool pass(Stage& stage) {
    if (ahead_ == nullptr) {
      stage.run(machine_, limits_of(model_), trips_);
      return true;
    }

    if (!std::exchange(ahead_->inputs_ready, true)) prepare_inputs(*ahead_);
    if (stage.last) stage.fit(machine_);
    const auto is_settled = [&](const Stage::Operand& input) { return ahead_->settled.contains(input.port); };
    if (!std::ranges::all_of(stage.inputs, is_settled) || (stage.plan && !machine_.has_arenas())) {
      for (const Stage::Handover& handover : stage.handovers) ahead_->settled.erase(handover.to);
      return !stage.decides;
    }

    for (const Stage::Operand& output : stage.outputs) ahead_->settled.insert(output.port);
    if (stage.loop) {
      for (const Stage::Handover& scan : stage.loop->scans) ahead_->settled.insert(scan.to);
    }
    ahead_->put_off.push_back(&stage);
    if (!stage.decides) return true;
    for (Stage* due : std::exchange(ahead_->put_off, {})) due->run(machine_, limits_of(model_), trips_);
    return true;
  }

  void prepare_inputs(Ahead& ahead) {
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const std::string& name = model_.inputs()[i].name;
      const bool is_state = options_.states.contains(name);
      const PortId port = machine_.find({PortName::input, i, name, is_state ? std::optional<Scalar>(0) : std::nullopt});
      machine_.fit(port, inputs_[i]);
      const auto fresh = ahead.fresh.find(name);
      if (fresh != ahead.fresh.end()) machine_.write(port, fresh->second);
      if (ahead.known.contains(name)) ahead.settled.insert(port);
    }
  }

  /// Until a run has decided their shapes, the outputs have those that the model declares, with 0 for each open size.
  void empty_outputs() {
    std::vector<TensorInfo> outputs = model_.outputs();
    for (const std::string& name : options_.extra_outputs) outputs.push_back({name});
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      TensorType type{outputs[i].dtype, outputs[i].shape.value_or(Shape{0})};
      for (std::int64_t& size : type.shape) size = std::max<std::int64_t>(size, 0);
      if (!fits(type, limits_of(model_))) type.shape = {0};
      machine_.fit(machine_.find({PortName::output, i, outputs[i].name}), type);
    }
  }

  void keep_only_path() {
    const std::unordered_set<const Stage*> kept(path_.begin(), path_.end());
    for (Stage* stage : path_) {
      std::erase_if(stage->branches, [&](const Stage::Branch& branch) { return !kept.contains(branch.stage); });
    }
    std::erase_if(stages_, [&](const auto& stage) { return !kept.contains(stage.get()); });
  }

  Machine& machine_;
  const Model& model_;
  const LoadOptions& options_;
  std::vector<TensorType> inputs_;

  std::vector<std::unique_ptr<Stage>> stages_;  ///< the root first
  bool on_backends_ = true;
  bool refused_by_backends_ = false;  ///< set while a stage is planned, to tell where an error came from

  // The present run, or the last.
  std::vector<Stage*> path_;
  Ahead* ahead_ = nullptr;
  std::int64_t trips_ = 0;
};

NNRT_FUNC Stages::Stages(Machine& machine, const Model& model, const LoadOptions& options,
                         std::vector<TensorType> inputs)
    : tree_(std::make_unique<Tree>(machine, model, options, std::move(inputs))) {}

NNRT_FUNC Stages::~Stages() = default;

NNRT_FUNC std::optional<Network> Stages::plan_ahead(const Weights& known, const Weights& fresh) {
  return tree_->plan_ahead(known, fresh);
}

NNRT_FUNC void Stages::run() { tree_->run(); }

NNRT_FUNC std::vector<StepInfo> Stages::survey(int runs) {
  std::vector<StepInfo> all;
  for (const Stage* stage : tree_->path()) {
    if (!stage->plan) continue;
    if (runs > 0) stage->fit(tree_->machine());
    const std::size_t before = all.size();
    for (StepInfo& step : stage->plan->survey(runs)) {
      for (std::size_t& earlier : step.reads) earlier += before;
      all.push_back(std::move(step));
    }
  }
  return all;
}

NNRT_FUNC Footprint Stages::footprint() const {
  Footprint most;
  for (const Stage* stage : tree_->path()) {
    const Footprint own = stage->plan ? stage->plan->footprint() : Footprint{};
    most = {std::max(most.arena_bytes, own.arena_bytes), std::max(most.live_bytes, own.live_bytes)};
  }
  return most;
}

}  // namespace nnrt::detail
