// Models whose shapes follow their data, and changes of shape in general.

#include <algorithm>
#include <memory>
#include <vector>

#include "runtime/fixtures.hpp"
#include "support/faults.hpp"

namespace nnrt::test {
namespace {

/// Keeps as many rows of a product as it has positive numbers in its first column. `builds` counts the body's calls.
Model row_picker(const std::shared_ptr<int>& builds = std::make_shared<int>()) {
  const Tensor weights = random_tensor({f32, {8, 4}}, 1);
  const auto body = [=](Network& net, std::span<const Value> x) {
    ++*builds;
    const Value rows = dense(x[0], net.constant(weights));
    const Value count = sum(cast(greater(select(rows, 1, 0), 0), i32), {0});
    return std::vector{tanh(slice(rows, 0, 0, net.evaluate(count).to<int>()[0])) + 1};
  };
  return {{{"x", f32, Shape{-1, 4}, {}, {}, {"rows", ""}}}, {{"y", f32, Shape{-1, 8}}}, body};
}

template <class Executor>
Tensor answer_to(Executor& net, const Tensor& x) {
  net.input(0).write(x);
  net.run();
  return net.output(0).read();
}

Tensor by_plain_loops(const Model& model, const Tensor& x) {
  return reference(model.build({.values = {{"x", x}}}), {{"x", x}})[0];
}

TEST_CASE("an output takes the shape that the data decides") {
  on_each_backend([]<class B>(const tools::AnyRuntime& runtime) {
    const Model model = row_picker();
    auto net = runtime.load(model, {.sizes = {{"rows", 9}}});
    const auto y = net.output(0);
    CHECK(y.shape() == Shape{0, 8});
    for (unsigned seed = 0; seed < 6; ++seed) {
      const Tensor x = random_tensor({f32, {9, 4}}, seed);
      CHECK(difference(answer_to(net, x), by_plain_loops(model, x)) < 1e-5);
      CHECK(y.shape() == by_plain_loops(model, x).shape());
    }
  });
}

TEST_CASE("what comes before a cut runs once, and a decision that was met before takes no planning") {
  const auto builds = std::make_shared<int>();
  auto net = runtime_of("cpu").load(row_picker(builds), {.sizes = {{"rows", 9}}});
  const Tensor some = random_tensor({f32, {9, 4}}, 1);
  const Tensor none(f32, {9, 4});
  answer_to(net, none);
  answer_to(net, some);
  CHECK(std::ranges::count(net.profile(1), "matmul", &StepInfo::op) == 1);

  const int before = *builds;
  Calls calls;
  allocations = &calls;
  for (const Tensor* x : {&none, &some, &none}) {
    net.input(0).write(*x);
    net.run();
  }
  allocations = nullptr;
  CHECK((*builds == before && calls.made == 0));
}

TEST_CASE("an input that decides a shape is written like any other") {
  const auto body = [](Network& net, std::span<const Value> inputs) {
    return std::vector{slice(inputs[0], 0, 0, net.evaluate(inputs[1] + 1).to<std::int64_t>()[0])};
  };
  const Model model({{"x", f32, Shape{4}}, {"last", i64, Shape{}}}, {{"y"}}, body);
  const auto last = [](std::int64_t value) { return Tensor({}, std::array{value}); };
  on_each_backend([&]<class B>(const tools::AnyRuntime& runtime) {
    auto net = runtime.load(model, {.values = {{"last", last(1)}}});
    CHECK(net.output(0).shape() == Shape{2});  // a given value decides at load
    net.input("last").write(last(2));
    CHECK(answer_to(net, Tensor({4}, Floats{1, 2, 3, 4})).template to<float>() == Floats{1, 2, 3});
    net.reshape({.values = {{"last", last(0)}}});
    CHECK(net.clone().output(0).shape() == Shape{1});

    // A value that makes no sense fails that run alone.
    net.input("last").write(last(7));
    CHECK_REFUSED("outside its input", net.run());
    net.input("last").write(last(3));
    net.run();
    CHECK(net.output(0).read().template to<float>() == Floats{1, 2, 3, 4});
  });
}

TEST_CASE("state goes on through the branches of a model") {
  const auto body = [](Network& net, std::span<const Value> x) {
    const Value total = net.graph.state("total", f32, {1}, 1);
    const bool adds = net.evaluate(less(total, 4)).values<bool>()[0];
    net.graph.update(total, adds ? total + x[0] : total * x[0]);
    return std::vector{total};
  };
  auto net = runtime_of("cpu").load(Model({{"x", f32, Shape{1}}}, {{"y"}}, body));
  const auto next = [&] { return answer_to(net, Tensor({1}, Floats{2})).to<float>()[0]; };
  CHECK(Floats{next(), next(), next(), next(), next()} == Floats{1, 3, 5, 10, 20});
  net.reset();
  CHECK(Floats{next(), next()} == Floats{1, 3});
}

TEST_CASE("a size is set by its name, and other inputs keep their contents") {
  const auto body = [](Network&, std::span<const Value> x) { return std::vector{x[0] + x[1] + x[2]}; };
  const Model model({{"a", f32, Shape{-1, -1}, {}, {}, {"batch", "length"}},
                     {"b", f32, Shape{-1}, {}, {}, {"length"}},
                     {"c", f32, Shape{1}}},
                    {{"y"}}, body);
  const auto& runtime = runtime_of("cpu");
  CHECK_REFUSED("give its shape, or the size 'length'", runtime.load(model, {.sizes = {{"batch", 1}}}));
  CHECK_REFUSED("the names are 'batch', 'length'", runtime.load(model, {.sizes = {{"width", 1}}}));

  const InputShapes first{.values = {{"c", Tensor({1}, Floats{100})}}, .sizes = {{"batch", 1}, {"length", 5}}};
  auto net = runtime.load(model, first);
  net.reshape({.sizes = {{"length", 2}}});
  net.input("b").write(Floats{10, 20});
  net.reshape({.sizes = {{"batch", 2}}});
  CHECK(answer_to(net, Tensor({2, 2}, Floats{1, 2, 3, 4})).to<float>() == Floats{111, 122, 113, 124});
  CHECK_REFUSED("the size 'batch' cannot be -1", net.reshape({.sizes = {{"batch", -1}}}));
}

TEST_CASE("a run after any series of reshapes equals a fresh load's") {
  on_each_backend([]<class B>(const tools::AnyRuntime& runtime) {
    for (const bool staged : {false, true}) {
      const Model model = staged ? row_picker() : small_cnn();
      Dice dice(7);
      const auto shape = [&] { return staged ? Shape{dice(1, 14), 4} : Shape{dice(1, 3), 6, dice(1, 5), 8}; };
      auto net = runtime.load(model, {.shapes = {{"x", shape()}}});
      for (unsigned round = 0; round < (B::name == "cpu" ? 120 : 6); ++round) {
        for (std::int64_t skipped = dice(0, 2); skipped > 0; --skipped) net.reshape({{{"x", shape()}}});
        const Tensor x = random_tensor({f32, shape()}, round);
        net.reshape({{{"x", x.shape()}}});
        auto fresh = runtime.load(model, {.shapes = {{"x", x.shape()}}});
        CHECK(answer_to(net, x) == answer_to(fresh, x));
      }
    }
  });
}

TEST_CASE("memory stays flat over 10,000 calls that change their shapes") {
  const auto body = [](Network& net, std::span<const Value> x) {
    const Value kept = slice(x[0], 0, 0, net.evaluate(arg_max(x[0], 0)).to<int>()[0]);
    return std::vector{kept + iota(net.graph, kept.dim(0), f32)};
  };
  const Model model({{"x", f32, Shape{-1}}}, {{"y"}}, body);
  Calls calls;
  std::int64_t most[2] = {};  // blocks that are held, in each half of the calls
  allocations = &calls;
  {
    Dice dice(3);
    auto net = runtime_of("cpu").load(model, {.shapes = {{"x", {300}}}});
    for (unsigned call = 0; call < 10'000; ++call) {
      // Of each 500 calls, the first change only what the data decides, and the rest change the input's shape too.
      if (call % 500 >= 400) net.reshape({{{"x", {dice(200, 300)}}}});
      answer_to(net, random_tensor(net.input(0).type(), call));
      most[call / 5000] = std::max<std::int64_t>(most[call / 5000], calls.held);
    }
  }
  allocations = nullptr;
  CHECK(most[1] <= most[0] + most[0] / 10);
  CHECK(calls.held == 0);
}

TEST_CASE("a body that builds another graph each time is refused") {
  const auto calls = std::make_shared<int>();
  const auto body = [=](Network& net, std::span<const Value> x) {
    net.evaluate(++*calls == 1 ? sum(x[0], {0}) : x[0] * 2);
    return std::vector{x[0]};
  };
  auto net = runtime_of("cpu").load(Model({{"x", f32, Shape{2}}}, {{"y"}}, body));
  CHECK_REFUSED("two different graphs", answer_to(net, Tensor(f32, {2})));
}

}  // namespace
}  // namespace nnrt::test
