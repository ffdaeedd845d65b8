#pragma once

#include <algorithm>
#include <limits>
#include <span>
#include <vector>

#include "nnrt/graph/layers/blocks.hpp"
#include "nnrt/io/onnx/call.hpp"

// Lowers If, Loop and Scan. Branches are chosen and loops are unrolled at load, so backends see no control flow.

namespace nnrt::detail::onnx {

inline Results lower_if(const NodeLowering& n) {
  return n.run(n.number(0).integer != 0 ? "then_branch" : "else_branch", {});
}

/// Takes the loop's next `state` from the results of one pass, and adds the rest to the `history` of each.
inline void advance(const NodeLowering& n, std::span<const Value> results, Results& state,
                    std::vector<Results>& history) {
  if (results.size() < state.size()) n.fail("the body has too few outputs");
  std::ranges::copy(results.first(state.size()), state.begin());
  history.resize(results.size() - state.size());
  for (std::size_t i = 0; i < history.size(); ++i) history[i].push_back(results[state.size() + i]);
}

inline Results lower_loop(const NodeLowering& n) {
  const std::int64_t trips = n.number(0, std::numeric_limits<std::int64_t>::max()).integer;
  Results state{n.optional_input(1) ? n[1] : n.graph().fill(boolean, {}, 1)};
  for (std::size_t i = 2; i < n.inputs().size(); ++i) state.push_back(n[i]);
  const auto goes_on = [&] {
    return !n.optional_input(1) || n.network().evaluate(reshape(state[0], {})).to<int>()[0] != 0;
  };
  std::vector<Results> history;
  for (std::int64_t trip = 0; trip < trips && goes_on(); ++trip) {
    Results arguments{n.graph().fill(i64, {}, trip)};
    arguments.insert(arguments.end(), state.begin(), state.end());
    advance(n, n.run("body", arguments), state, history);
  }
  state.erase(state.begin());
  for (const Results& steps : history) state.push_back(stack(steps, 0));
  return state;
}

/// Runs the body along one axis of each of the last `scanned` inputs. The inputs before those are its first state.
inline Results scan(const NodeLowering& n, std::span<const Value> inputs, std::int64_t scanned) {
  const auto input_axes = n.integers("scan_input_axes");
  const auto input_directions = n.integers(n.opset() < 9 ? "directions" : "scan_input_directions");
  const auto output_axes = n.integers("scan_output_axes");
  const auto output_directions = n.integers("scan_output_directions");
  const auto entry = [](std::span<const std::int64_t> list, std::size_t i) { return i < list.size() ? list[i] : 0; };
  Results state(inputs.begin(), inputs.end() - scanned);
  Results sequences;
  for (std::size_t i = 0; std::ssize(sequences) < scanned; ++i) {
    const Value x = inputs[state.size() + i];
    const Value steps = move_axis(x, resolve_axis(x, entry(input_axes, i)), 0);
    sequences.push_back(entry(input_directions, i) != 0 ? reverse(steps, 0) : steps);
  }
  std::vector<Results> history;
  for (std::int64_t step = 0; step < sequences[0].dim(0); ++step) {
    Results arguments = state;
    for (const Value sequence : sequences) arguments.push_back(select(sequence, 0, step));
    advance(n, n.run("body", arguments), state, history);
  }
  for (std::size_t i = 0; i < history.size(); ++i) {
    if (entry(output_directions, i) != 0) std::ranges::reverse(history[i]);
    const Value steps = stack(history[i], 0);
    state.push_back(move_axis(steps, 0, resolve_axis(steps, entry(output_axes, i))));
  }
  return state;
}

inline Results lower_scan(const NodeLowering& n) {
  const std::size_t first = n.opset() < 9 ? 1 : 0;  // In opset 8, input 0 holds the lengths of the sequences.
  const std::int64_t scanned = n.integer("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(n.inputs()) - static_cast<std::int64_t>(first))
    n.fail("num_scan_inputs is out of range");
  if (first == 0) return scan(n, n.inputs(), scanned);

  // In opset 8 every input and output also has a batch axis in front, whose entries are scanned one by one.
  if (n.optional_input(0)) n.unsupported("the input sequence_lens");
  std::vector<Results> by_output;
  for (std::int64_t entry = 0; entry < n[1].dim(0); ++entry) {
    Results inputs;
    for (const Value input : n.inputs().subspan(1)) inputs.push_back(select(input, 0, entry));
    Results no_state;
    advance(n, scan(n, inputs, scanned), no_state, by_output);
  }
  Results outputs;
  for (const Results& entries : by_output) outputs.push_back(stack(entries, 0));
  return outputs;
}

inline constexpr Operator control_operators[] = {
    {"If", lower_if, "the condition is known at load"},
    {"Loop", lower_loop, "unrolled: the trip count and condition are known at load"},
    {"Scan", lower_scan, "unrolled; without the sequence_lens of opset 8"},
};

}  // namespace nnrt::detail::onnx
