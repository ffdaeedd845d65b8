#pragma once

#include <cstdint>
#include <vector>

// The scales and zero points that describe a quantised tensor.

namespace nnrt {

/// How integers stand for real numbers: real = scale * (integer - zero point).
struct Quantization {
  std::vector<float> scales;              ///< none if not quantised, one for the tensor, or one per entry of `axis`
  std::vector<std::int32_t> zero_points;  ///< as many as `scales`
  int axis = 0;

  constexpr bool operator==(const Quantization&) const = default;
};

}  // namespace nnrt
