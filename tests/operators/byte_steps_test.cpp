// The tables and quantised sums that follow a product.

#include <vector>

#include "operators/operands.hpp"

namespace nnrt::test {
namespace {

/// A product with results of `dtype`, of each kind that has its own way to the output stage.
Value random_byte_product(Network& net, Dice& dice, DType dtype) {
  const std::int64_t channels = dice.of<std::int64_t>({3, 16, 17, 32, 40, 48, 64, 70});
  const Shape image{1, dice(1, 14), dice(1, 23), dice.of<std::int64_t>({8, 36})};
  const auto conv = [&](const Shape& input, const Shape& filter, const ConvOptions& options) {
    return ConvCase{input, filter, options, dtype, i8, 3}.add_to(net);
  };
  const std::int64_t kind = dice(0, 3);
  const Value sums = kind == 0   ? conv(image, {channels, 1, 1, image[3]}, {})
                     : kind == 1 ? conv(image, {channels, 3, 3, image[3]}, {.padding = 1})
                     : kind == 2
                         ? conv(image.with(3, channels), {channels, 3, 3, 1}, {.padding = 1, .groups = channels})
                         : product(input(net, dtype, {image[2], 20}), constant(net, i8, {20, channels}), 0, 0);
  // A scale of one half or more takes another path than the usual ones.
  const Fn rounding = dice.of({Fn::requantize, Fn::requantize_up, Fn::requantize_even});
  return requantized(net, sums, dtype, rounding, dice.one_in(2), dice.one_in(8) ? 0 : -9);
}

Value random_sum(Network& net, Dice& dice, Value own) {
  const auto scaled = [&](Value value) {
    return quantized::Operand{value, {{dice.of({0.25F, 0.5F, 0.37F})}, {static_cast<std::int32_t>(dice(0, 100))}}};
  };
  const DType type = dice.of({i8, u8});
  const std::int64_t layout = dice(0, 3);
  const Value other = layout == 0   ? inset(net, type, own.shape())
                      : layout == 1 ? constant(net, type, {own.dim(-1)})
                                    : input(net, type, own.shape());
  const bool first = dice.one_in(2);
  const quantized::Operand a = scaled(first ? own : other), b = scaled(first ? other : own);
  const auto rounding = dice.of({quantized::Rounding::tflite, quantized::Rounding::even});
  return quantized::add(a, b, {dice.of({i8, u8}), dice.of({0.5F, 0.81F}), 9, dice.of({-1e9F, 0.0F}), 1e9F, rounding})
      .value;
}

Value random_byte_steps(Network& net, unsigned seed) {
  Dice dice(seed);
  Value y = random_byte_product(net, dice, dice.of({i8, u8}));
  for (std::int64_t steps = dice(1, 3); steps > 0; --steps)
    y = dice.one_in(2) ? gather(constant(net, dice.of({i8, u8}), {256}), y) : random_sum(net, dice, y);
  switch (dice(0, 5)) {
    case 0: return beside_another(net, y);
    case 1: return cast(y, f32) * 0.5F;
    case 2: return gather(constant(net, i8, {256}), maximum(y, input(net, y.dtype(), y.shape())));
    default: return y;
  }
}

TEST_CASE("tables and quantised sums follow a product in any order") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    INFO("seed " << seed);
    check([=](Network& net) { return random_byte_steps(net, seed); }, {.only = seed < 8 ? "" : "cpu"});
  }
}

/// The 256 bytes, over and over.
Tensor all_bytes(DType type, const Shape& shape) {
  Tensor bytes(type, shape);
  for (std::int64_t i = 0; i < shape.elements(); ++i) bytes.data().get()[i] = static_cast<std::byte>(i);
  return bytes;
}

/// The quantised sums of every two bytes. The first comes out of a product, so that the sum is in its epilogue.
Value sum_of_all_pairs(Network& net, DType type, unsigned seed) {
  Dice dice(seed);
  const Value fours = net.constant(Tensor({1, 256}, std::vector<std::int8_t>(256, 4)));
  const Value sums = product(net.graph.input("rows", i8, {256, 1}), fours, 0, 0);
  const Value quarters = apply(Fn::requantize, {sums, integers(net, {}, 1 << 30, 1 << 30), integers(net, {}, -1, -1)});
  const Value own = cast(type == i8 ? clamp(quarters, -128, 127) : clamp(quarters + 128, 0, 255), type);
  const Value other = net.graph.input("columns", type, {256, 256});

  // Scales in simple ratios give ties, which a single rounding gets wrong.
  const auto scale = [&] { return seed % 3 == 0 ? dice.of({0.25F, 0.5F}) : static_cast<float>(dice(200, 999)) / 997; };
  const auto zero = [&] { return static_cast<std::int32_t>(dice(0, 127)); };
  const quantized::Operand a{own, {{scale()}, {zero()}}}, b{other, {{scale()}, {zero()}}};
  const auto rounding = dice.of({quantized::Rounding::tflite, quantized::Rounding::even});
  return quantized::add(a, b, {type, 2 * scale(), zero(), -1e9F, 1e9F, rounding}).value;
}

TEST_CASE("a quantised sum is exact for every pair of bytes") {
  for (unsigned seed = 0; seed < 18; ++seed) {
    INFO("seed " << seed);
    const DType type = seed % 2 == 0 ? i8 : u8;
    check([=](Network& net) { return sum_of_all_pairs(net, type, seed); },
          {.only = "cpu", .inputs = {{"rows", all_bytes(i8, {256, 1})}, {"columns", all_bytes(type, {256, 256})}}});
  }
}

TEST_CASE("the first of two products that are added stores bytes") {
  const Build build = [](Network& net) {
    const auto branch = [&](float scale) {
      const Value sums = ConvCase{{1, 5, 5, 8}, {16, 1, 1, 8}, {}, i8, i8}.add_to(net);
      return quantized::Operand{requantized(net, sums, i8, Fn::requantize, true), {{scale}, {3}}};
    };
    const quantized::Operand first = branch(0.3F);
    return quantized::add(first, branch(0.4F), {i8, 0.7F, 5}).value;
  };
  check(build);
  CHECK(steps_of(build).starts_with("conv+add+requantize+add+max+min+cast conv+"));
}

TEST_CASE("a table may lie between the convolutions of a separable block") {
  const Build build = [](Network& net) {
    const auto activated = [&](Value sums) {
      return gather(constant(net, i8, {256}), requantized(net, sums, i8, Fn::requantize, true));
    };
    const Value middle =
        activated(ConvCase{{1, 48, 33, 32}, {32, 3, 3, 1}, {.padding = 1, .groups = 32}, i8, i8}.add_to(net));
    const Value filters = constant(net, i8, {8, 1, 1, 32});
    return activated(net.graph.add(detail::make_conv<op::Conv>(middle, filters, {}), {middle, filters}));
  };
  check(build);
}

}  // namespace
}  // namespace nnrt::test
