#pragma once

// From a model to a schedule. This step knows backends only by number, so one copy of it serves every list of them.

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "nnrt/model/model.hpp"
#include "nnrt/model/network.hpp"
#include "nnrt/runtime/options.hpp"
#include "nnrt/runtime/schedule.hpp"

namespace nnrt::detail {

/// A runtime's backends, as lowering sees them.
struct Candidates {
  std::vector<Capabilities> capabilities;  ///< by the runtime's list
  std::vector<std::string> names;          ///< likewise
  std::vector<std::uint8_t> order;         ///< those that have a device, best first
  std::function<Message(std::size_t backend, const Op&, const Task&)> refuses;
};

/// A network and how to run it.
struct Lowered {
  Network network;
  Schedule schedule;
};

/// Takes a network with no unused node. Runs the passes, gives each node a backend and orders the steps. A port lies
/// where it is first used or made. With `one_home` they all lie on the backend that `home_of` gives, so that other
/// plans can use them as they are.
Lowered lower(Network network, const LoadOptions& options, const Candidates& candidates, bool one_home);

/// The first passes of `lower`, which find the layers that exporters spell out.
void recognize(Network& network);

/// The first backend that can copy any view, or else the first.
inline std::uint8_t home_of(const Candidates& candidates) {
  const auto found = std::ranges::find_if(candidates.order, [&](auto i) { return candidates.capabilities[i].views; });
  return found == candidates.order.end() ? candidates.order[0] : *found;
}

/// Why the backends that are preferred to `chosen` do not take a node. With -1 that is all of them.
std::string refusals(const Candidates& candidates, const Graph& graph, NodeId id, Precision precision, int chosen);

}  // namespace nnrt::detail

#ifndef NNRT_COMPILED
#include "nnrt/runtime/lower-inl.hpp"
#endif
