#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "nnrt/graph/layers/indexing.hpp"
#include "nnrt/io/common/fourier.hpp"
#include "nnrt/io/onnx/call.hpp"

// Lowers the operators of signal processing: Fourier transforms, window functions and the mel filter bank.

namespace nnrt::detail::onnx {

inline Value lower_dft(const NodeLowering& n) {
  const int axis = n.opset() < 20 ? n.axis(1) : resolve_axis(n[0], n.number(2, -2).integer);
  const Value x = move_axis(n[0], axis, -2);
  const bool inverse = n.flag("inverse");
  const bool onesided = n.flag("onesided");
  const Value y = inverse && onesided ? inverse_real_fourier(x, n.number(1, 2 * (x.dim(-2) - 1)).integer)
                                      : fourier(x, n.number(1, x.dim(-2)).integer, inverse, onesided);
  return move_axis(y, -2, axis);
}

inline Value lower_stft(const NodeLowering& n) {
  const Value signal = n[0].rank() == 2 ? unsqueeze(n[0], 2) : require_rank(n[0], 3);
  const std::int64_t step = n.number(1).integer;
  const std::int64_t length = n.number(3, n.optional_input(2) ? n[2].dim(0) : signal.dim(1)).integer;
  if (step < 1 || length < 1 || length > signal.dim(1)) n.fail("the frames do not fit the signal");
  const Shape shape{signal.dim(0), (signal.dim(1) - length) / step + 1, length, signal.dim(2)};
  const Value frames = strided_copy(signal, {{}, shape, {0, 1, 1, 2}, {1, shape[1] > 1 ? step : 1, 1, 1}, {0, 0, 0}});
  return fourier(n.optional_input(2) ? frames * unsqueeze(n[2], 1) : frames, length, false, n.flag("onesided", true));
}

/// The window a - b cos(t) + c cos(2 t), where t runs through one period.
inline Value cosine_window(const NodeLowering& n, double a, double b, double c) {
  const std::int64_t size = n.number(0).integer;
  const double period = static_cast<double>(size) - (n.flag("periodic", true) ? 0 : 1);
  const Value angles = iota(n.graph(), size, f32) * (2 * std::numbers::pi / period);
  return cast(a - b * cos(angles) + c * cos(2 * angles), n.dtype("output_datatype", 1));
}

/// One triangle for each mel bin, which rises from one edge to the next and falls to the one after that.
inline Value lower_mel_weight_matrix(const NodeLowering& n) {
  const std::int64_t count = n.number(0).integer;
  const std::int64_t length = n.number(1).integer;
  const double rate = n.number(2).real;
  if (count < 0 || count > 1 << 16 || length < 0 || !(rate > 0)) n.fail("a size or the sample rate is out of range");
  const auto mel = [&](std::size_t input) { return 2595 * std::log10(1 + n.number(input).real / 700); };
  const double first = mel(3);
  const double step = (mel(4) - first) / static_cast<double>(count + 2);
  std::vector<float> bins;  // of the spectrum, in which each edge lies
  for (std::int64_t i = 0; i < count + 2; ++i) {
    const double hertz = 700 * (std::pow(10, (first + static_cast<double>(i) * step) / 2595) - 1);
    bins.push_back(static_cast<float>(std::floor((static_cast<double>(length) + 1) * hertz / rate)));
  }
  const Value edges = n.graph().literal({count + 2}, bins);
  const Value bin = iota(n.graph(), length / 2 + 1, f32, 1);
  const Value peak = slice(edges, 0, 1, count);
  const Value foot = where(less(bin, peak), slice(edges, 0, 0, count), slice(edges, 0, 2, count));
  const Value slope = where(equal(foot, peak), 0, relu((bin - foot) / (peak - foot)));
  return cast(where(equal(bin, peak), 1, slope), n.dtype("output_datatype", 1));
}

inline constexpr Operator signal_operators[] = {
    {"BlackmanWindow", [](const NodeLowering& n) { return cosine_window(n, 0.42, 0.5, 0.08); }},
    {"DFT", lower_dft},
    {"HammingWindow", [](const NodeLowering& n) { return cosine_window(n, 25.0 / 46, 21.0 / 46, 0); }},
    {"HannWindow", [](const NodeLowering& n) { return cosine_window(n, 0.5, 0.5, 0); }},
    {"MelWeightMatrix", lower_mel_weight_matrix},
    {"STFT", lower_stft},
};

}  // namespace nnrt::detail::onnx
