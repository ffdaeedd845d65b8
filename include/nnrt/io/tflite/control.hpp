#pragma once

#include <string>
#include <vector>

#include "nnrt/io/tflite/call.hpp"

// Subgraphs, which are inlined at load, and resource variables, which become state.

namespace nnrt::detail::tflite {

inline Results lower_if(const Call& n) {
  const bool taken = n.number(0).integer != 0;
  return n.run(n.options().integer(taken ? 0 : 1), n.inputs().subspan(1));
}

inline Results lower_while(const Call& n) {
  Results state(n.inputs().begin(), n.inputs().end());
  for (;; state = n.run(n.options().integer(1), state)) {
    const Results condition = n.run(n.options().integer(0), state);
    if (condition.size() != 1) n.fail("the condition does not have one result");
    if (n.network().evaluate(reshape(condition[0], {})).to<int>()[0] == 0) return state;
  }
}

/// A handle is a constant: the place of the variable's name in a list.
inline Value lower_var_handle(const Call& n) {
  std::vector<std::string>& names = n.session().resources;
  names.push_back(text(n.options().bytes(0), "#", n.options().bytes(1)));
  n.session().count(names.back().size() / 32);
  return n.graph().fill(i64, {}, names.size() - 1);
}

inline const std::string& resource_name(const Call& n) {
  const auto handle = static_cast<std::size_t>(n.number(0).integer);
  if (handle >= n.session().resources.size()) n.fail("input 0 is not the handle of a variable");
  return n.session().resources[handle];
}

inline Value lower_read_variable(const Call& n) {
  const auto found = n.session().variables.find(resource_name(n));
  if (found != n.session().variables.end()) return found->second.current;
  return n.session().variable(resource_name(n), {n.result().dtype(), n.result().shape}, 0).current;
}

/// State starts as one number, so what CALL_ONCE assigns is chosen by a flag that only the first run finds unset.
inline Results lower_assign_variable(const Call& n) {
  Session& session = n.session();
  Variable& variable = session.variable(resource_name(n), n[1].type(), 0);
  Value next = n[1];
  if (session.initializing) {
    Variable& started = session.variable("#started", {boolean, {}}, 0);
    session.assign(started, n.graph().fill(boolean, {}, 1));
    next = where(started.state, variable.current, next);
  }
  session.assign(variable, next);
  return {};
}

inline Results lower_call_once(const Call& n) {
  n.session().initializing = true;
  n.run(n.options().integer(0), {});
  n.session().initializing = false;
  return {};
}

inline constexpr Operator control_operators[] = {
    {"ASSIGN_VARIABLE", kept, lower_assign_variable},
    {"CALL_ONCE", kept, lower_call_once},
    {"IF", kept, lower_if, "the condition is known at load"},
    {"READ_VARIABLE", kept, lower_read_variable},
    {"STABLEHLO_COMPOSITE", kept, [](const Call& n) { return n.run(n.options().integer(1), n.inputs()); },
     "by its decomposition"},
    {"VAR_HANDLE", kept, lower_var_handle},
    {"WHILE", kept, lower_while, "unrolled: the condition is known at load"},
};

}  // namespace nnrt::detail::tflite
