#include <cmath>
#include <vector>

#include "nnrt/graph/layers.hpp"
#include "support/catch.hpp"
#include "support/tensors.hpp"

namespace nnrt {
namespace {

static_assert(Half(1.0F).bits == 0x3c00 && Half(65504.0F).bits == 0x7bff && Half(65520.0F).bits == 0x7c00);
static_assert(Half(0x1p-24F).bits == 1 && Half(0x1p-25F).bits == 0 && Half(1 + 0x1p-11F).bits == 0x3c00);
static_assert(convert<std::int32_t>(3e10F) == 2147483647 && convert<std::uint8_t>(257) == 1);
static_assert(detail::lowest(i8).integer == -128 && detail::highest(i16).integer == 32767);
static_assert(detail::highest(u16).integer == 65535 && detail::highest(u32).integer == 4'294'967'295);
static_assert(convert<std::uint32_t>(3e9F) == 3'000'000'000 && dtype_of<double> == f64 && !Element<std::uint64_t>);
static_assert(std::string_view(Message::of(-12, " ", TensorType{u8, {2, 3}})) == "-12 u8[2, 3]");

TEST_CASE("every half survives the way through float") {
  int changed = 0;
  for (int bits = 0; bits < 0x10000; ++bits) {
    Half half;
    half.bits = static_cast<std::uint16_t>(bits);
    const float value = half;
    const bool is_nan = (bits & 0x7fff) > 0x7c00;
    changed += std::isnan(value) != is_nan || (!is_nan && Half(value).bits != bits) ? 1 : 0;
  }
  CHECK(changed == 0);
}

TEST_CASE("shapes refuse what they cannot hold") {
  CHECK_REFUSED("overflows", Shape{1 << 30, 1 << 30, 1 << 30}.elements());
  CHECK_REFUSED("negative", Shape{2, -3}.elements());
  CHECK_REFUSED("more than 8 axes", Shape::filled(9, 1));
}

TEST_CASE("a view knows its strictest layout") {
  const View whole = View::dense({f32, {2, 3, 4}});
  CHECK(whole.layout() == Layout::dense);
  CHECK(whole.narrowed(0, 1, 1).layout() == Layout::dense);
  CHECK(whole.narrowed(2, 1, 2).layout() == Layout::rows);
  CHECK(whole.narrowed(1, 1, 2).layout() == Layout::dense_rows);
  CHECK(whole.permuted({0, 2, 1}).layout() == Layout::strided);
}

TEST_CASE("a reshaped view names the same elements in the same order") {
  const View view = View::dense({f32, {4, 6, 10}}).narrowed(2, 2, 6);
  for (const Shape& shape : {Shape{24, 6}, Shape{2, 12, 1, 3, 2}, Shape{3, 8, 6, 1}}) {
    const View reshaped = view.reshaped(shape).value_or(View{});
    REQUIRE(reshaped.shape == shape);
    for (std::int64_t i = 0; i < shape.elements(); ++i) REQUIRE(reshaped.offset_of(i) == view.offset_of(i));
  }
  CHECK_FALSE(view.reshaped({4, 36}));
}

TEST_CASE("the plain loops give a convolution worked by hand") {
  Network network;
  Graph& g = network.graph;
  const Value filter = network.constant(Tensor({1, 2, 2, 1}, std::vector<float>{1, 2, 3, 4}));
  g.output("y", relu(conv2d(g.input("x", f32, {1, 2, 3, 1}), filter, {.padding = {{0, 1}, {0, 0}}}) - 20));
  const Tensor x({1, 2, 3, 1}, std::vector<float>{1, 2, 3, 4, 5, 6});
  CHECK(test::reference(Model(network).build(), {{"x", x}})[0].to<float>() == std::vector<float>{0, 17, 27});
}

}  // namespace
}  // namespace nnrt
