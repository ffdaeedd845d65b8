#include "../examples/backend/toy.hpp"
#include "operators/operands.hpp"

namespace nnrt::test {

/// Takes any task, and computes nothing.
struct IdleWorkload {
  IdleWorkload(Preparation<Toy>&, const auto&, const Task&) {}
  static void bind(const Bindings<Toy>&) {}
  static void enqueue(Toy::Device&) {}
};

}  // namespace nnrt::test

template <class T>
  requires std::same_as<T, nnrt::op::Conv> || std::same_as<T, nnrt::op::Gather> ||
           std::same_as<T, nnrt::op::Elementwise>
class nnrt::Workload<Toy, T> : public nnrt::test::IdleWorkload {
 public:
  using IdleWorkload::IdleWorkload;
};

namespace nnrt::test {
namespace {

Value byte_product(Value a, Value b) { return cast(cast(a, i32) * cast(b, i32) / 64, i8); }

Value byte_convolution(Network& net) {
  return requantized(net, ConvCase{{1, 5, 5, 8}, {8, 1, 1, 8}, {}, i8, i8}.add_to(net), i8, Fn::requantize, true);
}

/// The steps of `tail(x, table[x])`, once it is known to give the right answer.
template <class Tail>
std::string steps_with_table(bool after_product, Tail tail) {
  const Build build = [&](Network& net) {
    const Value x = after_product ? byte_convolution(net) : input(net, i8, {700});
    return tail(net, x, gather(constant(net, i8, {256}), x));
  };
  check(build, {.only = "cpu"});
  return steps_of(build);
}

TEST_CASE("the steps that depend only on a table's index are worked into the table") {
  CHECK(steps_with_table(false, [](Network&, Value x, Value y) { return byte_product(byte_product(x, y), x); }) ==
        "gather");
  CHECK(steps_with_table(false, [](Network& net, Value x, Value y) {
          return byte_product(x, y) + input(net, i8, x.shape());
        }) == "gather+add");
  CHECK(steps_with_table(false, [](Network& net, Value x, Value y) {
          return byte_product(constant(net, i8, x.shape()), y);
        }) == "gather+cast+mul+div+cast");
}

TEST_CASE("a table joins the product before it, unless another node reads that") {
  const std::string product = "conv+add+requantize+add+max+min+cast";
  CHECK(steps_with_table(true, [](Network&, Value x, Value y) { return byte_product(x, y); }) == product + "+look_up");
  CHECK(steps_with_table(true, [](Network& net, Value x, Value y) {
          net.graph.output("index", x);
          return y;
        }) == product + " gather");
}

TEST_CASE("a user's backend is given no table inside an expression") {
  Network net;
  net.graph.output("y", gather(constant(net, i8, {256}), byte_convolution(net)));
  const std::vector<StepInfo> steps = Runtime<Toy>().load(net).steps();
  REQUIRE(steps.size() == 2);
  CHECK(steps[1].op == "gather");
}

}  // namespace
}  // namespace nnrt::test
