// Runs a model whose shapes or branches depend on its data, or that has a long loop.
//
// Such a model runs as a chain of stages. A stage is a part of the graph with a plan of its own. Most end in a
// decision: a small value, such as a count or a condition, that is read back and that decides what the rest of the
// graph is. So for one set of input shapes the stages form a tree:
//
//                             .-- count = 3 --> gather 3 boxes
//     backbone, suppression --+
//                             '-- count = 7 --> gather 7 boxes
//
// A run follows the tree, which takes no planning and no allocation. Where a decision has no branch yet, the model's
// body is traced again (model/trace.hpp). It gets the decisions so far from the stages that have just run, and each
// further one by a new stage.
//
// This file knows backends only through `Machine`, so one copy of it serves every list of them.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "nnrt/model/model.hpp"
#include "nnrt/model/network.hpp"
#include "nnrt/runtime/options.hpp"
#include "nnrt/runtime/port_names.hpp"

namespace nnrt::detail {

/// The memory that a plan takes for intermediate tensors.
struct Footprint {
  std::int64_t arena_bytes = 0;
  std::int64_t live_bytes = 0;
};

/// A plan with its workloads.
class Executable {
 public:
  virtual ~Executable() = default;
  virtual void launch() = 0;
  virtual std::vector<StepInfo> survey(int runs) = 0;
  virtual Footprint footprint() const = 0;
};

/// What stages need of an executor. All tensors lie on one backend. See `Ports` for the first three.
class Machine {
 public:
  virtual ~Machine() = default;
  virtual PortId find(const PortName& name) = 0;
  virtual void fit(PortId id, const TensorType& type) = 0;
  virtual void copy(PortId from, PortId to, std::int64_t offset) = 0;
  virtual void read(PortId id, Tensor& value) = 0;
  virtual void write(PortId id, const Tensor& value) = 0;
  virtual void finish() = 0;
  virtual bool has_arenas() = 0;  ///< false while the user has released one

  /// Plans a network whose inputs and then outputs are `ports`.
  virtual std::unique_ptr<Executable> prepare(Network network, std::vector<PortId> ports) = 0;

  // What one trace leaves for the next, whatever its shapes.
  std::vector<Node> spare_nodes;
  bool starts_with_data = false;  ///< its first decision depended on an input whose value was not given
};

/// The stages of a model for one set of input shapes.
class Stages {
 public:
  /// All three references must outlive it.
  Stages(Machine& machine, const Model& model, const LoadOptions& options, std::vector<TensorType> inputs);
  ~Stages();
  Stages(const Stages&) = delete;
  Stages& operator=(const Stages&) = delete;

  /// Writes the `fresh` values, plans as far as the inputs that `known` names decide, and gives the ports their shapes.
  /// If the model turns out to need no stages, this only gives its network.
  std::optional<Network> plan_ahead(const Weights& known, const Weights& fresh);

  void run();

  /// These describe the stages that the last run took, or that were planned ahead since.
  std::vector<StepInfo> survey(int runs);
  Footprint footprint() const;

 private:
  class Tree;
  std::unique_ptr<Tree> tree_;
};

}  // namespace nnrt::detail

#ifndef NNRT_COMPILED
#include "nnrt/runtime/stages-inl.hpp"
#endif
