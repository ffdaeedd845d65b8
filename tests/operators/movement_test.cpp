#include "operators/operands.hpp"

using namespace nnrt;
using namespace nnrt::test;

TEST_CASE("transposes of each element size") {
  for (const DType dtype : {u8, f16, f32, i64}) {
    check([=](Network& net) { return to_channels_first(input(net, dtype, {2, 5, 7, 37})); });
  }
  check([](Network& net) { return to_channels_last(input(net, f32, {1, 3, 19, 21})); });
  check([](Network& net) { return transpose(input(net, f32, {18, 3, 2, 20}), {3, 1, 2, 0}) + input(net, f32, {18}); });
}

TEST_CASE("slices, reversals and repeats") {
  check([](Network& net) { return slice(reverse(input(net, i16, {5, 23}), 1), 0, 4, 3, -2); });
  check([](Network& net) { return broadcast_to(input(net, boolean, {3, 1}), {2, 3, 19}); });
}

TEST_CASE("concatenation, with an empty part") {
  for (const int axis : {0, 2}) {
    check([=](Network& net) {
      const auto part = [&](std::int64_t size) { return input(net, i8, Shape{3, 4, 5}.with(axis, size)); };
      return concat({part(1), part(0), part(18)}, axis);
    });
  }
}

TEST_CASE("each mode of padding, by more than the input's size") {
  for (const PadMode mode : {PadMode::constant, PadMode::reflect, PadMode::symmetric, PadMode::edge, PadMode::wrap}) {
    check([=](Network& net) { return pad(inset(net, f32, {1, 3, 4, 5}), {1, 7, 0, 2}, {0, 1, 9, 3}, mode, -1.5); });
    check([=](Network& net) { return pad(inset(net, f32, {1, 3, 2, 5}), {1, 0, 5, 2}, {2, 1, 4, 3}, mode, -1.5); });
  }
  check([](Network& net) {
    return pad(input(net, i64, {0, 2}), {1, 0}, {2, 1}, PadMode::constant, (std::int64_t{1} << 60) + 1);
  });
  check([](Network& net) { return pad(input(net, f16, {9}), {2}, {3}); });
}

// Random indices lie from -100 to 100, so many are negative or out of range.

TEST_CASE("gather") {
  check([](Network& net) {
    return gather(constant(net, f32, {60, 37}), input(net, i64, {2, 9})) + input(net, f32, {9, 37});
  });
  check([](Network& net) { return gather(constant(net, i8, {256}), input(net, u8, {3, 700})); });
  check([](Network& net) { return gather(input(net, i64, {2, 3, 70, 2}), input(net, i32, {2, 11}), 2, 1); });
  check([](Network& net) { return gather(input(net, f16, {2, 80, 1100}), input(net, i32, {}), 1); });
}

TEST_CASE("scatter applies repeated indices in order") {
  using enum op::Scatter::Kind;
  for (const auto kind : {replace, add, mul, max, min}) {
    check([=](Network& net) {
      const DType dtype = kind == mul ? i8 : f32;
      const Value updates = kind >= max ? awkward(net, {150, 3}) : input(net, dtype, {150, 3});
      return net.graph.add(op::Scatter{{}, kind}, {input(net, dtype, {60, 3}), input(net, i32, {150}), updates});
    });
  }
  check([](Network& net) {
    return net.graph.add(op::Scatter{}, {input(net, f32, {4, 3}), input(net, i32, {0}), input(net, f32, {0, 3})});
  });
}
