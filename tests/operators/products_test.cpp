#include "operators/cached_attention.hpp"
#include "operators/operands.hpp"

using namespace nnrt;
using namespace nnrt::test;

namespace {

template <class Conv = op::Conv>
void check_each(const std::vector<ConvCase>& cases, const std::function<Value(Network&, Value)>& epilogue = {}) {
  for (const ConvCase& conv : cases) {
    INFO(conv.title());
    check([&](Network& net) { return epilogue ? epilogue(net, conv.add_to<Conv>(net)) : conv.add_to<Conv>(net); });
  }
}

Value residual_block(Network& net, Value y) {
  return bounded_relu(y + constant(net, f32, {y.dim(-1)}) + input(net, f32, y.shape()));
}

TEST_CASE("products with packed weights") {
  struct PackedCase {
    int bits;
    std::int64_t block, rows, depth, columns;
    bool zeros;
    DType dtype = f32;
  };
  for (const PackedCase& one : {PackedCase{4, 32, 1, 576, 131, false},
                                {4, 16, 3, 40, 19, true, f16},
                                {8, 72, 2, 72, 7, true},
                                {4, 32, 29, 88, 70, true},
                                {8, 8, 9, 24, 5, false, f16}}) {
    INFO(one.bits << " bits, " << one.rows << " rows");
    check([&](Network& net) {
      const Shape blocks{one.columns, detail::ceil_div(one.depth, one.block)};
      const Value codes = constant(net, u8, blocks.with(1, blocks[1] * one.block * one.bits / 8));
      const detail::PackedWeights weights{{{}, one.bits, one.block, 7},
                                          codes,
                                          constant(net, f32, blocks) / 8,
                                          one.zeros ? constant(net, f32, blocks) * 9 : Value{}};
      const Value y = detail::packed_matmul(inset(net, one.dtype, {1, one.rows, one.depth}), weights);
      REQUIRE(y.made_by<op::PackedMatMul>());
      return beside_another(net, y + input(net, one.dtype, y.shape()));
    });
  }
}

TEST_CASE("a product that may round its rows is exact for rows that need no rounding, and close for others") {
  const bool zeros = GENERATE(false, true);
  const std::int64_t rows = GENERATE(2, 29);
  const Build product = [=](Network& net) {
    const Shape blocks{75, 3};
    const Value points = cast(apply(Fn::bit_and, {constant(net, u8, blocks), 15}), f32);
    const detail::PackedWeights weights{
        {{}, 4, 32, 8, true}, constant(net, u8, {75, 48}), constant(net, f32, blocks), zeros ? points : Value{}};
    // An input's seed is its place, and compilers differ in which operand of a sum they evaluate first.
    const Value bias = input(net, f32, {75});
    return detail::packed_matmul(net.graph.input("x", f32, {rows, 80}), weights) + bias;
  };
  Tensor signs = random_tensor({f32, {rows, 80}}, 1);
  for (std::int64_t i = 0; i < signs.elements(); ++i)
    signs.values<float>()[i] = std::round(signs.values<float>()[i]) * static_cast<float>(i / 16 % 7);
  check(product, {.only = "cpu", .inputs = {{"x", signs}}});
  check(product, {.only = "cpu", .tolerance = 5e-3});
}

}  // namespace

TEST_CASE("convolutions of floats", "[long]") {
  check_each({
      {{1, 1, 1, 1}, {1, 1, 1, 1}},
      {{2, 5, 7, 19}, {67, 1, 1, 19}},
      {{1, 9, 9, 16}, {32, 1, 1, 16}, {.stride = 2}},
      {{1, 17, 15, 3}, {20, 7, 7, 3}, {.stride = 2, .padding = 3}},
      {{1, 9, 11, 5}, {7, 3, 2, 5}, {.stride = {2, 1}, .padding = {{0, 2}, {3, 1}}, .dilation = {2, 3}}},
      {{1, 2, 2, 4}, {3, 3, 3, 4}, {.padding = 4}},
      {{1, 4, 4, 300}, {24, 3, 3, 300}},
      {{2, 6, 5, 12}, {15, 3, 3, 4}, {.padding = 1, .groups = 3}},
      {{2, 37, 6}, {9, 5, 6}, {.stride = 3, .padding = 2}},
      {{1, 4, 5, 6, 3}, {5, 2, 3, 2, 3}, {.stride = {1, 2, 1}, .padding = 1}},
      {.image = {1, 6, 7, 8}, .filter = {12, 3, 3, 8}, .constant_weights = false},
      {{1, 6, 7, 8}, {12, 3, 3, 8}, {}, f16, f16},
  });
}

TEST_CASE("convolutions with a bias, a residual and a clamp", "[long]") {
  check_each({{{1, 14, 14, 32}, {64, 1, 1, 32}},
              {{1, 25, 23, 17}, {19, 3, 3, 17}, {.padding = 1}},
              {{1, 13, 12, 16}, {32, 3, 3, 16}, {.padding = 1}},
              {{1, 9, 10, 24}, {24, 3, 3, 1}, {.padding = 1, .groups = 24}}},
             residual_block);
}

TEST_CASE("convolutions read and write rows inside wider ones") {
  check_each({{.image = {2, 5, 5, 8}, .filter = {16, 1, 1, 8}, .views = true},
              {.image = {1, 7, 6, 5}, .filter = {6, 3, 3, 5}, .views = true},
              {.image = {1, 7, 6, 8}, .filter = {8, 3, 3, 1}, .options = {.padding = 1, .groups = 8}, .views = true}},
             [](Network& net, Value y) {
               return beside_another(net, silu(y) * input(net, f32, {y.dim(0), 1, 1, y.dim(-1)}));
             });
}

TEST_CASE("depthwise convolutions") {
  check_each({
      {{2, 11, 18, 19}, {19, 3, 3, 1}, {.stride = 2, .padding = Padding::same(), .groups = 19}},
      {{1, 8, 9, 32}, {32, 5, 5, 1}, {.padding = 2, .groups = 32}},
      {{2, 4, 9, 19}, {19, 3, 3, 1}, {.padding = 1, .groups = 19}},
      {{1, 9, 9, 4}, {4, 3, 3, 1}, {.padding = 6, .dilation = 6, .groups = 4}},
      {{1, 6, 6, 5}, {15, 3, 3, 1}, {.groups = 5}},
      {{1, 3, 4, 5, 6}, {6, 2, 2, 3, 1}, {.padding = 1, .groups = 6}},
      {.image = {1, 20, 7}, .filter = {7, 4, 1}, .options = {.groups = 7}, .constant_weights = false},
  });
}

TEST_CASE("integer convolutions count padding as the zero point") {
  check_each({{{1, 7, 7, 3}, {9, 3, 3, 3}, {.stride = 2, .padding = 1}, u8, u8, 128, 151},
              {{1, 5, 6, 10}, {6, 2, 2, 5}, {.padding = 1, .groups = 2}, i8, i8, -128, 5},
              {{1, 5, 6, 7}, {7, 3, 3, 1}, {.padding = 1, .groups = 7}, u8, i8, 255, 0},
              {{1, 9, 4}, {5, 3, 4}, {.padding = 1}, i16, i8, 11, 0},
              {{1, 9, 4}, {5, 3, 4}, {.padding = 1}, u8, i16, 11, 0}});
}

TEST_CASE("quantised convolutions") {
  for (const Fn rounding : {Fn::requantize, Fn::requantize_even}) {
    const bool per_channel = rounding == Fn::requantize;
    const DType dtype = per_channel ? i8 : u8;
    const std::int32_t zero = per_channel ? 0 : 131;
    check_each({{{1, 6, 7, 24}, {40, 1, 1, 24}, {}, dtype, dtype, 17, zero},
                {{1, 9, 9, 8}, {17, 3, 3, 8}, {.padding = 1}, dtype, dtype, 100, zero},
                {{2, 4, 9, 80}, {80, 3, 3, 1}, {.padding = 1, .groups = 80}, dtype, dtype, 3, zero},
                {{2, 7, 9, 40}, {96, 1, 1, 20}, {.stride = 2, .groups = 2}, dtype, dtype, 17, zero},
                {{1, 9, 19, 20},
                 {20, 3, 3, 1},
                 {.stride = per_channel ? 1 : 2, .padding = 1, .groups = 20},
                 dtype,
                 dtype,
                 3,
                 zero}},
               [=](Network& net, Value y) { return requantized(net, y, dtype, rounding, per_channel); });
  }
}

TEST_CASE("products of extreme bytes do not saturate") {
  check([](Network& net) {
    const Value x = cast(cast(input(net, boolean, {7, 600}), i32) * 255, u8);
    return matmul(x, cast(integers(net, {600, 9}, 0, 1) + 127, i8));
  });
}

TEST_CASE("transposed convolutions") {
  check_each<op::ConvTranspose>({
      {{1, 5, 6, 7}, {9, 2, 2, 7}, {.stride = 2}},
      {{1, 4, 3, 6}, {4, 3, 2, 3}, {.stride = {3, 4}, .padding = {{1, 0}, {-2, 0}}, .dilation = {2, 1}, .groups = 2}},
      {{1, 2, 3, 3, 4}, {3, 2, 2, 2, 4}, {.stride = 2}},
      {.image = {2, 9, 5}, .filter = {3, 4, 5}, .views = true, .constant_weights = false},
      {{1, 4, 5, 6}, {5, 3, 3, 6}, {.stride = 2, .padding = 1}, u8, u8, 120, 133},
  });
  check_each<op::ConvTranspose>({{{2, 4, 5, 8}, {20, 4, 4, 8}, {.stride = 2, .padding = 1}}}, residual_block);
}

TEST_CASE("matrix products", "[long]") {
  const std::vector<std::array<Shape, 2>> shapes = {
      {{{1, 515}, {515, 70}}},    {{{37, 29}, {29, 131}}},          {{{45, 33}, {33, 1}}},
      {{{2, 3, 9, 17}, {17, 5}}}, {{{2, 1, 13, 8}, {1, 3, 8, 21}}}, {{{4, 0}, {0, 3}}}};
  for (const auto& sizes : shapes) {
    INFO(detail::text(sizes[0], " x ", sizes[1]));
    for (const auto right : {input, constant}) {
      check([&](Network& net) {
        const Value a = input(net, f32, sizes[0]);
        return matmul(a, right(net, f32, sizes[1]));
      });
    }
  }
}

TEST_CASE("matrix products of views, with epilogues") {
  check([](Network& net) {
    return gelu(dense(inset(net, f32, {2, 19, 40}), constant(net, f32, {72, 40}), constant(net, f32, {72})));
  });
  check([](Network& net) {
    const Value q = transpose(input(net, f32, {2, 19, 3, 8}), {0, 2, 1, 3});
    const Value k = transpose(input(net, f32, {2, 21, 3, 8}), {0, 2, 3, 1});
    return matmul(q, k) * 0.25F + input(net, f32, {2, 1, 1, 21});
  });
  check([](Network& net) {
    return beside_another(net, matmul(input(net, f16, {9, 12}), reverse(input(net, f16, {12, 7}), 0)));
  });
  check([](Network& net) { return relu(matmul(awkward(net, {20, 3}), constant(net, f32, {3, 18}))); });
}

TEST_CASE("integer matrix products") {
  check([](Network& net) { return product(input(net, u8, {2, 7, 13}), input(net, i8, {2, 13, 19}), 200, -3); });
  check([](Network& net) { return matmul(input(net, i16, {5, 300}), constant(net, i16, {300, 6})); });
  check([](Network& net) { return matmul(input(net, i32, {5, 9}) * 99'999, input(net, i32, {9, 6}) * 777); });
  check([](Network& net) { return matmul(input(net, i64, {5, 9}) * 99'999'999, constant(net, i64, {9, 6})); });
  check([](Network& net) {
    const Value sums = product(input(net, i8, {11, 50}), constant(net, i8, {50, 35}), -9, 0);
    const Value other = apply(Fn::requantize, {cast(input(net, i8, {11, 35}), i32), 1'500'000'000, -1});
    return cast(clamp(cast(requantized(net, sums, i8, Fn::requantize_up, true), i32) + other, -128, 127), i8);
  });
}

TEST_CASE("attention") {
  const auto attend = [](Network& net, std::int64_t depth, Value mask) {
    return attention(input(net, f32, {2, 9, 3, depth}), inset(net, f32, {2, 37, 3, depth}),
                     input(net, f32, {2, 37, 3, depth}), 0.4F, mask);
  };
  check([&](Network& net) { return attend(net, 64, {}); });
  check([&](Network& net) { return attend(net, 5, input(net, f32, {2, 1, 1, 37})); });
  check([&](Network& net) {
    return attend(net, 16, logical_and(input(net, boolean, {9, 37}), input(net, boolean, {9, 1})));
  });
}

TEST_CASE("attention on the CPU takes any numbers of queries and keys, and any head sizes") {
  std::mt19937 random(3);
  const auto up_to = [&](unsigned most) { return static_cast<std::int64_t>(1 + random() % most); };
  for (int i = 0; i < 12; ++i) {
    const Shape q{2, up_to(i % 2 == 0 ? 4 : 80), 2, up_to(40)};
    const Shape v{2, up_to(220), 2, up_to(70)};
    const Shape mask = i % 3 == 0 ? Shape{2, 2, q[1], v[1]} : Shape{q[1], 1};  // the second hides whole rows
    INFO(detail::text(q, v));
    check(
        [&](Network& net) {
          return attention(inset(net, f32, q), input(net, f32, v.with(3, q[3])), inset(net, i == 5 ? f16 : f32, v),
                           1.5F, i % 3 == 2 ? Value{} : input(net, boolean, mask));
        },
        {.only = "cpu"});
  }
}

TEST_CASE("attention with a cache") {
  const std::vector<CachedCase> cases{{.position = 70, .depth = 20, .value_depth = 68, .window = 41, .masked = true},
                                      {.position = 100, .count = 37, .depth = 5, .window = 20},
                                      {.count = 2},
                                      {.position = 30, .count = 3, .window = 2},
                                      {.position = 3, .count = 110, .masked = true}};
  for (const CachedCase& one : cases) one.check_on(runtime_of("cpu"));
#ifdef NNRT_WITH_OPENCL
  for (std::size_t i = 0; i < 2 && is_selected("opencl"); ++i) cases[i].check_on(runtime_of("opencl"));
#endif
}

TEST_CASE("products that share weights but not their zero point do not share the packed copy") {
  for (const std::int64_t groups : {1, 8}) {
    check([=](Network& net) {
      const Value x = input(net, u8, {1, 5, 5, 8});
      const Value w = constant(net, u8, {8, 3, 3, 8 / groups});
      const auto with_zero = [&](std::int32_t zero) {
        auto op = detail::make_conv(x, w, {.groups = groups});
        op.weight_zero = zero;
        return net.graph.add(op, {x, w});
      };
      net.graph.output("first", with_zero(100));
      return with_zero(130);
    });
  }
}

TEST_CASE("an epilogue may read the product twice, before and after a clamp") {
  check([](Network& net) {
    const Value x = input(net, f32, {5, 7});
    const Value a = matmul(x, constant(net, f32, {7, 9}));
    net.graph.output("clamp first", relu(a) - tanh(a));
    const Value b = matmul(x, constant(net, f32, {7, 9}));
    return tanh(b) - relu(b);
  });
}

TEST_CASE("the CPU's output stage applies each activation to each kind of product") {
  const std::function<Value(Network&, Value)> activations[] = {
      [](Network& net, Value y) { return prelu(y, constant(net, f32, {y.dim(-1)})); },
      [](Network& net, Value y) { return prelu(y, input(net, f32, y.shape())); },
      [](Network& net, Value y) { return prelu(input(net, f32, {y.dim(-1)}), y); },
      [](Network&, Value y) { return leaky_relu(y, 0.3F); },
      [](Network& net, Value y) { return beside_another(net, hard_swish(y)); },
      [](Network& net, Value y) { return silu(y) + input(net, f32, y.shape()); },
      [](Network&, Value y) { return gelu(y * 0.5F + y); },
      [](Network&, Value y) { return gelu(y); },
      [](Network&, Value y) { return gelu_tanh(y); },
      [](Network&, Value y) { return sigmoid(y); }};
  const ConvCase products[] = {{{1, 9, 7, 5}, {21, 1, 1, 5}},
                               {{1, 6, 11, 19}, {19, 3, 3, 1}, {.padding = 1, .groups = 19}},
                               {{1, 13, 13, 16}, {18, 3, 3, 16}, {.padding = 1}}};
  for (const ConvCase& conv : products) {
    for (const auto& activation : activations) {
      const Build build = [&](Network& net) {
        const Value y = conv.add_to(net) + constant(net, f32, {conv.filter[0]});
        return activation(net, y + input(net, f32, y.shape()));
      };
      if (is_selected("cpu")) check(build, {.only = "cpu"});
    }
  }
}
