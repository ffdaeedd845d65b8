#include <bit>

#include "operators/operands.hpp"
#include "support/guarded.hpp"

using namespace nnrt;
using namespace nnrt::test;

namespace {

Tensor run_on(const Tensor& x, const std::function<Value(Value)>& layer) {
  Network net;
  net.graph.output("y", layer(net.graph.input("x", x.dtype(), x.shape())));
  tools::AnyExecutor executor = runtime_of("cpu").load(net);
  executor.input(0).write(x);
  executor.run();
  return executor.output(0).read();
}

/// The largest error relative to each result, or to `floor` if that is larger, for arguments up to `limit` either way.
double worst_error(Fn fn, double (*exact)(double), float limit, double floor) {
  std::vector<float> arguments;
  for (float x = limit; x > 1e-20F; x *= 0.997F) arguments.insert(arguments.end(), {x, -x});
  const Tensor results = run_on({{std::ssize(arguments)}, arguments}, [=](Value x) { return apply(fn, {x}); });
  double worst = 0;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const double wanted = exact(arguments[i]);
    const double error = std::abs(results.values<float>()[i] - wanted) / std::max(std::abs(wanted), floor);
    if (!(error <= worst)) worst = std::isnan(error) ? INFINITY : error;
  }
  return worst;
}

void check_on_cpu(const Build& build) { check(build, {.only = "cpu"}); }

/// Every byte, a few times over, in a length that leaves part of a vector.
Weights every_byte(DType dtype) {
  Tensor bytes(dtype, {4500});
  for (std::int64_t i = 0; i < bytes.elements(); ++i) bytes.data().get()[i] = static_cast<std::byte>(i * 7 + i / 256);
  return {{"x", bytes}};
}

constexpr Fn roundings[] = {Fn::requantize, Fn::requantize_up, Fn::requantize_even};

}  // namespace

TEST_CASE("vectorised functions are accurate over their whole range") {
  CHECK(worst_error(
            Fn::exp, [](double x) { return std::exp(x); }, 86, 0) < 3e-7);
  CHECK(worst_error(
            Fn::exp, [](double x) { return std::exp(x); }, 88.7F, 1e-30) < 3e-7);
  CHECK(worst_error(
            Fn::sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, 1e30F, 1e-30) < 4e-7);
  CHECK(worst_error(
            Fn::tanh, [](double x) { return std::tanh(x); }, 1e30F, 0) < 1e-6);
  CHECK(worst_error(
            Fn::erf, [](double x) { return std::erf(x); }, 1e30F, 0) < 1e-6);
  CHECK(worst_error(
            Fn::gelu, [](double x) { return x * std::erfc(-x / std::sqrt(2.0)) / 2; }, 1e30F, 1) < 1e-6);
}

TEST_CASE("every half widens exactly") {
  Tensor halves(f16, {1 << 16});
  std::uint16_t bits = 0;
  for (Half& half : halves.values<Half>()) half.bits = bits++;
  CHECK((run_on(halves, [](Value x) { return cast(x, f32); }) == halves.cast(f32)));
}

TEST_CASE("a product's requantisation is exact for ties and for the largest sums") {
  for (const Fn fn : {Fn::requantize, Fn::requantize_up, Fn::requantize_even}) {
    for (const int highest_shift : {-1, 3}) {
      const auto build = [=](Network& net) {
        const auto same = [&](std::int32_t value) { return net.graph.fill(i32, {40}, value); };
        const Value bias =
            concat({same(0), same(INT32_MAX), same(INT32_MIN), integers(net, {80}, INT32_MIN, INT32_MAX)}, 0);
        const Value multipliers =
            concat({same(1 << 30), same(INT32_MAX), same(INT32_MAX), same(0), integers(net, {40}, 0, INT32_MAX)}, 0);
        const Value shifts =
            concat({integers(net, {120}, -4, highest_shift), integers(net, {80}, -31, highest_shift)}, 0);
        const Value sums = matmul(cast(input(net, boolean, {30, 4}), i8), cast(integers(net, {4, 200}, -2, 2), i8));
        return apply(fn, {sums + bias, multipliers, shifts});
      };
      check(build, {.only = "cpu"});
    }
  }
}

TEST_CASE("requantisation to bytes is exact whether or not ties can show") {
  struct Range {
    DType dtype;
    std::int32_t zero, low, high;
  };
  // The first two multipliers give ties among the results, and the last gives none.
  for (const std::int32_t multiplier : {1 << 30, 33 << 25, 1'234'567'891}) {
    for (const Range& range :
         {Range{i8, -7, -128, 127}, {i8, -9, -9, 90}, {i8, -9, -10, 90}, {u8, 130, 2, 255}, {u8, 0, -40, 300}}) {
      for (const Fn rounding : roundings) {
        INFO(multiplier << " to " << range.low << " ... " << range.high << " by " << function_of(rounding).name);
        check_on_cpu([&](Network& net) {
          const Value sums = matmul(input(net, i8, {203, 2}), cast(integers(net, {2, 37}, -2, 2), i8));
          const Value multipliers = concat({net.graph.fill(i32, {36}, multiplier), net.graph.fill(i32, {1}, 0)}, 0);
          const Value shifts = concat({integers(net, {36}, -3, -1), net.graph.fill(i32, {1}, 0)}, 0);
          const Value scaled = apply(rounding, {sums + integers(net, {37}, -900, 900), multipliers, shifts});
          return beside_another(net, cast(clamp(scaled + range.zero, range.low, range.high), range.dtype));
        });
      }
    }
  }
}

TEST_CASE("a run of conversions gives what its terms give one by one") {
  for (const Fn rounding : roundings) {
    for (const std::int32_t factor : {1, 3, 1 << 20, 1 << 25}) {  // the last overflows
      for (const int shift : {-20, -1, 0, 2}) {
        INFO(function_of(rounding).name << " of " << factor << " times, shifted by " << shift);
        check_on_cpu([&](Network& net) {
          const auto rescaled = [&](std::int32_t multiplier) {
            return apply(rounding, {(cast(input(net, i8, {9, 131}), i32) - 5) * factor, multiplier, shift});
          };
          const Value halved = rescaled(1 << 30);
          const Value sum = halved + rescaled(1'500'000'001);
          net.graph.output("sum", sum);
          const Value fits = cast(clamp(apply(rounding, {sum, 3 << 29, -3}) + 4, -100, 127), i8);
          const Value wraps = cast(clamp(sum + 4, -100, 128), i8);
          return cast(fits, i32) * 1000 + cast(wraps, i32);
        });
      }
    }
  }
}

TEST_CASE("a quantised sum in one loop gives what its terms give one by one") {
  constexpr std::int32_t half = 1 << 30;
  struct Scale {
    std::int32_t multiplier;
    int shift;
  };
  // A half needs no requantizer, and a power of two below it makes ties.
  for (const auto& [left, right] : {std::pair{Scale{half, 0}, Scale{1'500'000'001, -1}},
                                    {{half, -21}, {half, 0}},
                                    {{half, 0}, {half, 0}},
                                    {{half, 0}, {1'200'000'000, 1}},
                                    {{1'200'000'000, -2}, {1'500'000'001, -1}}}) {
    for (const auto& [low, rounding] :
         {std::pair{-128, Fn::requantize}, {4, Fn::requantize}, {-128, Fn::requantize_even}}) {
      for (const bool shared : {false, true}) {
        check_on_cpu([&, left = left, right = right, low = low, rounding = rounding](Network& net) {
          const auto rescaled = [&](DType dtype, std::int32_t zero, Scale scale) {
            const Value centred = cast(input(net, dtype, {9, 131}), i32) - zero;
            return apply(Fn::requantize, {centred * (1 << 20), scale.multiplier, scale.shift});
          };
          const Value first = rescaled(i8, 5, left);
          const Value sum = apply(rounding, {first + rescaled(u8, 120, right), half, -19});
          return clamp(sum + 4, low, 127) + (shared ? first : net.graph.fill(i32, {}, 0));
        });
      }
    }
  }
}

TEST_CASE("a value inside a run of conversions may have other readers") {
  check_on_cpu([](Network& net) {
    const Value centred = cast(input(net, u8, {300}), i32) - 128;
    return clamp(centred * 3 + 1, -200, 200) - centred;
  });
}

TEST_CASE("floats are quantised and dequantised exactly, with ties, infinities and NaN") {
  for (const auto rounding : {quantized::Rounding::tflite, quantized::Rounding::even}) {
    for (const DType dtype : {i8, u8, i16}) {
      check_on_cpu([&](Network& net) {
        const quantized::Operand x = quantized::quantize(awkward(net, {7, 45}), dtype, {{2.0F}, {3}}, rounding);
        net.graph.output("integers", x.value);
        return quantized::dequantize(x);
      });
    }
  }
}

TEST_CASE("sums are rescaled in 64 bits beside a bias of that width") {
  for (const auto rounding : {quantized::Rounding::tflite, quantized::Rounding::even}) {
    check_on_cpu([&](Network& net) {
      const quantized::Operand x{input(net, u8, {21, 3}), {{0.5F}, {128}}};
      const quantized::Operand weights{constant(net, i8, {3, 19}), {{0.25F}, {0}}};
      const Value bias = cast(integers(net, {19}, -3000, 3000), i64);
      return quantized::matmul(x, weights, {.dtype = i16, .scale = 0.5F, .rounding = rounding}, bias).value;
    });
  }
}

TEST_CASE("a table of bytes may have any length, index type and epilogue") {
  using Tail = std::function<Value(Network&, Value, Value)>;
  const auto scaled_product = [](Value a, Value b) { return cast(cast(a, i32) * cast(b, i32) / 64, u8); };
  const Tail tails[] = {
      [](Network&, Value, Value y) { return y; },
      [](Network&, Value, Value y) { return cast(y, f32) * 0.5F; },
      [&](Network&, Value x, Value y) { return scaled_product(x, y); },
      [&](Network& net, Value x, Value y) { return beside_another(net, scaled_product(y, x)); },
      [&](Network& net, Value x, Value y) { return scaled_product(input(net, x.dtype(), x.shape()), y); },
      [&](Network& net, Value x, Value y) { return scaled_product(x, y) + input(net, u8, x.shape()); },
      [&](Network&, Value x, Value y) { return cast(scaled_product(x, y), i32) - cast(y, i32); }};
  for (const DType dtype : {i8, u8}) {
    for (const std::int64_t entries : {256, 100}) {
      for (const Tail& tail : tails) {
        INFO(entries << " entries, tail " << &tail - tails);
        const Build build = [&](Network& net) {
          const Value x = net.graph.input("x", dtype, {4500});
          return tail(net, x, gather(constant(net, i8, {entries}), x));
        };
        check(build, {.only = "cpu", .inputs = every_byte(dtype)});
      }
    }
  }
}

TEST_CASE("a NaN under a tap of weight 0 does not spread") {
  const Tensor image({1, 1, 3, 1}, std::vector<float>{2, NAN, 5});
  const Tensor blended = run_on(image, [](Value x) {
    Graph& graph = *x.graph;
    const Value row = graph.fill(i32, {1, 1, 1}, 0), whole = graph.fill(f32, {1, 1, 1}, 1);
    const Value columns = reshape(iota(graph, 3, i32), {1, 1, 3});
    return graph.add(op::Resample{}, {x, row, whole, columns, cast(1 - columns, f32)});
  });
  CHECK(blended.values<float>()[0] == -3);
}
