#pragma once

// The nodes that a backend took at first, but could not make a workload for, as when a kernel does not build.

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "nnrt/runtime/backend.hpp"
#include "nnrt/runtime/schedule.hpp"

namespace nnrt::detail {

/// Passes renumber the nodes, so a node is known again by its primitive and the size of its result. A node that failed
/// with an epilogue is still offered to its backend without one.
class LateRefusals {
 public:
  /// Notes that the backend of `step` cannot run it. A copy has no other backend to go to, and is not noted.
  void add(const Graph& graph, const Schedule& schedule, const Step& step, std::string_view reason) {
    if (step.kind != Step::compute) return;
    const Node& node = graph[step.node];
    const Kind kind{schedule.backend_of(step), node.op.index(), node.type.shape.elements(),
                    !graph.terms(step.node).empty()};
    if (!find(kind)) known_.push_back({kind, Message::of(reason)});
  }

  /// Why the backend could not run such a task; empty if that is not known.
  Message find(std::size_t backend, const Op& op, const Task& task) const {
    return find({backend, op.index(), task.output.shape.elements(), !task.epilogue.empty()});
  }

  std::size_t size() const { return known_.size(); }

 private:
  struct Kind {
    std::size_t backend, primitive;
    std::int64_t elements;
    bool fused;
  };
  struct Refusal {
    Kind kind;
    Message reason;
  };

  Message find(const Kind& kind) const {
    const auto found = std::ranges::find_if(known_, [&](const Refusal& refusal) {
      return refusal.kind.backend == kind.backend && refusal.kind.primitive == kind.primitive &&
             refusal.kind.elements == kind.elements && (kind.fused || !refusal.kind.fused);
    });
    return found != known_.end() ? found->reason : Message{};
  }

  std::vector<Refusal> known_;
};

}  // namespace nnrt::detail
