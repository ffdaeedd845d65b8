// One stage of a model, and how it runs. stages.hpp says what stages are for.

#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "nnrt/runtime/stages.hpp"

namespace nnrt::detail {

struct Stage {
  /// A tensor that the stage reads or writes, and the node of the trace that it holds.
  struct Operand {
    NodeId node;
    PortId port;
    TensorType type;
  };

  /// A copy that follows the plan: into a state, a carried tensor or a scan output.
  struct Handover {
    Operand from;
    PortId to;
  };

  /// For a stage whose plan is the body of a loop.
  struct Repetition {
    std::int64_t trips = 0;                ///< at most
    std::optional<PortId> condition = {};  ///< read before each trip
    std::vector<Handover> scans = {};
    Tensor going_on = Tensor(boolean, {});
  };

  /// A stage that has followed this one, and after which decision.
  struct Branch {
    Tensor decision;
    Stage* stage;
  };

  std::unique_ptr<Executable> plan;  ///< null if it only reads what is there already
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  std::vector<Handover> handovers;
  std::optional<Repetition> loop;

  bool decides = false;
  PortId deciding = 0;  ///< the tensor that is read. A loop decides its number of trips instead.
  Tensor decision;      ///< of the last run
  std::vector<Branch> branches;
  bool last = false;

  /// The stage that follows the present decision; null if that has not been planned.
  Stage* next() const {
    for (const Branch& branch : branches) {
      if (!decides || branch.decision == decision) return branch.stage;
    }
    return nullptr;
  }

  /// Gives its tensors their types. Other stages may have used them for something else.
  void fit(Machine& machine) const {
    for (const Operand& input : inputs) machine.fit(input.port, input.type);
    for (const Operand& output : outputs) machine.fit(output.port, output.type);
    for (const Handover& handover : handovers) machine.fit(handover.to, handover.from.type);
  }

  /// `trips` counts those of the whole run.
  void run(Machine& machine, const Limits& limits, std::int64_t& trips) {
    fit(machine);
    if (loop) return repeat(machine, limits, trips);
    launch(machine);
    if (decides) machine.read(deciding, decision);
  }

 private:
  void launch(Machine& machine) const {
    if (plan) plan->launch();
    for (const Handover& handover : handovers) machine.copy(handover.from.port, handover.to, 0);
  }

  void repeat(Machine& machine, const Limits& limits, std::int64_t& all_trips) {
    constexpr std::int64_t trips_in_flight = 256;  // a driver keeps memory for all that is enqueued
    for (const Handover& scan : loop->scans) machine.fit(scan.to, stacked(scan, 0));

    std::int64_t trip = 0;
    for (; trip < loop->trips; ++trip) {
      if (loop->condition) machine.read(*loop->condition, loop->going_on);
      if (loop->condition && !loop->going_on.values<bool>()[0]) break;
      if (++all_trips > limits.trips) throw too_many_trips(limits);
      launch(machine);
      for (const Handover& scan : loop->scans) {
        const std::int64_t bytes = scan.from.type.bytes();
        if (bytes * (trip + 1) > limits.tensor_bytes)
          throw past_limit("tensor_bytes", limits.tensor_bytes, "a scan output");
        machine.copy(scan.from.port, scan.to, trip * bytes);
      }
      if ((trip + 1) % trips_in_flight == 0) machine.finish();
    }

    for (const Handover& scan : loop->scans) machine.fit(scan.to, stacked(scan, trip));
    if (decides) decision.values<std::int64_t>()[0] = trip;
  }

  static TensorType stacked(const Handover& scan, std::int64_t trips) {
    return {scan.from.type.dtype, Shape{trips} + scan.from.type.shape};
  }
};

}  // namespace nnrt::detail
