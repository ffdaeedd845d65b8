#pragma once

#include <algorithm>
#include <initializer_list>
#include <span>
#include <string_view>

#include "nnrt/graph/graph.hpp"

// The layer that calls a user's own code.

namespace nnrt {

/// A user's operator. It runs on the first backend whose device has been given code for `key` by `define`.
constexpr Value custom(std::string_view key, std::span<const Value> inputs, const TensorType& result,
                       std::span<const float> attributes = {}) {
  Graph& graph = detail::graph_of(inputs.empty() ? Value{} : inputs[0]);
  op::Custom op{{}, {}, result};
  if (key.size() >= op.key.size() || attributes.size() > op.attributes.size()) {
    return graph.fail("a custom operator has a key of at most ", op.key.size() - 1, " bytes and at most ",
                      op.attributes.size(), " attributes");
  }
  std::ranges::copy(key, op.key.begin());
  std::ranges::copy(attributes, op.attributes.begin());
  return graph.add(op, inputs);
}

constexpr Value custom(std::string_view key, std::initializer_list<Value> inputs, const TensorType& result,
                       std::initializer_list<float> attributes = {}) {
  return custom(key, std::span(inputs.begin(), inputs.size()), result,
                std::span(attributes.begin(), attributes.size()));
}

}  // namespace nnrt
