// Lowers the operators on sequences and optional values. Neither reaches the graph: see `Containers`.

#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "nnrt/graph/layers/blocks.hpp"
#include "nnrt/io/onnx/call.hpp"

namespace nnrt::detail::onnx {

inline std::span<const Value> sequence_at(const NodeLowering& n, std::size_t input) {
  if (!n.containers().is_sequence(n[input])) n.fail("input ", input, " is not a sequence");
  return n.containers().elements(n[input]);
}

/// The position in `input`, counted from the front. It must be below `end`.
inline std::ptrdiff_t position_in(const NodeLowering& n, std::size_t input, std::int64_t fallback, std::int64_t end) {
  const std::int64_t size = std::ssize(sequence_at(n, 0));
  const std::int64_t given = n.number(input, fallback).integer;
  const std::int64_t position = given < 0 ? given + size : given;
  if (position < 0 || position >= end) n.fail("the position ", given, " is out of range for ", size, " tensors");
  return static_cast<std::ptrdiff_t>(position);
}

inline Value lower_sequence_at(const NodeLowering& n) {
  const std::ptrdiff_t position = position_in(n, 1, 0, std::ssize(sequence_at(n, 0)));
  return sequence_at(n, 0)[position];
}

inline Value lower_sequence_insert(const NodeLowering& n) {
  const std::int64_t size = std::ssize(sequence_at(n, 0));
  const std::ptrdiff_t position = position_in(n, 2, size, size + 1);
  if (position == size) return n.containers().appended(n[0], n[1]);
  Results elements(sequence_at(n, 0).begin(), sequence_at(n, 0).end());
  elements.insert(elements.begin() + position, n[1]);
  return n.sequence(std::move(elements));
}

inline Value lower_sequence_erase(const NodeLowering& n) {
  Results elements(sequence_at(n, 0).begin(), sequence_at(n, 0).end());
  elements.erase(elements.begin() + position_in(n, 1, -1, std::ssize(elements)));
  return n.sequence(std::move(elements));
}

inline Value lower_split_to_sequence(const NodeLowering& n) {
  const int axis = n.axis(0);
  const bool drops = !n.flag("keepdims", true) && !n.optional_input(1);
  if (n.optional_input(1) && n[1].rank() > 0) return n.sequence(split(n[0], axis, n.list(1)));
  const std::int64_t each = n.number(1, 1).integer;
  if (each < 1) n.fail("the size of a part is not positive");
  Results parts;
  for (std::int64_t left = n[0].dim(axis); left > 0; left -= std::min(each, left)) {
    const Value part = slice(n[0], axis, n[0].dim(axis) - left, std::min(each, left));
    parts.push_back(drops ? squeeze(part, axis) : part);
    n.count(1);
  }
  return n.sequence(std::move(parts));
}

inline Value lower_concat_from_sequence(const NodeLowering& n) {
  const std::span<const Value> parts = sequence_at(n, 0);
  if (parts.empty()) n.fail("the sequence is empty");
  n.count(parts.size());
  const bool stacks = n.flag("new_axis");
  const int axis = resolve_axis(n.graph(), n.integer("axis"), parts[0].rank() + (stacks ? 1 : 0));
  return stacks ? stack(parts, axis) : concat(parts, axis);
}

/// Runs the body on each element. An input that is a tensor is the same for all of them.
inline Results lower_sequence_map(const NodeLowering& n) {
  const std::size_t size = sequence_at(n, 0).size();
  n.subgraph("body");
  std::vector<Results> mapped(n.output_count());
  for (std::size_t i = 0; i < size; ++i) {
    Results arguments(n.inputs().begin(), n.inputs().end());
    for (Value& argument : arguments) {
      if (!n.containers().is_sequence(argument)) continue;
      if (n.containers().elements(argument).size() != size) n.fail("the sequences differ in length");
      argument = n.containers().elements(argument)[i];
    }
    const Results results = n.run("body", arguments);
    if (results.size() != mapped.size()) n.fail("the body has a wrong number of outputs");
    for (std::size_t j = 0; j < mapped.size(); ++j) mapped[j].push_back(results[j]);
  }
  Results sequences;
  for (Results& elements : mapped) sequences.push_back(n.sequence(std::move(elements)));
  return sequences;
}

inline bool has_element(const NodeLowering& n) { return n.optional_input(0) && !n.containers().is_nothing(n[0]); }

inline Value lower_optional_get_element(const NodeLowering& n) {
  if (!has_element(n)) n.fail("the optional value is empty");
  return n[0];
}

inline constexpr std::string_view inside_only = "not for the model's own inputs and outputs";

inline constexpr Operator container_operators[] = {
    {"ConcatFromSequence", lower_concat_from_sequence},
    {"Optional", [](const NodeLowering& n) { return n.optional_input(0) ? n[0] : n.containers().nothing(); },
     inside_only},
    {"OptionalGetElement", lower_optional_get_element},
    {"OptionalHasElement", [](const NodeLowering& n) { return n.graph().fill(boolean, {}, has_element(n) ? 1 : 0); }},
    {"SequenceAt", lower_sequence_at},
    {"SequenceConstruct",
     [](const NodeLowering& n) {
       return n.sequence({n.inputs().begin(), n.inputs().end()});
     },
     inside_only},
    {"SequenceEmpty", [](const NodeLowering& n) { return n.sequence({}); }},
    {"SequenceErase", lower_sequence_erase},
    {"SequenceInsert", lower_sequence_insert},
    {"SequenceLength", [](const NodeLowering& n) { return n.graph().fill(i64, {}, sequence_at(n, 0).size()); }},
    {"SequenceMap", lower_sequence_map},
    {"SplitToSequence", lower_split_to_sequence},
};

}  // namespace nnrt::detail::onnx
