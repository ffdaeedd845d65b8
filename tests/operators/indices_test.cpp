// Indices in the input data, at the ends of their types and where 32 bits would wrap them into range. Guard bytes show
// a stray write; a stray read gives another answer than the plain loops, or is reported by Oclgrind or the sanitizers.

#include <cstdint>

#include "operators/operands.hpp"

using namespace nnrt;
using namespace nnrt::test;

namespace {

/// Checks `layer` on an input of twelve such indices, in `shape`.
void check_wild(DType dtype, const Shape& shape, Value (*layer)(Network&, Value)) {
  const std::vector<std::int64_t> wild{
      INT64_MIN, INT64_MAX, INT32_MIN, INT32_MAX, (1LL << 32) + 1, 1 - (1LL << 32), 1 << 30, 5, -6, -5, 4, 0};
  check([&](Network& net) { return layer(net, net.graph.input("indices", dtype, shape)); },
        {.inputs = {{"indices", Tensor(shape, wild).cast(dtype)}}});
}

}  // namespace

TEST_CASE("no index takes a gather or a scatter outside its tensors") {
  for (const DType dtype : {i32, i64}) {
    check_wild(dtype, {12}, [](Network& net, Value at) { return gather(constant(net, f32, {5, 8}), at); });
    check_wild(dtype, {12, 1}, [](Network& net, Value at) {
      return scatter_nd(input(net, f32, {5, 8}), at, input(net, f32, {12, 8}), ScatterKind::add);
    });
  }
}

TEST_CASE("no index takes the layers that compute positions outside their tensors") {
  check_wild(i64, {6, 2}, [](Network& net, Value at) { return gather_nd(input(net, f32, {5, 5, 8}), at); });
  check_wild(i64, {2, 6}, [](Network& net, Value at) { return gather_elements(input(net, f32, {2, 5}), at, 1); });
  check_wild(i64, {2, 6}, [](Network& net, Value at) {
    return scatter_elements(input(net, f32, {2, 5}), at, input(net, f32, {2, 6}), 1);
  });
  check_wild(i64, {12}, [](Network&, Value at) { return one_hot(at, 5); });
  check_wild(i32, {12}, [](Network& net, Value lengths) {
    return reverse_sequences(input(net, f32, {12, 5, 8}), lengths);
  });
}

TEST_CASE("no position takes resampling outside its image") {
  check_wild(i32, {1, 6, 2}, [](Network& net, Value at) {
    const Value weights = input(net, f32, at.shape());
    return net.graph.add(op::Resample{}, {input(net, f32, {1, 5, 5, 8}), at, weights, at, weights});
  });
  const std::vector<float> boxes{0, 0, 1, 1, NAN, 0, 1, 1, -INFINITY, 0, INFINITY, 1, 0, -3e38F, 1, 1e10F};
  check(
      [](Network& net) {
        return crop_and_resize(input(net, f32, {1, 5, 5, 8}), net.graph.input("boxes", f32, {4, 4}), 3, 3);
      },
      {.inputs = {{"boxes", Tensor({4, 4}, boxes)}}});
}
