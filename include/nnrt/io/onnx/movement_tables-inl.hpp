#pragma once

// One of the groups of operators that tables.hpp declares.

#include "nnrt/core/build.hpp"
#include "nnrt/io/onnx/containers.hpp"
#include "nnrt/io/onnx/control.hpp"
#include "nnrt/io/onnx/indexing.hpp"
#include "nnrt/io/onnx/linear_attention.hpp"
#include "nnrt/io/onnx/ngrams.hpp"
#include "nnrt/io/onnx/random.hpp"
#include "nnrt/io/onnx/sampling.hpp"
#include "nnrt/io/onnx/sequences.hpp"
#include "nnrt/io/onnx/shapes.hpp"
#include "nnrt/io/onnx/tables.hpp"
#include "nnrt/io/onnx/transformers.hpp"

namespace nnrt::detail::onnx {

NNRT_FUNC Tables movement_tables() {
  static constexpr std::span<const Operator> tables[] = {
      control_operators,          indexing_operators, sampling_operators, recurrent_operators,
      attention_operators,        signal_operators,   ngram_operators,    shape_operators,
      container_operators,        random_operators,   packed_operators,   transformer_operators,
      linear_attention_operators,
  };
  return tables;
}

}  // namespace nnrt::detail::onnx
