// Names the tensors that outlive a plan, so that every plan of an executor finds the same ones.

#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "nnrt/graph/graph.hpp"

namespace nnrt::detail {

/// A tensor with memory of its own, outside the arena.
struct PortName {
  enum Kind : std::uint8_t {
    input,
    output,
    state,       ///< one that the user does not see
    next_state,  ///< and its value after the run
    temporary,   ///< what one stage hands to a later one
  };

  Kind kind = input;
  std::size_t number = 0;  ///< among those of its kind; for a state, among those of its name
  std::string name = {};
  std::optional<Scalar> initial = {};  ///< of a state

  bool operator<(const PortName& other) const {
    if (kind != other.kind) return kind < other.kind;
    return number != other.number ? number < other.number : name < other.name;
  }
};

/// The number that an executor's `Ports` have given to a name.
using PortId = std::size_t;

/// The graph's inputs, and then its outputs.
inline std::vector<PortName> port_names(const Graph& graph) {
  const std::size_t inputs = graph.inputs().size();
  std::vector<PortName> names;
  for (const auto ports : {graph.inputs(), graph.outputs()}) {
    for (const Port& port : ports) {
      names.push_back(
          {names.size() < inputs ? PortName::input : PortName::output, 0, std::string(graph.text(port.name))});
    }
  }

  for (const StateLink& link : graph.states()) {
    PortName& state = names[link.input];
    state.initial = link.initial;
    if (!link.internal) continue;
    for (std::size_t i = 0; i < link.input; ++i) {
      if (names[i].kind == PortName::state && names[i].name == state.name) ++state.number;
    }
    state.kind = PortName::state;
    names[inputs + link.output] = {PortName::next_state, state.number, state.name};
  }

  std::size_t shown[2] = {};
  for (PortName& name : names) {
    if (name.kind <= PortName::output) name.number = shown[name.kind]++;
  }
  return names;
}

}  // namespace nnrt::detail
