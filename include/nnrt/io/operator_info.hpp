#pragma once

#include <string_view>

namespace nnrt {

/// An operator that a reader knows.
struct OperatorInfo {
  std::string_view name;
  std::string_view note;   ///< where it falls short of the format's definition; empty if it does not
  bool quantized = false;  ///< for TFLite: whether it takes quantised tensors
};

}  // namespace nnrt
