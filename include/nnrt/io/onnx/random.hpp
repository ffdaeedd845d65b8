// Lowers the random operators.

#pragma once

#include <bit>
#include <cstdint>

#include "nnrt/io/common/random.hpp"
#include "nnrt/io/onnx/call.hpp"

namespace nnrt::detail::onnx {

inline std::uint64_t seed_of(const NodeLowering& n) { return std::bit_cast<std::uint32_t>(n.real("seed", 0)); }

/// The result's type: that of the attributes, or for an operator with an input by default that input's.
inline TensorType random_type(const NodeLowering& n) {
  if (!n.optional_input(0)) return {n.dtype("dtype", 1), Dims(n.integers("shape"))};
  return {n.has("dtype") ? n.dtype("dtype") : n[0].dtype(), n[0].shape()};
}

inline Value lower_random_normal(const NodeLowering& n) {
  const auto [dtype, shape] = random_type(n);
  return cast(linear(random_normal(n.network(), shape, seed_of(n)), n.real("scale", 1), n.real("mean", 0)), dtype);
}

inline Value lower_random_uniform(const NodeLowering& n) {
  const auto [dtype, shape] = random_type(n);
  const float low = n.real("low", 0);
  return cast(linear(random_uniform(n.network(), shape, seed_of(n)), n.real("high", 1) - low, low), dtype);
}

inline Value lower_bernoulli(const NodeLowering& n) {
  const auto [dtype, shape] = random_type(n);
  return cast(less(random_uniform(n.network(), shape, seed_of(n)), cast(n[0], f32)), dtype);
}

inline Value lower_multinomial(const NodeLowering& n) {
  constexpr std::int64_t int32_type = 6;
  return cast(random_classes(n.network(), n[0], n.integer("sample_size", 1), seed_of(n)), n.dtype("dtype", int32_type));
}

inline constexpr Operator random_operators[] = {
    {"Bernoulli", lower_bernoulli},          {"Multinomial", lower_multinomial},
    {"RandomNormal", lower_random_normal},   {"RandomNormalLike", lower_random_normal},
    {"RandomUniform", lower_random_uniform}, {"RandomUniformLike", lower_random_uniform},
};

}  // namespace nnrt::detail::onnx
