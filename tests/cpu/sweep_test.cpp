#include <cstdlib>

#include "operators/random_cases.hpp"
#include "support/guarded.hpp"

using namespace nnrt;
using namespace nnrt::test;

TEST_CASE("many random cases of each primitive") {
  const char* asked = std::getenv("NNRT_TEST_SEEDS");
  const int seeds = asked != nullptr ? std::atoi(asked) : 150;
  for (const RandomKind& kind : random_kinds) {
    for (int seed = 100; seed < 100 + seeds; ++seed) {
      INFO(kind.name << ", seed " << seed);
      check(kind.with_seed(seed), {.only = "cpu"});
    }
  }
}

TEST_CASE("3 x 3 convolutions large enough for Winograd's method") {
  for (unsigned seed = 0; seed < 18; ++seed) {
    Dice dice(seed);
    const std::int64_t least = std::array{7, 13, 24}[seed % 3];
    const ConvCase conv{.image = {dice(1, 2), dice(least, least + 5), dice(least, least + 5), dice(16, 35)},
                        .filter = {dice(16, 85), 3, 3, 0},
                        .options = {.padding = {dice.dims(2, 0, 2), dice.dims(2, 0, 2)}},
                        .views = dice.one_in(2)};
    ConvCase complete = conv;
    complete.filter[-1] = conv.image[-1];
    INFO(complete.title());
    check([&](Network& net) { return random_epilogue(net, dice, complete.add_to(net)); }, {.only = "cpu"});
  }
}

TEST_CASE("3 x 3 convolutions of bytes by Winograd's method") {
  for (unsigned seed = 0; seed < 20; ++seed) {
    Dice dice(seed);
    const DType x = dice.of({i8, u8}), w = dice.of({i8, u8});
    const std::int64_t channels = dice(16, 70);
    const ConvCase conv{{dice(1, 2), dice(9, 12), dice(9, seed % 4 == 0 ? 40 : 12), channels},
                        {dice(1, 90), 3, 3, channels},
                        {.padding = {dice.dims(2, 0, 2), dice.dims(2, 0, 2)}},
                        x,
                        w,
                        random_zero(dice, x),
                        random_zero(dice, w),
                        dice.one_in(2)};
    INFO(conv.title());
    check([&](Network& net) { return random_epilogue(net, dice, conv.add_to(net)); }, {.only = "cpu"});
  }
}

TEST_CASE("products of bytes are exact where every term is as large as it can be") {
  // Winograd's method takes up to 917 channels, and the inner products that pair their steps take the rest.
  for (const std::int64_t channels : {917, 918}) {
    for (const std::int32_t weight : {0, 255}) {
      INFO(channels << " channels, weights of " << weight);
      const auto build = [&](Network& net) {
        const Value x = maximum(input(net, u8, {1, 9, 9, channels}), 255);
        const Value w = net.graph.fill(u8, {32, 3, 3, channels}, weight);
        auto conv = detail::make_conv<op::Conv>(x, w, {});
        conv.weight_zero = 255 - weight;
        return net.graph.add(conv, {x, w});
      };
      check(build, {.only = "cpu"});
    }
  }
}

TEST_CASE("pairs of steps leave any rest of a segment to single ones") {
  for (std::int64_t channels = 32; channels < 40; ++channels) {
    for (const std::int64_t size : {1, 2}) {
      const DType dtype = channels % 3 == 0 ? u8 : i8;
      const ConvCase conv{{2, 13, 12, channels}, {60, size, 1, channels}, {.stride = size}, dtype, i8, 99, -3,
                          channels % 4 == 1};
      INFO(conv.title());
      check([&](Network& net) { return conv.add_to(net); }, {.only = "cpu"});
    }
  }
}

TEST_CASE("bytes are transposed in squares that overlap") {
  for (const Shape& shape : {Shape{16, 16}, Shape{21, 150}, Shape{133, 70}}) {
    for (const DType result : {i8, i32}) {
      INFO(detail::text(shape, " to ", result));
      check([&](Network& net) { return cast(transpose(inset(net, i8, shape), {1, 0}), result); }, {.only = "cpu"});
    }
  }
  check([](Network& net) { return reduce(input(net, u8, {300, 21}), Reduction::arg_max, {1}); }, {.only = "cpu"});
}

TEST_CASE("every tile of a product") {
  for (const DType dtype : {f32, u8}) {
    for (std::int64_t rows = 1; rows <= 13; ++rows) {
      for (const std::int64_t columns : {1, 4, 7, 8, 12, 16, 17, 32, 47, 48, 64, 65}) {
        INFO(rows << " x " << columns);
        const std::int32_t zero = dtype == u8 ? 77 : 0;
        check(
            [&](Network& net) {
              return product(input(net, dtype, {rows, 12}), constant(net, dtype, {12, columns}), zero, zero);
            },
            {.only = "cpu"});
      }
    }
  }
}

TEST_CASE("a single row is multiplied by quarters of its depth, and what they leave") {
  for (const std::int64_t columns : {3, 8, 21, 40, 64, 576}) {
    for (const std::int64_t depth : {32, 35, 601}) {
      INFO(depth << " x " << columns);
      const auto build = [&](Network& net) {
        const Value sums = matmul(input(net, f32, {1, depth}), constant(net, f32, {depth, columns}));
        return relu(sums + constant(net, f32, {columns}) + input(net, f32, {1, columns}));
      };
      check(build, {.only = "cpu"});
    }
  }
}

TEST_CASE("a tile of one vector takes its steps in twos, and an odd one at the end of each segment") {
  for (const DType dtype : {f32, i8, u8}) {
    for (const std::int64_t channels : {3, 5, 8, 13, 20, 28}) {
      for (const std::int64_t filters : {3, 4, 8, 16}) {
        const std::int32_t zero = dtype == f32 ? 0 : 9;
        const ConvCase conv{{1, 4, 9, channels}, {filters, 3, 3, channels}, {}, dtype, dtype, zero, zero};
        INFO(conv.title());
        check([&](Network& net) { return conv.add_to(net); }, {.only = "cpu"});
      }
    }
  }
}

TEST_CASE("a depthwise layer and the pointwise one after it run in bands") {
  for (unsigned seed = 0; seed < 12; ++seed) {
    const DType dtype = std::array{f32, i8, u8}[seed % 3];
    const auto build = [&](Network& net) {
      Dice dice(seed);
      const std::int64_t channels = dice(17, 40), size = dice.of({3, 5}), stride = dice(1, 2);
      const ConvCase depthwise{{2, dice(50, 60) * stride, dice(31, 40) * stride, channels},
                               {channels, size, size, 1},
                               {.stride = stride, .padding = size / 2, .groups = channels},
                               dtype,
                               dtype,
                               random_zero(dice, dtype),
                               random_zero(dice, dtype),
                               dice.one_in(2)};
      const Value sums = depthwise.add_to(net);
      const Value image = dtype == f32 ? relu(sums + constant(net, f32, {channels})) * constant(net, f32, {channels})
                                       : requantized(net, sums, dtype, Fn::requantize, true);
      const Value filters = constant(net, dtype, {dice(1, 80), 1, 1, channels});
      auto pointwise = detail::make_conv<op::Conv>(image, filters, {});
      pointwise.input_zero = random_zero(dice, dtype);
      pointwise.weight_zero = random_zero(dice, dtype);
      return random_epilogue(net, dice, net.graph.add(pointwise, {image, filters}));
    };
    INFO("seed " << seed);
    check(build, {.only = "cpu"});
    Network network;
    network.graph.output("y", build(network));
    CHECK(runtime_with<Cpu>({.threads = 2}).load(network).steps().front().op == "separable");
  }
}

TEST_CASE("a large matrix of bytes gives the same sums whether or not its weights fit signed bytes") {
  for (const auto& [dtype, zero] : {std::pair{i8, 0}, {u8, 128}, {i8, 1}}) {
    const std::int64_t rows = dtype == i8 ? 1 : 7;
    const auto build = [rows, dtype = dtype, zero = zero](Network& net) {
      return product(input(net, u8, {rows, 601}), constant(net, dtype, {601, 517}), 77, zero);
    };
    check(build, {.only = "cpu"});
  }
}

TEST_CASE("layers larger than a block of the cache") {
  const std::vector<ConvCase> cases = {
      {{1, 410, 2500}, {36, 1, 2500}},
      {{1, 400, 700}, {130, 1, 700}},
      {{1, 500, 64}, {70, 1, 64}, {}, u8, u8, 9, 100},
      {{1, 3, 21, 530}, {530, 3, 3, 1}, {.padding = 1, .groups = 530}},
      {{1, 4, 600, 8}, {8, 3, 3, 1}, {.stride = 2, .padding = 1, .groups = 8}, i8, i8, -5},
      {{1, 14, 14, 130}, {140, 3, 3, 130}, {.padding = 1}},
  };
  for (const ConvCase& conv : cases) {
    INFO(conv.title());
    Dice dice(1);
    check([&](Network& net) { return random_epilogue(net, dice, conv.add_to(net)); }, {.only = "cpu"});
  }
  check(
      [](Network& net) {
        return transpose(input(net, f32, {700, 300}), {1, 0}) * input(net, f32, {700});
      },
      {.only = "cpu"});
}

TEST_CASE("depthwise strips find their pixels inside the image and in its padding") {
  for (const DType dtype : {f32, i8, u8}) {
    for (const auto& [size, stride, dilation] : {std::array{3, 1, 1}, {3, 2, 1}, {5, 1, 1}, {5, 2, 1}, {3, 1, 4}}) {
      for (const Shape& image : {Shape{2, 6, 61, 19}, Shape{1, 2, 300, 4}, Shape{1, 3, 36, 150}}) {
        const std::int64_t channels = image[-1];
        const ConvCase conv{
            image,
            {channels, size, size, 1},
            {.stride = stride, .padding = size * dilation / 2 + 2, .dilation = dilation, .groups = channels},
            dtype,
            dtype,
            dtype == f32 ? 0 : 101,
            dtype == u8 ? 3 : 0,
            channels == 19};
        INFO(conv.title());
        check([&](Network& net) { return conv.add_to(net); }, {.only = "cpu"});
      }
    }
  }
}

TEST_CASE("max pooling of bytes fills whole vectors, and their ends") {
  for (const DType dtype : {i8, u8}) {
    for (const std::int64_t channels : {3, 64, 75}) {
      for (const auto make : {input, inset}) {
        INFO(channels << " channels");
        const auto build = [&](Network& net) {
          return detail::pool(make(net, dtype, {2, 7, 25, channels}), op::Pool::max,
                              {.size = 3, .stride = 2, .padding = 1});
        };
        check(build, {.only = "cpu"});
      }
    }
  }
}

TEST_CASE("attention takes values that are deeper than a block") {
  const auto build = [](Network& net) {
    return attention(input(net, f32, {1, 20, 2, 8}), input(net, f32, {1, 100, 2, 8}), input(net, f32, {1, 100, 2, 202}),
                     0.5F);
  };
  check(build, {.only = "cpu"});
}
