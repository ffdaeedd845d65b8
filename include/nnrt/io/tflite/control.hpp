#pragma once

// Lowers the operators that run subgraphs, and those of resource variables, which become state.

#include <string>
#include <vector>

#include "nnrt/io/common/loops.hpp"
#include "nnrt/io/tflite/call.hpp"

namespace nnrt::detail::tflite {

inline Results lower_if(const TfliteCall& n) {
  const int then_graph = n.options().integer("then_subgraph_index");
  const int else_graph = n.options().integer("else_subgraph_index");
  return branch(n.network(), n[0],
                [&](bool taken) { return n.run(taken ? then_graph : else_graph, n.inputs().subspan(1)); });
}

inline Results lower_while(const TfliteCall& n) {
  const int test = n.options().integer("cond_subgraph_index");
  const int body = n.options().integer("body_subgraph_index");
  const auto tested = [&](Results state) {
    const Results condition = n.run(test, state);
    if (condition.size() != 1) n.fail("the condition does not have one result");
    return Trip{condition[0], std::move(state)};
  };
  const auto trip = [&](Value, std::span<const Value> state) { return tested(n.run(body, state)); };
  return repeat(n.network(), tested({n.inputs().begin(), n.inputs().end()}), trip, {}).state;
}

/// The handle of a variable is a constant: the index of its name in `Session::resources`.
inline Value lower_var_handle(const TfliteCall& n) {
  std::vector<std::string>& names = n.session().resources;
  names.push_back(text(n.options().string("container"), "#", n.options().string("shared_name")));
  n.session().count(names.back().size() / 32);
  return n.graph().fill(i64, {}, names.size() - 1);
}

inline const std::string& resource_name(const TfliteCall& n) {
  const auto handle = static_cast<std::size_t>(n.number(0).integer);
  if (handle >= n.session().resources.size()) n.fail("input 0 is not the handle of a variable");
  return n.session().resources[handle];
}

inline Value lower_read_variable(const TfliteCall& n) {
  const bool known = n.session().variables.contains(resource_name(n));
  Variable& variable = n.session().variable(resource_name(n),
                                            known ? TensorType{} : TensorType{n.result().dtype(), n.result().shape}, 0);
  variable.recalled = variable.recalled || !variable.overwritten;
  return variable.current;
}

/// nnrt can start a state only as one repeated number, while CALL_ONCE may assign any tensor. So such an assignment is
/// part of every run, but takes effect only while the state "#started" is false, which is in the first run.
inline Results lower_assign_variable(const TfliteCall& n) {
  Session& session = n.session();
  Variable& variable = session.variable(resource_name(n), n[1].type(), 0);
  Value next = n[1];
  if (session.initializing) {
    Variable& started = session.variable("#started", {boolean, {}}, 0);
    session.assign(started, n.graph().fill(boolean, {}, 1));
    next = where(started.state, variable.current, next);
  }
  variable.overwritten = !session.initializing;

  // A variable has the shape of what was last assigned to it. A state cannot change its shape, which only matters if
  // the next run reads it.
  if (next.type() == variable.state.type() ||
      (variable.recalled && next.shape().elements() == variable.state.shape().elements())) {
    session.assign(variable, next);
  } else if (variable.recalled) {
    n.unsupported("a variable whose size changes from run to run");
  }
  variable.current = next;
  return {};
}

inline Results lower_call_once(const TfliteCall& n) {
  n.session().initializing = true;
  n.run(n.options().integer("init_subgraph_index"), {});
  n.session().initializing = false;
  return {};
}

inline constexpr OperatorRow control_operators[] = {
    {"ASSIGN_VARIABLE", kept, lower_assign_variable},
    {"CALL_ONCE", kept, lower_call_once},
    {"IF", kept, lower_if},
    {"READ_VARIABLE", kept, lower_read_variable},
    {"STABLEHLO_COMPOSITE", kept,
     [](const TfliteCall& n) { return n.run(n.options().integer("decomposition_subgraph_index"), n.inputs()); },
     "by its decomposition"},
    {"VAR_HANDLE", kept, lower_var_handle},
    {"WHILE", kept, lower_while},
};

}  // namespace nnrt::detail::tflite
