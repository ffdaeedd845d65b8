// Whisper's view of a sound, as layers: the logarithm of its power in bands of pitch, every 10 ms.

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <vector>

#include "nnrt/graph/layers.hpp"
#include "nnrt/model/network.hpp"

namespace whisper {

constexpr int sample_rate = 16000;
constexpr int window = 400;
constexpr int hop = 160;
constexpr int frequencies = window / 2 + 1;

/// The Fourier transform under a Hann window, as filters [cosines and then sines, window, 1].
inline nnrt::Tensor fourier_filters() {
  std::vector<float> taps;
  for (int filter = 0; filter < 2 * frequencies; ++filter) {
    for (int i = 0; i < window; ++i) {
      const double turn = 2 * std::numbers::pi * i / window;
      const double wave = filter < frequencies ? std::cos(turn * filter) : std::sin(turn * (filter - frequencies));
      taps.push_back(static_cast<float>(wave * (1 - std::cos(turn)) / 2));
    }
  }
  return {{2 * frequencies, window, 1}, taps};
}

/// Triangles [bands, frequencies] of equal area, evenly spaced on Slaney's mel scale, which is linear up to 1 kHz and
/// logarithmic above.
inline nnrt::Tensor mel_filters(std::int64_t bands) {
  const double step = std::log(6.4) / 27;
  const double highest = 15 + std::log(sample_rate / 2000.0) / step;
  const auto edge = [&](std::int64_t index) {
    const double mel = highest * static_cast<double>(index) / static_cast<double>(bands + 1);
    return mel < 15 ? mel * 1000 / 15 : 1000 * std::exp((mel - 15) * step);
  };
  std::vector<float> weights;
  for (std::int64_t band = 0; band < bands; ++band) {
    const double low = edge(band);
    const double middle = edge(band + 1);
    const double high = edge(band + 2);
    for (int i = 0; i < frequencies; ++i) {
      const double hertz = static_cast<double>(i) * sample_rate / window;
      const double height = std::min((hertz - low) / (middle - low), (high - hertz) / (high - middle));
      weights.push_back(static_cast<float>(std::max(height, 0.0) * 2 / (high - low)));
    }
  }
  return {{bands, frequencies}, weights};
}

/// Samples [n] give [1, bands, n / hop]. The range is cut to 80 dB, and brought to about -1 to 1.
inline nnrt::Value log_mel(nnrt::Network& network, nnrt::Value samples, std::int64_t bands) {
  const nnrt::Value padded = pad(samples, {window / 2}, {window / 2 - hop}, nnrt::PadMode::reflect);
  const nnrt::Value waves = conv(reshape(padded, {1, -1, 1}), network.constant(fourier_filters()), {.stride = hop});
  const nnrt::Value power = sum(reshape(waves * waves, {1, -1, 2, frequencies}), {2});
  const nnrt::Value levels = log(maximum(dense(power, network.constant(mel_filters(bands))), 1e-10)) / std::log(10.0);
  return to_channels_first((maximum(levels, reduce(levels, nnrt::Reduction::max, {0, 1, 2}) - 8) + 4) / 4);
}

}  // namespace whisper
