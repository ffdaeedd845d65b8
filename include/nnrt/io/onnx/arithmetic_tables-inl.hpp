#pragma once

// One of the groups of operators that tables.hpp declares.

#include "nnrt/core/build.hpp"
#include "nnrt/io/onnx/arithmetic.hpp"
#include "nnrt/io/onnx/fused.hpp"
#include "nnrt/io/onnx/qdq.hpp"
#include "nnrt/io/onnx/reductions.hpp"
#include "nnrt/io/onnx/tables.hpp"
#include "nnrt/io/onnx/windows.hpp"

namespace nnrt::detail::onnx {

NNRT_FUNC Tables arithmetic_tables() {
  static constexpr std::span<const Operator> tables[] = {
      arithmetic_operators, reduction_operators, window_operators, qdq_operators, quantized_operators, fused_operators,
  };
  return tables;
}

}  // namespace nnrt::detail::onnx
