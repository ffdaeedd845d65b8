#pragma once

#include <algorithm>
#include <limits>
#include <span>
#include <vector>

#include "nnrt/graph/layers/indexing.hpp"
#include "nnrt/io/common/loops.hpp"
#include "nnrt/io/onnx/call.hpp"

// Lowers If, Loop and Scan. Only the branch that is taken is lowered, and io/common/loops.hpp does the loops.

namespace nnrt::detail::onnx {

inline Results lower_if(const NodeLowering& n) {
  return branch(n.network(), n[0], [&](bool taken) {
    Results results = n.run(taken ? "then_branch" : "else_branch", {});
    const auto is_handle = [&](Value value) { return n.containers().is_handle(value); };
    if (trace_of(n.network()).trip && !n[0].is_constant() && std::ranges::any_of(results, is_handle))
      throw DiffersByTrip{};
    return results;
  });
}

/// Repeats the node's body, and gives the last state and then the scan outputs. `arguments` makes the body's inputs.
/// With `conditional`, the body's first output is its condition.
inline Results repeat_body(const NodeLowering& n, const Trip& start, std::int64_t trips, bool conditional,
                           const std::function<Results(Value trip, std::span<const Value> state)>& arguments) {
  const std::size_t first = conditional ? 1 : 0;
  const std::size_t carried = first + start.state.size();
  const std::size_t outputs = n.subgraph("body").outputs.size();
  if (outputs < carried) n.fail("the body has too few outputs");
  const auto is_handle = [&](Value value) { return n.containers().is_handle(value); };
  const auto body = [&](Value trip, std::span<const Value> state) {
    const Results results = n.run("body", arguments(trip, state));
    const std::span<const Value> all = results;
    if (trace_of(n.network()).trip && std::ranges::any_of(all, is_handle)) throw DiffersByTrip{};
    const std::span<const Value> next = all.subspan(first, state.size());
    const std::span<const Value> scanned = all.subspan(carried);
    return Trip{start.condition ? all[0] : Value{}, {next.begin(), next.end()}, {scanned.begin(), scanned.end()}};
  };
  Trip whole =
      repeat(n.network(), start, body, {trips, outputs - carried, std::ranges::any_of(start.state, is_handle)});
  whole.state.insert(whole.state.end(), whole.scanned.begin(), whole.scanned.end());
  return whole.state;
}

inline Results lower_loop(const NodeLowering& n) {
  Trip start{n.optional_input(1)};
  for (std::size_t i = 2; i < n.inputs().size(); ++i) start.state.push_back(n[i]);
  const auto arguments = [&](Value trip, std::span<const Value> state) {
    // A trip only runs if its condition holds.
    Results all{trip, n.graph().fill(boolean, start.condition ? start.condition.shape() : Shape{}, 1)};
    all.insert(all.end(), state.begin(), state.end());
    return all;
  };
  return repeat_body(n, start, n.number(0, LoopOptions{}.trips).integer, true, arguments);
}

/// Runs the body along one axis of each of the last `scanned` inputs. The inputs before those are its first state.
inline Results scan(const NodeLowering& n, std::span<const Value> inputs, std::int64_t scanned) {
  const auto input_axes = n.integers("scan_input_axes");
  const auto input_directions = n.integers(n.opset() < 9 ? "directions" : "scan_input_directions");
  const auto output_axes = n.integers("scan_output_axes");
  const auto output_directions = n.integers("scan_output_directions");
  const auto entry = [](std::span<const std::int64_t> list, std::size_t i) { return i < list.size() ? list[i] : 0; };
  const Results state(inputs.begin(), inputs.end() - scanned);
  Results sequences;
  for (std::size_t i = 0; std::ssize(sequences) < scanned; ++i) {
    const Value x = inputs[state.size() + i];
    const Value steps = move_axis(x, resolve_axis(x, entry(input_axes, i)), 0);
    sequences.push_back(entry(input_directions, i) != 0 ? reverse(steps, 0) : steps);
    if (steps.dim(0) != sequences[0].dim(0)) n.fail("the scanned inputs differ in length");
  }
  const auto arguments = [&](Value step, std::span<const Value> now) {
    Results all(now.begin(), now.end());
    for (const Value steps : sequences) {
      all.push_back(steps.dim(0) > 0 ? gather(steps, step) : n.graph().fill(steps.dtype(), steps.shape().slice(1), 0));
    }
    return all;
  };

  Results results = repeat_body(n, {{}, state}, sequences[0].dim(0), false, arguments);
  for (std::size_t i = 0; state.size() + i < results.size(); ++i) {
    Value& steps = results[state.size() + i];
    if (entry(output_directions, i) != 0) steps = reverse(steps, 0);
    steps = move_axis(steps, 0, resolve_axis(steps, entry(output_axes, i)));
  }
  return results;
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
    const Results results = scan(n, inputs, scanned);
    by_output.resize(results.size());
    for (std::size_t i = 0; i < results.size(); ++i) by_output[i].push_back(results[i]);
  }
  Results outputs;
  for (const Results& entries : by_output) outputs.push_back(stack(entries, 0));
  return outputs;
}

inline constexpr Operator control_operators[] = {
    {"If", lower_if},
    {"Loop", lower_loop},
    {"Scan", lower_scan, "without the sequence_lens of opset 8"},
};

}  // namespace nnrt::detail::onnx
