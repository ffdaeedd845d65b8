// Chooses a token from logits.

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <random>
#include <span>
#include <utility>
#include <vector>

#include "nnrt/generation/options.hpp"

namespace nnrt::detail {

inline void check_sampling(const Sampling& sampling) {
  const auto require = [](bool holds, const char* rule) {
    if (!holds) throw Error(ErrorCode::invalid_argument, rule);
  };
  require(sampling.temperature >= 0 && std::isfinite(sampling.temperature), "the temperature must be 0 or more");
  require(sampling.top_k >= 0, "top_k must be 0 or more");
  require(sampling.top_p > 0 && sampling.top_p <= 1, "top_p must be above 0 and at most 1");
}

/// A number in [0, 1). The standard defines both classes bit for bit, so it is the same on every platform.
inline double uniform_draw(std::uint64_t seed, std::uint64_t position) {
  std::seed_seq words{seed & UINT32_MAX, seed >> 32, position};
  return static_cast<double>(std::mt19937_64(words)() >> 11) * 0x1p-53;
}

/// The first of the highest logits.
inline std::int64_t likeliest(std::span<const float> logits) {
  constexpr std::size_t block = 64;
  std::size_t best = 0;
  float top = -infinity;
  // Few blocks hold a new top. This test for one becomes vector code, which matters beside a GPU's time for a token.
  const auto is_dull = [&](std::size_t first) {
    unsigned lower = 0;
    for (std::size_t i = 0; i < block; ++i) lower += logits[first + i] <= top;
    return lower == block;
  };
  for (std::size_t i = 0; i < logits.size(); ++i) {
    while (i % block == 0 && i + block < logits.size() && is_dull(i)) i += block;
    if (logits[i] <= top) continue;
    if (std::isnan(logits[i])) throw Error(ErrorCode::invalid_model, "the logit of token ", i, " is NaN");
    top = logits[best = i];
  }
  return static_cast<std::int64_t>(best);
}

inline std::int64_t sample(std::span<const float> logits, const Sampling& sampling, std::uint64_t position) {
  const std::int64_t best = likeliest(logits);
  const float top = logits[static_cast<std::size_t>(best)];
  if (sampling.temperature == 0 || std::isinf(top)) return best;

  struct Candidate {
    float logit;
    std::int64_t token;
    double weight = 0;
  };
  const auto less_likely = [](const Candidate& a, const Candidate& b) {
    return a.logit != b.logit ? a.logit < b.logit : a.token > b.token;
  };
  std::vector<Candidate> all;
  for (const float logit : logits) all.push_back({logit, std::ssize(all)});

  // Taking the likeliest from a heap orders only as many as are kept. They collect at the end, the best last.
  const auto keep_while = [&](auto wanted) {
    std::ranges::make_heap(all, less_likely);
    auto first = all.end();
    for (; first != all.begin() && wanted(all.front()); --first) std::pop_heap(all.begin(), first, less_likely);
    all.erase(all.begin(), first);
  };
  const auto total = [&] {
    return std::accumulate(all.begin(), all.end(), 0.0,
                           [](double sum, const Candidate& one) { return sum + one.weight; });
  };
  if (sampling.top_k > 0) keep_while([left = sampling.top_k](const Candidate&) mutable { return left-- > 0; });
  for (Candidate& one : all) one.weight = std::exp((double{one.logit} - top) / sampling.temperature);
  if (sampling.top_p < 1) {
    keep_while([left = sampling.top_p * total()](const Candidate& one) mutable {
      return std::exchange(left, left - one.weight) > 0;
    });
  }

  double left = uniform_draw(sampling.seed, position) * total();
  for (const Candidate& one : all) {
    left -= one.weight;
    if (left < 0) return one.token;
  }
  return best;
}

}  // namespace nnrt::detail
