#pragma once

#include <random>

#include "nnrt/core/tensor.hpp"

namespace nnrt::tools {

/// Seeded values: floats from -1 to 1 and any bytes. Wider integers are 0 or 1, since they are mostly indices and
/// masks.
inline Tensor random_input(const TensorType& type) {
  std::mt19937 random(1);
  Tensor tensor(f32, type.shape);
  const bool bytes = type.dtype == i8 || type.dtype == u8;
  for (float& value : tensor.values<float>()) {
    value = is_float(type.dtype) ? std::uniform_real_distribution<float>(-1, 1)(random)
                                 : static_cast<float>(random() % (bytes ? 256 : 2));
  }
  return tensor.cast(type.dtype);
}

}  // namespace nnrt::tools
