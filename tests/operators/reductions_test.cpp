#include "operators/operands.hpp"

using namespace nnrt;
using namespace nnrt::test;

TEST_CASE("pooling") {
  struct Case {
    TensorType image;
    op::Pool::Kind kind;
    PoolOptions options;
  };
  const std::vector<Case> cases = {
      {{f32, {2, 11, 9, 19}}, op::Pool::max, {.size = 3, .padding = 1}},
      {{f32, {1, 10, 10, 4}}, op::Pool::average, {.size = 3, .padding = 1, .ceil = true}},
      {{f32, {1, 10, 10, 4}}, op::Pool::padded_average, {.size = 3, .padding = 1, .ceil = true}},
      {{f32, {1, 3, 2}}, op::Pool::average, {.stride = 1, .padding = 3}},
      {{f16, {1, 4, 5, 6, 3}}, op::Pool::max, {.stride = 1, .dilation = 2}},
      {{i8, {1, 7, 7, 21}}, op::Pool::max, {.padding = 2}},
      {{i8, {1, 7, 7, 21}}, op::Pool::average, {.padding = 1}},
      {{u8, {1, 7, 7, 32}}, op::Pool::sum, {.size = 7}},
      {{i16, {2, 17, 3}}, op::Pool::padded_average, {.size = 4, .padding = 1}},
  };
  for (const Case& c : cases) {
    INFO(detail::text(c.image, " kind ", int{c.kind}));
    check([&](Network& net) { return detail::pool(input(net, c.image.dtype, c.image.shape), c.kind, c.options); });
  }
  check([](Network& net) { return max_pool(awkward(net, {1, 8, 8, 5})); });
  check([](Network& net) { return beside_another(net, l2_pool(inset(net, f32, {1, 6, 6, 8}))); });
}

TEST_CASE("resampling clamps indices and skips taps of no weight") {
  for (const DType dtype : {f32, u8}) {
    check([=](Network& net) {
      const Value x = dtype == f32 ? awkward(net, {2, 5, 6, 7}) : input(net, dtype, {2, 5, 6, 21});
      const auto weights = [&](const Shape& table) { return cast(integers(net, table, 0, 2), compute_type(dtype)); };
      return net.graph.add(op::Resample{}, {x, input(net, i32, {2, 9, 2}), weights({2, 9, 2}),
                                            integers(net, {1, 11, 3}, -1, 6), weights({1, 11, 3})});
    });
  }
}

TEST_CASE("reductions") {
  struct Case {
    TensorType input;
    Reduction kind;
    Dims axes;
  };
  using enum op::Reduce::Kind;
  const std::vector<Case> cases = {
      {{f32, {3, 5001}}, sum, {1}},     {{f32, {2, 7, 7, 35}}, mean, {1, 2}},
      {{f32, {4, 5, 6}}, product, {0}}, {{f16, {4, 5, 6}}, max, {0, 2}},
      {{i8, {9, 37}}, min, {1}},        {{u8, {700, 5}}, sum, {0}},
      {{i8, {6, 19}}, mean, {1}},       {{i32, {3, 9}}, product, {1}},
      {{i64, {3, 9, 2}}, max, {1}},     {{boolean, {30, 3}}, min, {1}},
      {{u8, {50, 21}}, arg_max, {1}},   {{i16, {2, 40, 3}}, arg_min, {1}},
      {{f32, {3, 0}}, sum, {1}},        {{f32, {0, 3}}, max, {0}},
      {{f32, {2, 0}}, mean, {1}},
  };
  for (const Case& c : cases) {
    INFO(detail::text(c.input, " kind ", int{c.kind}));
    check([&](Network& net) { return reduce(input(net, c.input.dtype, c.input.shape), c.kind, c.axes); });
  }
}

TEST_CASE("NaN wins a maximum and a minimum, and the first of equals wins an arg") {
  for (const Reduction kind : {Reduction::max, Reduction::min, Reduction::arg_max, Reduction::arg_min}) {
    check([=](Network& net) { return reduce(awkward(net, {33, 35}), kind, {kind % 2}); });
  }
}

TEST_CASE("a long sum stays accurate", "[long]") {
  // Each row repeats one value, so the rounding errors of a naive sum all point the same way: it is off by 0.1 to 1%.
  constexpr std::int64_t length = 900 * 1000;
  const Tensor values({2, 1}, std::vector<float>{0.7F, 0.3F});
  const auto with_rows = [&](const std::function<Value(Value)>& layer, float factor, const std::string& only = {}) {
    check(
        [&](Network& net) {
          return reshape(layer(broadcast_to(net.graph.input("x", f32, {2, 1}), {2, length})), {2});
        },
        {.only = only,
         .inputs = {{"x", values}},
         .wanted = {Tensor({2}, std::vector<float>{0.7F * factor, 0.3F * factor})}});
  };
  with_rows([](Value x) { return mean(x, {1}); }, 1);
  with_rows([](Value x) { return sum(transpose(x, {1, 0}), {0}); }, length);
  with_rows([](Value x) { return average_pool(reshape(x, {2, 900, 1000, 1}), {.size = {900, 1000}}); }, 1);
  // This window does not cover the image, so it stays a pool. Some GLES drivers cannot loop for so long.
  const auto pooled = [](Value x) { return average_pool(reshape(x, {2, 900, 1000, 1}), {.size = {899, 1000}}); };
  for (const char* backend : {"cpu", "opencl"}) {
    if (is_selected(backend)) with_rows(pooled, 1, backend);
  }
  // The longest window that those drivers run. A naive sum of it is off by 0.03%.
  with_rows(
      [](Value x) {
        return average_pool(slice(reshape(x, {2, 900, 1000, 1}), 1, 0, 41), {.size = {40, 1000}, .stride = 2});
      },
      1);
  with_rows([](Value x) { return select(cumulative_sum(x, 1), 1, length - 1); }, length);
}

TEST_CASE("softmax") {
  check([](Network& net) { return softmax(input(net, f32, {3, 1001}), -1, 200); });
  check([](Network& net) { return softmax(input(net, f32, {70, 2})); });
  check([](Network& net) { return log_softmax(input(net, f32, {2, 9, 19}), 1, 200); });
  check([](Network& net) { return softmax(awkward(net, {30, 17})); });
  check([](Network& net) { return beside_another(net, softmax(input(net, f16, {5, 12})) * 3); });
}

TEST_CASE("normalisation") {
  check([](Network& net) {
    return layer_norm(input(net, f32, {2, 5, 77}), constant(net, f32, {77}), constant(net, f32, {77}));
  });
  check([](Network& net) { return layer_norm(input(net, f32, {3, 600}) + 30); });
  check([](Network& net) { return rms_norm(input(net, f16, {3, 4, 9}), {}, 1e-3F, 1); });
  check([](Network& net) { return net.graph.add(op::Normalize{{}, 1, 3, 1e-5F}, {input(net, f32, {2, 5, 6, 19})}); });
}

TEST_CASE("running sums") {
  check([](Network& net) { return cumulative_sum(input(net, f32, {3, 700}), 1); });
  check([](Network& net) { return cumulative_sum(input(net, i8, {2, 30, 5}), 1); });
}

TEST_CASE("top-k ranks NaN first, and the lower index first among equals", "[long]") {
  for (const bool largest : {true, false}) {
    check([=](Network& net) { return net.graph.add(op::TopK{{}, 40, largest}, {awkward(net, {3, 130})}); });
  }
  check([](Network& net) { return net.graph.add(op::TopK{{}, 300}, {input(net, u8, {300})}); });
  check([](Network& net) { return net.graph.add(op::TopK{{}, 5, false}, {awkward(net, {2, 77})}); });
  check([](Network& net) {
    return net.graph.add(op::TopK{{}, 21, false}, {input(net, i64, {2, 1031}) * (1LL << 40)});
  });
  check([](Network& net) { return net.graph.add(op::TopK{{}, 3}, {input(net, f32, {50'001})}); });
}

TEST_CASE("non-maximum suppression") {
  for (const std::int64_t boxes : {0, 150}) {
    check([=](Network& net) {
      return net.graph.add(op::Suppress{{}, 60, 0.4F, -1},
                           {input(net, f32, {2, boxes, 4}), awkward(net, {2, 3, boxes})});
    });
  }
}
