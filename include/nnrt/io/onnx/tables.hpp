#pragma once

// Every ONNX operator that nnrt knows. The tables come in two groups, which the library compiles apart: so neither file
// is slow to compile, and a change to one operator rebuilds only its group.

#include <span>
#include <vector>

#include "nnrt/io/onnx/call.hpp"

namespace nnrt::detail::onnx {

using Tables = std::span<const std::span<const Operator>>;

/// The operators that are mostly arithmetic, in floats or quantised.
Tables arithmetic_tables();
/// The operators that mostly move data or steer the graph.
Tables movement_tables();

inline std::vector<const Operator*> all_operators() {
  std::vector<const Operator*> all;
  for (const Tables group : {arithmetic_tables(), movement_tables()}) {
    for (const std::span<const Operator> table : group) {
      for (const Operator& row : table) all.push_back(&row);
    }
  }
  return all;
}

}  // namespace nnrt::detail::onnx

#ifndef NNRT_COMPILED
#include "nnrt/io/onnx/arithmetic_tables-inl.hpp"
#include "nnrt/io/onnx/movement_tables-inl.hpp"
#endif
