// Quantised layers at the edges of their arithmetic: extreme and unlike scales, zero scales, and sums that outgrow i32.
// The expected integers come from naive loops in `long double`.

#include <cmath>
#include <random>

#include "support/check.hpp"

using namespace nnrt;
using namespace nnrt::test;

namespace {

/// Makes seeded operands with extreme scales, and judges results by the real numbers that they should stand for.
struct ExtremeScales : Network {
  using Operand = quantized::Operand;
  using Output = quantized::Output;
  using Rounding = quantized::Rounding;
  using Reals = std::vector<long double>;

  std::mt19937_64 random{15};

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random() % static_cast<std::uint64_t>(high - low + 1));
  }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[random() % choices.size()];
  }

  /// A scale within `octaves` powers of two of `centre`. Some are round, which makes ties, and a few are zero.
  float scale(double centre, int octaves) {
    if (between(0, 29) == 0) return 0;
    const double mantissa = between(0, 3) == 0 ? 1 : 1 + static_cast<double>(between(0, 1 << 23)) * 0x1p-23;
    const double base = centre > 0 ? std::exp2(std::round(std::log2(centre))) : 1;
    return static_cast<float>(
        std::clamp(std::ldexp(base * mantissa, static_cast<int>(between(-octaves, octaves))), 1e-36, 1e36));
  }
  float any_scale() { return scale(1, pick({2, 12, 40})); }
  std::int32_t zero_point(DType dtype) {
    const std::int64_t low = detail::lowest(dtype).integer;
    const std::int64_t high = detail::highest(dtype).integer;
    return static_cast<std::int32_t>(pick<std::int64_t>({0, low, high, between(low, high)}));
  }

  /// Its integers are often the ends of the range, or lie at or beside the zero point.
  Operand operand(DType dtype, const Shape& shape, float step) {
    const std::int32_t zero = zero_point(dtype);
    const std::int64_t low = detail::lowest(dtype).integer;
    const std::int64_t high = detail::highest(dtype).integer;
    std::vector<std::int64_t> integers(shape.elements());
    for (std::int64_t& integer : integers) {
      integer = std::clamp(pick<std::int64_t>({low, high, zero, zero + between(-3, 3), between(low, high)}), low, high);
    }
    return {constant(Tensor(shape, integers).cast(dtype)), {{step}, {zero}}};
  }

  /// An output whose scale is near that of the results, or far from it.
  Output output(DType dtype, double unit) {
    return {.dtype = dtype,
            .scale = scale(unit, pick({3, 12, 40})),
            .zero_point = zero_point(dtype),
            .rounding = pick({Rounding::tflite, Rounding::away, Rounding::even})};
  }

  std::vector<std::int64_t> integers(Value x) { return detail::evaluate(graph, weights, x.id).to<std::int64_t>(); }
  Reals reals(const Operand& x) {
    Reals values;
    for (const std::int64_t integer : integers(x.value)) {
      values.push_back(static_cast<long double>(integer - x.zero_point()) * x.scale());
    }
    return values;
  }
  template <class Function>
  Reals zip(const Operand& a, const Operand& b, Function function) {
    Reals values = reals(a);
    const Reals others = reals(b);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = function(values[i], others[i]);
    return values;
  }

  /// The most steps between `got` and the integers nearest to `wanted`. With a scale of zero, any integer is as good.
  std::int64_t error(const Operand& got, const Reals& wanted) {
    const std::vector<std::int64_t> results = integers(got.value);
    REQUIRE(results.size() == wanted.size());
    const DType dtype = got.value.dtype();
    std::int64_t worst = 0;
    for (std::size_t i = 0; i < results.size() && got.scale() != 0; ++i) {
      const long double nearest = std::clamp<long double>(std::round(wanted[i] / got.scale()) + got.zero_point(),
                                                          detail::lowest(dtype).real, detail::highest(dtype).real);
      worst = std::max(worst, std::abs(results[i] - static_cast<std::int64_t>(nearest)));
    }
    return worst;
  }

  /// a [M, K] times b [K, N], where each column of b counts its own scale.
  Reals product(const Operand& a, const Operand& b, const std::vector<std::int64_t>& bias) {
    const std::vector<std::int64_t> left = integers(a.value);
    const std::vector<std::int64_t> right = integers(b.value);
    const std::int64_t depth = b.value.dim(0);
    const std::int64_t columns = b.value.dim(1);
    const auto& [scales, zeros, axis] = b.quantization;
    Reals values;
    for (std::int64_t row = 0; row < a.value.dim(0); ++row) {
      for (std::int64_t column = 0; column < columns; ++column) {
        std::int64_t total = bias.empty() ? 0 : bias[column];
        for (std::int64_t k = 0; k < depth; ++k) {
          total += (left[row * depth + k] - a.zero_point()) * (right[k * columns + column] - zeros[0]);
        }
        values.push_back(static_cast<long double>(total) * a.scale() * scales[column % scales.size()]);
      }
    }
    return values;
  }
};

}  // namespace

TEST_CASE_METHOD(ExtremeScales, "requantising is within a step for any scales and widths") {
  for (int round = 0; round < 400; ++round) {
    const Operand x = operand(pick({i8, u8, i16, u16, i32}), {24}, any_scale());
    const Output to = output(pick({i8, u8, i16, u16, i32}), x.scale());
    CAPTURE(round, x.scale(), to.scale, name_of(x.value.dtype()), name_of(to.dtype));
    CHECK(error(requantize(x, to), reals(x)) <= 1);
  }
}

TEST_CASE_METHOD(ExtremeScales, "quantised arithmetic is within a step for any scales") {
  for (int round = 0; round < 300; ++round) {
    const DType dtype = pick({i8, u8, i16, u16});
    const Operand a = operand(dtype, {24}, any_scale());
    const Operand b = operand(dtype, {24}, pick({a.scale(), any_scale(), scale(a.scale(), 1)}));
    const double either = pick({a.scale(), b.scale()});
    const Output sum = output(dtype, either);
    const Output times = output(dtype, double{a.scale()} * b.scale());
    const Output ratio = output(dtype, b.scale() == 0 ? 1 : double{a.scale()} / b.scale());
    const Output squared = output(dtype, either * either);
    CAPTURE(round, name_of(dtype), a.scale(), b.scale(), sum.scale, times.scale, ratio.scale, squared.scale);
    using Real = long double;
    CHECK(error(add(a, b, sum), zip(a, b, std::plus{})) <= 1);
    CHECK(error(subtract(a, b, sum), zip(a, b, std::minus{})) <= 1);
    CHECK(error(multiply(a, b, times), zip(a, b, std::multiplies{})) <= 1);
    CHECK(error(divide(a, b, ratio), zip(a, b, [](Real x, Real y) { return y == 0 ? 0 : x / y; })) <= 1);
    CHECK(error(squared_difference(a, b, squared), zip(a, b, [](Real x, Real y) { return (x - y) * (x - y); })) <= 1);
    CHECK(error(quantized::maximum(a, b, sum), zip(a, b, [](Real x, Real y) { return std::max(x, y); })) <= 1);
    CHECK(error(quantized::prelu(a, b, times), zip(a, b, [](Real x, Real y) { return x < 0 ? x * y : x; })) <= 1);
    CHECK(error(leaky_relu(a, -0.25F, sum), zip(a, a, [](Real x, Real) { return x < 0 ? x / -4 : x; })) <= 1);
    const auto flags = [&](Value x) {
      const std::vector<std::int64_t> bits = integers(x);
      return Reals(bits.begin(), bits.end());
    };
    CHECK(flags(compare(a, b, less)) == zip(a, b, std::less{}));
    CHECK(flags(compare(a, b, equal)) == zip(a, b, std::equal_to{}));
  }
}

TEST_CASE_METHOD(ExtremeScales, "quantised sums and means are within a step for any scales") {
  for (int round = 0; round < 200; ++round) {
    const DType dtype = pick({i8, u8, i16, u16});
    const Operand x = operand(dtype, {8, 1, 3, 1}, any_scale());
    const Output to = output(dtype, x.scale());
    const std::vector<std::int64_t> terms = integers(x.value);
    Reals sums;
    Reals means;
    for (std::size_t i = 0; i < terms.size(); i += 3) {
      sums.push_back(static_cast<long double>(terms[i] + terms[i + 1] + terms[i + 2] - 3 * x.zero_point()) * x.scale());
      means.push_back(sums.back() / 3);
    }
    CAPTURE(round, name_of(dtype), x.scale(), to.scale);
    CHECK(error(sum(x, {2}, to), sums) <= 1);
    CHECK(error(mean(x, {2}, to), means) <= 1);
    CHECK(error(average_pool(x, to, {.size = {1, 3}}), means) <= 1);
  }
}

TEST_CASE_METHOD(ExtremeScales, "a softmax of bytes is within a step for any scale of its input") {
  for (int round = 0; round < 60; ++round) {
    const DType dtype = pick({i8, u8});
    const Operand x = operand(dtype, {9}, any_scale());
    Reals shares = reals(x);
    const long double largest = std::ranges::max(shares);
    long double total = 0;
    for (long double& share : shares) total += share = std::exp(share - largest);
    for (long double& share : shares) share /= total;
    CAPTURE(round, name_of(dtype), x.scale());
    CHECK(error(softmax(x, {dtype, 1.0F / 256, dtype == i8 ? -128 : 0}), shares) <= 1);
  }
}

TEST_CASE_METHOD(ExtremeScales, "quantised products are within a step for any scales and biases") {
  for (int round = 0; round < 300; ++round) {
    const DType dtype = pick({i8, u8, i16, u16});
    const Operand a = operand(dtype, {3, 2}, any_scale());
    Operand b = operand(i8, {2, 4}, any_scale());
    const Output to = output(dtype, double{a.scale()} * b.scale());
    const Operand c = operand(pick({i8, i32}), {4}, scale(to.scale, pick({3, 30})));
    CAPTURE(round, name_of(dtype), a.scale(), b.scale(), c.scale(), to.scale);
    Reals with_c = product(a, b, {});
    const Reals addends = reals(c);
    for (std::size_t i = 0; i < with_c.size(); ++i) with_c[i] += addends[i % 4];
    CHECK(error(gemm(a, b, c, to), with_c) <= 1);

    b.quantization = {{b.scale(), any_scale(), scale(b.scale(), 2), 0}, std::vector(4, b.zero_point()), 1};
    const DType bias_type = pick({i32, i64});
    const std::int64_t most = std::int64_t{1} << between(1, bias_type == i32 ? 30 : 56);
    const std::vector<std::int64_t> bias{between(-most, most), 0, between(-most, most), most};
    CHECK(error(matmul(a, b, to, constant(Tensor({4}, bias).cast(bias_type))), product(a, b, bias)) <= 1);
  }
}

TEST_CASE_METHOD(ExtremeScales, "a product of bytes may be too deep for i32") {
  constexpr std::int64_t depth = 70'000;
  const Operand a{graph.fill(u8, {1, 1, 1, depth}, 255), {{1.0F / 255}, {0}}};
  const Output to{u8, 500};
  CHECK(integers(conv(a, a, to).value) == std::vector<std::int64_t>{depth / 500});
  CHECK(integers(dense(a, a.with(reshape(a.value, {1, depth})), to).value) == std::vector<std::int64_t>{depth / 500});
}

TEST_CASE_METHOD(ExtremeScales, "i64 sums are rounded as i32 sums are") {
  for (int round = 0; round < 100; ++round) {
    const Value x = iota(graph, 401) - 200;
    const double factor = pick({1.0, -1.0}) * scale(0.1, 4);
    const Rounding rounding = pick({Rounding::tflite, Rounding::even});
    CAPTURE(factor);
    CHECK(integers(detail::rescale(cast(x, i64), factor, rounding)) == integers(detail::rescale(x, factor, rounding)));
  }
  const Value halves = cast(iota(graph, 4) * 2 - 3, i64);
  CHECK(integers(detail::rescale(halves, 0.5, Rounding::away)) == std::vector<std::int64_t>{-2, -1, 1, 2});
}

TEST_CASE("backends give the same bits at extreme scales") {
  using quantized::Rounding;
  for (const Rounding rounding : {Rounding::tflite, Rounding::even}) {
    check([&](Network& net) {
      const quantized::Operand x{net.graph.input("x", i8, {1, 5, 5, 3}), {{0.1F}, {4}}};
      const quantized::Operand filter{net.constant(random_tensor({i8, {3, 1, 1, 3}}, 1)),
                                      {{1e-9F, 0.01F, 1e9F}, {0, 0, 0}}};
      return conv(x, filter, {.scale = 1e-7F, .zero_point = 7, .rounding = rounding}).value;
    });
  }
  const auto in_i64 = [](Network& net) {
    const quantized::Operand x{net.graph.input("x", i16, {7, 9}), {{1e-4F}, {0}}};
    const quantized::Operand mask{net.graph.input("mask", i16, {7, 9}), {{1e9F}, {0}}};
    const quantized::Operand matrix{net.constant(random_tensor({i8, {3, 9}}, 1)), {{1e-12F, 0.003F, 50}, {0, 0, 0}}};
    net.graph.output("sum", add(x, mask.with(mask.value / 20'000), {i16, 2e-4F}).value);
    return dense(x, matrix, {.dtype = i16, .scale = 3e-4F, .rounding = Rounding::away}).value;
  };
  check(in_i64);
}

TEST_CASE("ordinary scales give the short epilogue that backends have a fast path for") {
  const auto steps = [](float output_scale) {
    return steps_of([&](Network& net) {
      const quantized::Operand x{net.graph.input("x", i8, {1, 5, 5, 3}), {{0.1F}, {4}}};
      const quantized::Operand filter{net.constant(random_tensor({i8, {2, 1, 1, 3}}, 1)), {{0.01F, 0.02F}, {0, 0}}};
      const Value bias = net.constant(Tensor({2}, std::vector{5, -7}));
      return conv(x, filter, {.scale = output_scale, .zero_point = 7}, {.bias = bias}).value;
    });
  };
  CHECK(steps(0.1F) == "conv+add+requantize+add+max+min+cast");
  CHECK(steps(1e-9F) == "conv+add+max+min+requantize+add+max+min+cast");
}
