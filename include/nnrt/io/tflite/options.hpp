#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "nnrt/model/evaluate.hpp"

namespace nnrt {

/// One operator of a TFLite graph while it is turned into layers.
struct TfliteNode {
  Network& network;
  std::span<const Value> inputs;       ///< absent ones are empty values
  std::span<const std::byte> options;  ///< its custom options, which are usually a FlexBuffer
  std::vector<TensorType> outputs;     ///< as the file declares them
};

/// For `read_tflite`.
struct TfliteOptions {
  /// Adds the layers of one operator, and gives a value for each of its outputs.
  using Lowering = std::function<std::vector<Value>(const TfliteNode&)>;

  Limits limits = {};
  /// The user's operators, by custom code or by builtin name. They come before nnrt's own.
  std::map<std::string, Lowering, std::less<>> operators = {};
};

}  // namespace nnrt
