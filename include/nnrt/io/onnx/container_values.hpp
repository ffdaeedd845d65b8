// ONNX's sequences and optional values, while a graph is lowered.

#pragma once

#include <limits>
#include <memory>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "nnrt/model/network.hpp"

namespace nnrt::detail::onnx {

/// A sequence is a list of values that only the reader knows. It travels between nodes as a handle: an empty constant
/// that no layer reads. An optional value is its element, or else the handle `nothing()`.
class Containers {
 public:
  explicit Containers(Network& network) : graph_(network.graph), lifetimes_(trace_of(network)) {}

  Value sequence(std::vector<Value> elements) {
    for (const Value element : elements) keep(element);
    const std::size_t size = elements.size();
    return add({std::make_shared<std::vector<Value>>(std::move(elements)), size});
  }

  /// A sequence that is one longer. It shares the list where it can, so that a loop of appends takes linear time.
  Value appended(Value handle, Value element) {
    Sequence longer = sequences_.at(handle.id);
    if (longer.list->size() != longer.size) {
      longer.list = std::make_shared<std::vector<Value>>(elements(handle).begin(), elements(handle).end());
    }
    longer.list->push_back(keep(element));
    ++longer.size;
    return add(longer);
  }

  bool is_sequence(Value value) const { return value && sequences_.contains(value.id); }

  /// Valid until the next append.
  std::span<const Value> elements(Value handle) const {
    const Sequence& found = sequences_.at(handle.id);
    return {found.list->data(), found.size};
  }

  Value nothing() { return nothing_ ? nothing_ : nothing_ = handle(); }
  bool is_nothing(Value value) const { return nothing_ && value == nothing_; }

  bool is_handle(Value value) const { return is_sequence(value) || is_nothing(value); }

 private:
  struct Sequence {
    std::shared_ptr<std::vector<Value>> list;
    std::size_t size;  ///< of the part of the list that is this sequence
  };

  Value handle() { return graph_.fill(i64, {0}, 0); }

  Value add(const Sequence& sequence) {
    const Value value = handle();
    sequences_.emplace(value.id, sequence);
    return value;
  }

  Value keep(Value element) {
    if (!element) graph_.fail("an element of a sequence is missing");
    lifetimes_.add(element, std::numeric_limits<std::size_t>::max());
    return element;
  }

  Graph& graph_;
  Lifetimes lifetimes_;
  std::unordered_map<NodeId, Sequence> sequences_;
  Value nothing_;
};

}  // namespace nnrt::detail::onnx
