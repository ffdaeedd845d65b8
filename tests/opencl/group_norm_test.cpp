#include "opencl/picky.hpp"

namespace nnrt::test {
namespace {

/// The primitives of a network on a GPU, once it is known to give the right answer there.
std::string checked_primitives(DeviceFamily family, const Build& build, const CheckOptions& options = {}) {
  const Picky gpu(family);
  check_on(gpu.runtime, build, options);
  return primitives_of(gpu.runtime, build);
}

Build group_norm_of(DType dtype, const Shape& shape, std::int64_t groups) {
  return [=](Network& net) {
    const auto each = [&] { return constant(net, dtype, {shape[-1]}); };
    return silu(group_norm(net.graph.input("x", dtype, shape), groups, each(), each()));
  };
}

TEST_CASE("a group norm and its activation are one step on a GPU, whatever the size of its groups", "[kernels]") {
  CHECK(checked_primitives(DeviceFamily::nvidia, group_norm_of(f32, {2, 19, 23, 32}, 16)) == "group_norm");
  CHECK(checked_primitives(DeviceFamily::nvidia, group_norm_of(f16, {1, 301, 80}, 8)) == "group_norm");
  CHECK(checked_primitives(DeviceFamily::nvidia, group_norm_of(f32, {1, 9, 1036}, 37)) == "group_norm");
  CHECK(checked_primitives(DeviceFamily::adreno, group_norm_of(f32, {3, 2, 3, 2, 12}, 4)) == "group_norm");
}

TEST_CASE("a group norm whose channels do not come in fours is a norm of lines", "[kernels]") {
  CHECK(checked_primitives(DeviceFamily::nvidia, group_norm_of(f32, {1, 5, 7, 6}, 2)).find("normalize") !=
        std::string::npos);
}

TEST_CASE("a group norm is accurate with a mean far from zero, and with a first pixel far from the mean", "[kernels]") {
  Tensor x = random_tensor({f32, {1, 3000, 8}}, 5);
  for (float& value : x.values<float>()) value += 100;
  x.values<float>()[0] = 0;
  const Build build = [&](Network& net) { return group_norm(net.graph.input("x", f32, x.shape()), 2); };
  CHECK(checked_primitives(DeviceFamily::nvidia, build, {.inputs = {{"x", x}}}) == "group_norm");
}

TEST_CASE("a group norm as PyTorch exports it needs no copy between two convolutions", "[kernels]") {
  const std::int64_t groups = GENERATE(4, 1);
  const Build build = [=](Network& net) {
    const auto conv = [&](Value x) { return conv2d(x, constant(net, f32, {16, 1, 1, x.dim(-1)})); };
    const Value planes = to_channels_first(conv(input(net, f32, {2, 5, 6, 4})));
    const Value lines = layer_norm(reshape(planes, {2, groups, -1})) * constant(net, f32, {groups, 1}) +
                        constant(net, f32, {groups, 1});
    return conv(to_channels_last(silu(reshape(lines, planes.shape()) * constant(net, f32, {16, 1, 1}))));
  };
  CHECK(checked_primitives(DeviceFamily::nvidia, build) == "conv group_norm conv");
}

}  // namespace
}  // namespace nnrt::test
