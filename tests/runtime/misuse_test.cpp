// Mistakes in the use of the API, each of which must give an `Error`.

#include <utility>
#include <vector>

#include "runtime/fixtures.hpp"

namespace nnrt::test {
namespace {

/// y = 2 x + 1, for any length.
Model open_affine() {
  return {
      {{"x", f32, Shape{-1}}}, {{"y"}}, [](Network&, std::span<const Value> x) { return std::vector{x[0] * 2 + 1}; }};
}

TEST_CASE("an allocator's empty or short buffer is refused") {
  on_each_backend([]<class B>(const tools::AnyRuntime& runtime) {
    const auto device = runtime.device<B>();
    const MemoryManager<B> empty(device, [](std::int64_t) { return typename B::Buffer(); });
    CHECK_REFUSED("the allocator was asked for", runtime.load(small_cnn(), images(1), empty));
    const MemoryManager<B> cut(device, [&](std::int64_t bytes) { return device.allocate(bytes / 2); });
    CHECK_REFUSED("the allocator was asked for", runtime.load(small_cnn(), images(1), cut));
  });
}

TEST_CASE("an address with too little memory behind it is not imported") {
  on_each_backend([]<class B>(const tools::AnyRuntime& runtime) {
    auto x = runtime.load(affine({256})).input(0);
    const Address<B> start{runtime.device<B>().allocate(1024 + 256)};
    CHECK(x.can_import(start + 256));
    CHECK_REFUSED("cannot import", x.import(start + 512));
    CHECK_REFUSED("cannot import", x.import(start + -256));
  });
  Floats few(4);
  TensorHandle<Cpu> lent(runtime_of("cpu").device<Cpu>(), f32, {4});
  lent.import(HostMemory{few.data(), 16});
  CHECK_REFUSED("has 16 bytes, but 32", runtime_of("cpu").load(affine({8})).input(0).import(lent.address<Cpu>()));
}

TEST_CASE("an executor's output cannot be its own input") {
  on_each_backend([]<class B>(const tools::AnyRuntime& runtime) {
    auto net = runtime.load(affine({4}));
    CHECK_REFUSED("of the same executor", net.input(0).import(net.output(0)));
    CHECK_REFUSED("of the same executor", net.output(0).import(net.input(0)));
    net.input(0).import(net.output(0).template address<B>());
    CHECK_REFUSED("'x' f32[4] shares memory with 'y'", net.run());
    net.input(0).unimport();
    CHECK(error_against(affine({4}), net) == 0);
  });
  Floats both{1, 2, 3, 4, 0, 0, 0, 0};
  auto net = runtime_of("cpu").load(affine({4}));
  net.input(0).import(HostMemory{both.data(), 16});
  net.output(0).import(HostMemory{&both[3], 16});
  CHECK_REFUSED("shares memory", net.run());
  net.output(0).import(HostMemory{&both[4], 16});
  net.run();
  CHECK(both == Floats{1, 2, 3, 4, 3, 5, 7, 9});
}

TEST_CASE("an executor that was moved from says so") {
  auto net = runtime_of("cpu").load(affine({4}));
  auto taken = std::move(net);
  // NOLINTBEGIN(bugprone-use-after-move)
  CHECK_REFUSED("moved from", net.run());
  CHECK_REFUSED("moved from", net.wait());
  CHECK_REFUSED("moved from", net.reset());
  CHECK_REFUSED("moved from", net.reshape({}));
  CHECK_REFUSED("moved from", net.clone());
  CHECK_REFUSED("moved from", net.steps());
  CHECK_REFUSED("moved from", net.arena_bytes());
  CHECK_REFUSED("moved from", net.input(0));
  // NOLINTEND(bugprone-use-after-move)
  net = std::move(taken);
  CHECK(error_against(affine({4}), net) == 0);
}

TEST_CASE("a chained executor does not run on an output that has moved") {
  on_each_backend([]<class B>(const tools::AnyRuntime& runtime) {
    auto first = runtime.load(open_affine(), {.shapes = {{"x", {4}}}});
    auto second = runtime.load(affine({4}));
    const auto chained = [&] {
      first.input(0).write(Floats{1, 2, 3, 4});
      first.run();
      second.run();
      return second.output(0).read().template to<float>() == Floats{7, 11, 15, 19};
    };
    second.input(0).import(first.output(0));
    CHECK(chained());

    first.reshape({{{"x", {2}}}});  // the same memory, but half of it is stale
    CHECK_REFUSED("import it again", second.run());
    first.reshape({{{"x", {4}}}});
    CHECK(chained());

    first.reshape({{{"x", {64}}}});
    first.reshape({{{"x", {4}}}});  // the same shape, in other memory
    CHECK_REFUSED("import it again", second.run());
    second.input(0).import(first.output(0));
    CHECK(chained());

    first.output(0).import(TensorHandle<B>(runtime.device<B>(), f32, {4}));
    CHECK_REFUSED("import it again", second.run());
  });
}

TEST_CASE("a value that decides nothing is written to its input") {
  on_each_backend([]<class B>(const tools::AnyRuntime& runtime) {
    const auto result = [](auto&& net) {
      net.run();
      return net.output(0).read().template to<float>();
    };
    auto net = runtime.load(open_affine(), {.values = {{"x", Tensor({2}, Floats{1, 2})}}});
    CHECK(result(net) == Floats{3, 5});
    CHECK(result(net.clone()) == Floats{3, 5});
    net.input(0).write(Floats{5, 6});
    CHECK(result(net) == Floats{11, 13});
    net.reshape({.values = {{"x", Tensor({3}, Floats{0, 1, 2})}}});
    CHECK(result(net) == Floats{1, 3, 5});
  });
}

}  // namespace
}  // namespace nnrt::test
