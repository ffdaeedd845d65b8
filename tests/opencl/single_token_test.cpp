#include <string>
#include <vector>

#include "opencl/picky.hpp"
#include "operators/cached_attention.hpp"

// The kernels with which a GPU decodes one token.

namespace nnrt::test {
namespace {

/// x times seeded weights of `bits`, in blocks of 32.
Value packed_product(Network& net, Value x, std::int64_t columns, int bits, bool zeros) {
  const Shape blocks{columns, detail::ceil_div(x.dim(-1), 32)};
  return detail::packed_matmul(x, {{{}, bits, 32, static_cast<float>(1 << (bits - 1))},
                                   constant(net, u8, blocks.with(1, blocks[1] * 4 * bits)),
                                   constant(net, f32, blocks),
                                   zeros ? constant(net, f32, blocks) * 8 : Value{}});
}

TEST_CASE("every product of a few rows agrees with the plain loops", "[kernels]") {
  Picky(DeviceFamily::nvidia, "row-")
      .check_all({float_conv({1, 1, 1, 2312}, {45, 1, 1, 2312}, {}),
                  {[](Network& net) {
                    return packed_product(net, input(net, f32, {2, 296}), 21, 4, false);
                  }},
                  float_conv({1, 1, 1, 136}, {3, 1, 1, 136}, {}, Precision::fp16),
                  {[](Network& net) {
                    return packed_product(net, input(net, f16, {3, 8}), 9, 8, true);
                  }}});
  for (const int bits : {4, 8}) {  // a row of whole blocks, which is read in longer chunks
    Picky(DeviceFamily::nvidia, bits == 4 ? "-runs4" : "-runs2").check_all({{[=](Network& net) {
      return packed_product(net, input(net, f32, {2, 33 * 32}), 21, bits, true);
    }}});
  }
}

TEST_CASE("a product of one row takes in the norm or the expression before it", "[kernels]") {
  const std::vector<Case> cases{
      {[](Network& net) {
        const Value normed = rms_norm(input(net, f32, {1, 1, 584})) * constant(net, f32, {584});
        return packed_product(net, normed, 37, 4, true) + input(net, f32, {37});
      }},
      {[](Network& net) {  // what follows the norm does more than scale it
        const Value normed = rms_norm(input(net, f32, {1, 128}));
        return packed_product(net, normed * normed, 6, 4, false);
      }},
      {[](Network& net) {  // the mean is far from zero
         const Value x = layer_norm(net.graph.input("x", f32, {1, 136})) * constant(net, f32, {1, 136}) + 0.5F;
         return gelu(matmul(x + constant(net, f32, {136}), constant(net, f32, {136, 13})));
       },
       {.inputs = {{"x", Tensor({1, 136},
                                [] {
                                  std::vector<float> values = random_tensor({f32, {136}}, 3).to<float>();
                                  for (float& value : values) value += 20;
                                  return values;
                                }())}}}},
      {[](Network& net) {  // the second half of the row is not aligned
        const Value both = input(net, f16, {1, 2 * 2056 + 1});
        return dense(silu(slice(both, 1, 2057, 2056)) * slice(both, 1, 0, 2056), constant(net, f16, {11, 2056}));
      }},
      {[](Network& net) {  // the first operand is no row of floats
        const Value x = where(input(net, boolean, {128}), input(net, f32, {1}), input(net, f32, {128}));
        return packed_product(net, x, 5, 8, false);
      }}};
  Picky gpu(DeviceFamily::nvidia, "row-");
  for (const Case& one : cases) CHECK(primitives_of(gpu.runtime, one.build) == "row_product");
  gpu.check_all(cases);
}

TEST_CASE("a norm is repeated by each product that reads it, unless it has several lines", "[kernels]") {
  const Picky gpu(DeviceFamily::nvidia);
  const auto two_products = [](const Shape& lines) -> Build {
    return [=](Network& net) {
      const Value x = reshape(rms_norm(input(net, f32, lines)), {1, 256});
      return matmul(x, constant(net, f32, {256, 8})) * matmul(x, constant(net, f32, {256, 8}));
    };
  };
  CHECK(primitives_of(gpu.runtime, two_products({256})) == "row_product row_product");
  CHECK(primitives_of(gpu.runtime, two_products({2, 128})) == "normalize matmul matmul");
  check_on(gpu.runtime, two_products({256}));
}

TEST_CASE("the kernels for attention with a cache agree with the plain loops", "[kernels]") {
  const auto check_with = [](const std::string& variant, const CachedCase& one) {
    const Picky picky(variant == "parts-32" ? DeviceFamily::adreno : DeviceFamily::nvidia, variant);
    const std::size_t steps = one.check_on(picky.runtime);
    CHECK(picky.picked.starts_with(variant));
    CHECK(steps == 1);
  };
  check_with("parts-64", {.position = 300, .depth = 20, .value_depth = 12, .window = 290, .masked = true});
  check_with("parts-32", {.position = 75, .depth = 24, .value_depth = 128, .rotated = CachedCase::together});
  check_with("parts-128", {.position = 0, .cached = f16, .rotated = CachedCase::together});
  check_with("parts-64", {.position = 131, .depth = 16, .value_depth = 256, .rotated = CachedCase::apart});
  check_with("parts-256", {.position = 5, .window = 1, .masked = true, .rotated = CachedCase::together});
  check_with("tiled-8x2", {.position = 70, .count = 37, .window = 9, .masked = true, .cached = f16});
}

}  // namespace
}  // namespace nnrt::test
