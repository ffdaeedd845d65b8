#pragma once

#include <algorithm>
#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "nnrt/model/evaluate.hpp"
#include "nnrt/model/model.hpp"

namespace nnrt::test {

/// Seeded values: floats from -1 to 1, narrow integers over their whole range, wide ones from -100 to 100.
inline Tensor random_tensor(const TensorType& type, unsigned seed) {
  std::mt19937 random(seed);
  const bool narrow = size_of(type.dtype) < 4;
  const std::int64_t low = narrow ? detail::lowest(type.dtype).integer : -100;
  const std::int64_t high = narrow ? detail::highest(type.dtype).integer : 100;
  Tensor tensor(f32, type.shape);
  for (float& value : tensor.values<float>()) {
    value = is_float(type.dtype) ? std::uniform_real_distribution<float>(-1, 1)(random)
                                 : static_cast<float>(std::uniform_int_distribution<std::int64_t>(low, high)(random));
  }
  return tensor.cast(type.dtype);
}

/// The largest difference over the largest expected magnitude. Infinite if the types differ, if integers differ at
/// all, or if NaN and infinities are not in the same places.
inline double difference(const Tensor& got, const Tensor& wanted) {
  if (got.type() != wanted.type()) return INFINITY;
  if (!is_float(got.dtype())) return got == wanted ? 0 : INFINITY;
  const std::vector<double> a = got.to<double>();
  const std::vector<double> b = wanted.to<double>();
  double worst = 0;
  double scale = 1e-30;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (std::isfinite(a[i]) && std::isfinite(b[i])) {
      worst = std::max(worst, std::abs(a[i] - b[i]));
      scale = std::max(scale, std::abs(b[i]));
    } else if (a[i] != b[i] && !(std::isnan(a[i]) && std::isnan(b[i]))) {
      return INFINITY;
    }
  }
  return worst / scale;
}

/// The largest difference of any one element, relative to its expected magnitude. Magnitudes below 0.02 count as 0.02,
/// since a function that crosses zero has only an absolute accuracy there. Pairs that are not finite are left to
/// `difference`.
inline double element_difference(const Tensor& got, const Tensor& wanted) {
  const std::vector<double> a = got.to<double>();
  const std::vector<double> b = wanted.to<double>();
  double worst = a.size() == b.size() ? 0 : INFINITY;
  for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
    if (!std::isfinite(a[i]) || !std::isfinite(b[i])) continue;
    worst = std::max(worst, std::abs(a[i] - b[i]) / std::max(std::abs(b[i]), 0.02));
  }
  return worst;
}

/// Every output of a network by the plain loops, with no pass and no backend.
inline std::vector<Tensor> reference(const Network& network, const Weights& inputs) {
  std::vector<Tensor> outputs;
  for (const detail::Port& port : network.graph.outputs()) {
    outputs.push_back(detail::evaluate(network.graph, network.weights, port.node, inputs));
  }
  return outputs;
}

}  // namespace nnrt::test
