// The fast Fourier transform, from matrix products. A complex tensor has a last axis of 2, and a real one of 1.
//
// A short transform is one product. A longer one, of n = a b points, is split as Cooley and Tukey did:
//
//     see the points as a rows of b  ->  transform each column  ->  multiply by twiddles  ->  transform each row
//
// A length with no small factor becomes a convolution whose length is a power of two, as Bluestein showed. Either way
// the work grows as n log n.

#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <numbers>

#include "nnrt/graph/layers/indexing.hpp"
#include "nnrt/graph/layers/products.hpp"

namespace nnrt::detail {

/// exp(2 pi i k / n) for each i64 k. The angle is reduced in integers, so it keeps its precision.
inline Value roots_of_unity(Value k, std::int64_t n) {
  const Value angles = cast(floor_mod(k + n / 2, n) - n / 2, f32) * (2 * std::numbers::pi / static_cast<double>(n));
  return stack({cos(angles), sin(angles)}, -1);
}

/// x w, where w is complex.
inline Value complex_product(Value x, Value w) {
  if (x.dim(-1) == 1) return x * w;
  const Value turned = concat({-slice(w, -1, 1, 1), slice(w, -1, 0, 1)}, -1);  // i w
  return slice(x, -1, 0, 1) * w + slice(x, -1, 1, 1) * turned;
}

/// Adds zeros to x [batch, points, parts] up to `length` points.
inline Value with_zeros(Value x, std::int64_t length) { return pad(x, {0, 0, 0}, {0, length - x.dim(1), 0}); }

/// The first `bins` of the sums over j of x[:, j] exp(sign 2 pi i j k / n), for f32 x [batch, at most n, parts].
inline Value transform(Value x, std::int64_t n, std::int64_t bins, int sign) {
  constexpr std::int64_t longest_product = 128;
  constexpr std::int64_t largest_radix = 32;
  Graph& graph = *x.graph;
  const std::int64_t batch = x.dim(0);
  const auto exponents = [&](std::int64_t rows, std::int64_t columns) {
    return iota(graph, rows, i64, 1) * iota(graph, columns, i64) * sign;
  };

  if (n <= longest_product) {
    const Value roots = roots_of_unity(exponents(x.dim(1), bins), n);
    const Value units = graph.literal({2, 1, 2}, std::array{1.0F, 0.0F, 0.0F, 1.0F});
    const Value matrix = complex_product(slice(units, 0, 0, x.dim(2)), unsqueeze(roots, 1));
    return reshape(nnrt::matmul(flatten(x), flatten(matrix, 2)), {batch, bins, 2});
  }

  std::int64_t a = largest_radix;
  while (n % a != 0 || a * a > n) --a;
  if (a > 1) {
    const std::int64_t b = n / a;
    const Value columns = rearrange(with_zeros(x, n), {batch, a, b, x.dim(2)}, {0, 2, 1, 3}, {batch * b, a, x.dim(2)});
    const Value turned =
        complex_product(reshape(transform(columns, a, a, sign), {batch, b, a, 2}), roots_of_unity(exponents(b, a), n));
    const std::int64_t wanted = ceil_div(bins, a);
    const Value rows = transform(reshape(transpose(turned, {0, 2, 1, 3}), {batch * a, b, 2}), b, wanted, sign);
    return slice(rearrange(rows, {batch, a, wanted, 2}, {0, 2, 1, 3}, {batch, wanted * a, 2}), 1, 0, bins);
  }

  // With 2 j k = j^2 + k^2 - (k - j)^2, the transform is a convolution between two multiplications by a chirp.
  const auto size = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(2 * n - 1)));
  const auto chirp = [&](Value k, int direction) { return roots_of_unity(square(k) * direction, 2 * n); };
  const Value places = iota(graph, size, i64);
  const Value filter = transform(unsqueeze(chirp(minimum(places, size - places), -sign), 0), size, size, -1) / size;
  const Value spectrum = transform(complex_product(x, chirp(iota(graph, x.dim(1), i64), sign)), size, size, -1);
  return complex_product(transform(complex_product(spectrum, filter), size, bins, 1),
                         chirp(iota(graph, bins, i64), sign));
}

/// The transform of `length` points along the second-last axis of x [..., samples, 1 or 2], which is cut or filled with
/// zeros to that length. `onesided` gives only the bins up to half the length.
inline Value fourier(Value x, std::int64_t length, bool inverse, bool onesided) {
  if (length < 1) return x.graph->fail("the length of a Fourier transform is not positive");
  if (x.rank() < 2) return x.graph->fail("the input of a Fourier transform has no axis of samples");
  if (x.dim(-1) != 1 && x.dim(-1) != 2) return x.graph->fail("the last axis of ", x.shape(), " is neither 1 nor 2");
  const Shape shape = x.shape().with(-2, onesided ? length / 2 + 1 : length).with(-1, 2);
  if (!fits({f32, shape}, x.graph->limits()) || shape.elements() == 0) return x.graph->fill(x.dtype(), shape, 0);
  const std::int64_t samples = std::min(x.dim(-2), length);
  const Value rows =
      reshape(cast(slice(require_float(x), -2, 0, samples), f32), {shape.product(0, x.rank() - 2), samples, x.dim(-1)});
  const Value y = transform(rows, length, shape[-2], inverse ? 1 : -1);
  return cast(reshape(inverse ? y / length : y, shape), x.dtype());
}

/// The real signal [..., length, 1] of which x [..., bins, 2] is the one-sided spectrum.
inline Value inverse_real_fourier(Value x, std::int64_t length) {
  const std::int64_t bins = std::clamp<std::int64_t>(length / 2 + 1, 0, x.dim(-2));
  const Value k = iota(*x.graph, bins, i64, 1);
  // Each bin also stands for its mirror image, unless it is its own.
  const Value weights = cast(where(logical_or(equal(k, 0), equal(k * 2, length)), 1, 2), x.dtype());
  return slice(fourier(slice(x, -2, 0, bins) * weights, length, true, false), -1, 0, 1);
}

}  // namespace nnrt::detail
