#pragma once

// `TfliteNode`, which is what a user's own lowering of a TFLite operator is given.

#include <cstddef>
#include <span>
#include <vector>

#include "nnrt/io/tflite/interface.hpp"
#include "nnrt/model/evaluate.hpp"

namespace nnrt {

/// One operator of a TFLite graph while it is turned into layers.
struct TfliteNode {
  Network& network;
  std::span<const Value> inputs;       ///< absent ones are empty values
  std::span<const std::byte> options;  ///< its custom options, which are usually a FlexBuffer
  std::vector<TensorType> outputs;     ///< as the file declares them
};

}  // namespace nnrt
