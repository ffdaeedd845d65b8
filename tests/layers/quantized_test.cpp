// Quantised layers against the float layers on the same real numbers. That they round just as LiteRT does is checked
// by tests/peers/tflite_operators.py.

#include "support/check.hpp"

using namespace nnrt;
using namespace nnrt::test;
using quantized::dequantize;
using quantized::Operand;
using quantized::Output;
using quantized::Rounding;

namespace {

struct Operands : Network {
  unsigned seed = 0;

  Operand random(DType dtype, const Shape& shape, float scale, std::int32_t zero_point = 0) {
    return {constant(random_tensor({dtype, shape}, ++seed)), {{scale}, {zero_point}}};
  }
  std::vector<int> integers(Value x) { return evaluate(x).to<int>(); }

  /// The most steps between `got` and `real`, once that is quantised likewise.
  int steps(const Operand& got, Value real) {
    const Value wanted = quantized::quantize(real, got.value.dtype(), got.quantization).value;
    REQUIRE(got.value.type() == wanted.type());
    return integers(
        reduce(abs(cast(got.value, i32) - cast(wanted, i32)), Reduction::max, Dims::iota(wanted.rank())))[0];
  }
};

}  // namespace

TEST_CASE_METHOD(Operands, "the rounding belongs to the layer") {
  const Operand x{constant(Tensor({6}, std::vector<std::int8_t>{-6, -2, 1, 2, 6, 10})), {{1}, {0}}};
  const auto quarter = [&](Rounding rounding) {
    return integers(requantize(x, {.scale = 4, .rounding = rounding}).value);
  };
  CHECK(quarter(Rounding::tflite) == std::vector{-2, -1, 1, 1, 2, 3});  // 1/4 rounds to 1/2, and that to 1
  CHECK(quarter(Rounding::away) == std::vector{-2, -1, 0, 1, 2, 3});
  CHECK(quarter(Rounding::even) == std::vector{-2, 0, 0, 0, 2, 2});
  CHECK(integers(requantize(x, {u8, 0.01F, 250, -1}).value) == std::vector{150, 150, 255, 255, 255, 255});
}

TEST_CASE_METHOD(Operands, "quantised products") {
  for (const DType dtype : {i8, u8, i16}) {
    const float unit = dtype == i16 ? 1e-4F : 0.02F;
    const Output output{dtype, 3 * unit, dtype == u8 ? 200 : 0};
    const Operand x = random(dtype, {2, 5, 7, 3}, unit, dtype == u8 ? 255 : 0);
    const Operand filter{random(i8, {3, 2, 2, 3}, 1).value, {{0.002F, 0.004F, 0.003F}, {0, -9, 4}}};
    const ConvOptions options{.stride = 2, .padding = Padding::same()};
    CHECK(steps(conv(x, filter, output, options), conv(dequantize(x), dequantize(filter), options)) <= 1);
    CHECK(steps(conv_transpose(x, filter, output, options),
                conv_transpose(dequantize(x), dequantize(filter), options)) <= 1);
    const Operand a = random(dtype, {7, 5}, unit);
    const Operand b = random(i8, {3, 7}, 0.002F, 5);
    const Operand c = random(i8, {3}, 0.01F, -3);
    const GemmOptions factors{0.5F, 2, true, true};
    CHECK(steps(gemm(a, b, c, output, factors), gemm(dequantize(a), dequantize(b), dequantize(c), factors)) <= 1);
    CHECK_REFUSED("one for each output channel", conv(x, {filter.value, {{1, 2, 3}, {0, 0, 0}, 3}}, output));
    CHECK_REFUSED("needs one scale", conv(filter, filter, output));
  }
}

TEST_CASE("a quantised convolution is one step, with the epilogue that backends know") {
  CHECK(steps_of([](Network& net) {
          const Operand x{net.graph.input("x", i8, {1, 5, 5, 3}), {{0.1F}, {4}}};
          const Operand filter{net.constant(random_tensor({i8, {8, 3, 3, 3}}, 1)), {{0.01F}, {0}}};
          return conv(x, filter, {i8, 0.3F, 7, 0, 6}, {.bias = net.constant(random_tensor({i32, {8}}, 2))}).value;
        }) == "conv+add+requantize+add+max+min+cast");
}

TEST_CASE_METHOD(Operands, "quantised elementwise layers") {
  const Operand a = random(u8, {37, 11}, 0.02F, 100);
  const Operand b = random(i8, {11}, 0.011F, -128);
  const Value x = dequantize(a);
  const Value y = dequantize(b);
  const Output output{i8, 0.03F, -20};
  CHECK(steps(add(a, b, output), x + y) <= 1);
  CHECK(steps(subtract(a, b, output), x - y) <= 1);
  CHECK(steps(multiply(a, b, output), x * y) <= 1);
  CHECK(steps(divide(a, b, output), where(equal(y, 0), 0, x / y)) <= 1);
  CHECK(steps(squared_difference(a, b, output), squared_difference(x, y)) <= 1);
  CHECK(steps(quantized::maximum(a, b, output), maximum(x, y)) <= 1);
  CHECK(steps(quantized::minimum(a, b, output), minimum(x, y)) <= 1);
  CHECK(steps(quantized::prelu(a, b, output), prelu(x, y)) <= 1);
  CHECK(steps(leaky_relu(a, -0.3F, output), leaky_relu(x, -0.3F)) <= 1);
  CHECK(steps(map(b, a, output, [](Value base, Value power) { return pow(base, power); }), pow(y, x)) == 0);
  CHECK(steps(map(b, output, softplus), softplus(y)) == 0);
  CHECK(steps(normalize_planes(a, y, y + 1, output), normalize_planes(x, y, y + 1)) == 0);
  CHECK(integers(compare(a, b, less)) == integers(less(x, y)));
  const Operand wide = random(i16, {999}, 2e-4F);
  CHECK(steps(map(wide, {i16, 0x1p-15F}, sigmoid), sigmoid(dequantize(wide))) == 0);
}

TEST_CASE_METHOD(Operands, "quantised reductions") {
  const Operand q = random(i8, {2, 5, 7, 3}, 0.02F, 20);
  const Value x = dequantize(q);
  const PoolOptions window{.size = 3, .padding = 1, .count_padding = true};
  for (const Rounding rounding : {Rounding::tflite, Rounding::even}) {
    const Output output{.dtype = u8, .scale = 0.03F, .zero_point = 128, .rounding = rounding};
    CHECK(steps(mean(q, {1, 2}, output), mean(x, {1, 2})) <= 1);
    CHECK(steps(sum(q, {0}, output, true), sum(x, {0}, true)) <= 1);
    CHECK(steps(product(q, {0}, output), reduce(x, Reduction::product, {0})) <= 1);
    CHECK(steps(average_pool(q, output, window), average_pool(x, window)) <= 1);
    CHECK(steps(max_pool(q, output), max_pool(x)) <= 1);
    CHECK(steps(l2_pool(q, output, window), l2_pool(x, window)) <= 1);
  }
  CHECK(steps(softmax(q, {u8, 1.0F / 256}, 2, 0.7F), softmax(x, 2, 0.7F)) <= 1);
  const Operand loud{graph.fill(i16, {100'000}, 30'000), {{1e-4F}, {0}}};  // its sum does not fit i32
  CHECK(steps(mean(loud, {0}, {i16, 1e-4F}), mean(dequantize(loud), {0})) <= 1);
  CHECK(steps(l2_normalize(q), l2_normalize(x)) <= 1);
  for (const std::int64_t length : {7, 3000}) {
    const Operand row = random(u8, {length}, 0.01F);
    CHECK(steps(log_softmax(row, {u8, 1.0F / 16, 255}), log_softmax(dequantize(row))) <= 1);
  }
}

TEST_CASE_METHOD(Operands, "fixed-point functions are within a few parts in 32768 of the real ones") {
  const Value x = cast(detail::all_values(graph, i16), f32) / 4096;
  const Output unit{i16, 0x1p-15F};
  CHECK(steps(unit.holding(detail::fixed::sigmoid_table(graph)), sigmoid(x)) <= 8);
  CHECK(steps(unit.holding(detail::fixed::tanh_table(graph, 3)), tanh(x)) <= 16);
}

TEST_CASE_METHOD(Operands, "integer LSTMs follow the float one") {
  constexpr std::int64_t units = 8;
  const Output bytes{i8, 1.0F / 128};
  const Operand x = random(i8, {2, 3, 5}, 0.01F, 9);
  quantized::LstmWeights integer;
  std::vector<Value> stacks[4];
  for (quantized::LstmGate* gate : {&integer.input, &integer.forget, &integer.cell, &integer.output}) {
    *gate = {random(i8, {units, 5}, 0.004F), random(i8, {units, units}, 0.003F), {},
             random(i16, {units}, 1e-5F),    random(i16, {units}, 2e-5F),        3e-4F};
    if (gate == &integer.cell) gate->peephole = {};
    for (std::size_t i = 0; const Operand& part : {gate->input, gate->recurrent, gate->peephole, gate->norm}) {
      if (part.value) stacks[i].push_back(dequantize(part));
      ++i;
    }
  }
  const RecurrentWeights real{.input = concat(stacks[0], 0),
                              .recurrent = concat(stacks[1], 0),
                              .peephole = concat(stacks[2], 0),
                              .norm = concat(stacks[3], 0)};
  CHECK(steps(bytes.holding(lstm(x, integer, {}, {bytes, bytes}).sequence), lstm(dequantize(x), real).sequence) <= 1);

  const Operand input = random(u8, {2, 5}, 1.0F / 128, 128);
  const Operand output = random(u8, {2, units}, 1.0F / 128, 128);
  const Operand cell = random(i16, {2, units}, 0x1p-11F);
  const Operand matrix = random(u8, {4 * units, 5 + units}, 0.005F, 120);
  const RecurrentState next =
      basic_lstm_step(input.value, matrix, graph.fill(i32, {4 * units}, 0), {output.value, cell.value});
  const Value order = graph.literal({4}, std::array{0, 2, 1, 3});
  const Value both = reshape(gather(reshape(dequantize(matrix), {4, units, -1}), order), {4 * units, -1});
  const RecurrentState wanted = lstm_step(dequantize(input), {slice(both, 1, 0, 5), slice(both, 1, 5, units)},
                                          {dequantize(output), dequantize(cell)});
  CHECK(steps(output.with(next.output), wanted.output) <= 1);
}
