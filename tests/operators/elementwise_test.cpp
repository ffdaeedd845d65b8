#include "operators/operands.hpp"

using namespace nnrt;
using namespace nnrt::test;

namespace {

/// Checks each row of ops/functions.hpp that suits the arguments, as an output of its own. Requantisation and the bit
/// cast have tests of their own.
void check_functions(const std::function<Value(Network&)>& argument, const CheckOptions& options = {}) {
  check(
      [&](Network& net) {
        const Value a = argument(net);
        const Value b = argument(net);
        for (auto row = static_cast<std::size_t>(Fn::select) + 1; row < std::size(detail::functions); ++row) {
          const auto fn = static_cast<Fn>(row);
          const FunctionInfo& function = function_of(fn);
          if (fn == Fn::bit_cast || (fn >= Fn::requantize && fn <= Fn::requantize_even)) continue;
          if (function.domain == (is_float(a.dtype()) ? FunctionInfo::integer : FunctionInfo::real)) continue;
          net.graph.output(function.name, function.arity == 1   ? apply(fn, {a})
                                          : function.arity == 2 ? apply(fn, {a, b})
                                                                : apply(fn, {a, b, b - a}));
        }
        return Value{};
      },
      options);
}

}  // namespace

TEST_CASE("every function of floats") {
  check_functions([](Network& net) { return input(net, f32, {203}) * 4; }, {.each_element = true});
}

TEST_CASE("every function of NaN, infinities, zeros and ties") {
  const Tensor special(
      {12}, std::vector<float>{NAN, INFINITY, -INFINITY, 0.0F, -0.0F, 0.5F, -0.5F, 1.5F, 2.5F, -2.5F, 1, -1});
  const Tensor a = Tensor(special).reshaped({12, 1});
  const auto argument = [](Network& net) {
    const bool first = net.graph.inputs().empty();
    return net.graph.input(first ? "a" : "b", f32, first ? Shape{12, 1} : Shape{12});
  };
  check_functions(argument, {.inputs = {{"a", a}, {"b", special}}, .each_element = true});
}

TEST_CASE("every function of integers", "[integers]") {
  check_functions([](Network& net) { return input(net, i32, {1003}); });
}

TEST_CASE("narrow integers wrap at each step, and i64 keeps all its bits") {
  for (const DType dtype : {i8, u8, i16, u16, u32, i64}) {
    check([=](Network& net) {
      const Value a = input(net, dtype, {5, 41}) * (dtype == i64 ? 3'000'000'001 : 3);
      const Value b = input(net, dtype, {41});
      return where(less(a + b, b), floor_div(a * b, b - 1), floor_mod(-a, b));
    });
  }
}

TEST_CASE("requantisation rounds as each function says") {
  for (const Fn fn : {Fn::requantize, Fn::requantize_up, Fn::requantize_even}) {
    check([=](Network& net) {
      // Multipliers that are powers of two make ties.
      const Value multipliers = concat({net.graph.fill(i32, {31}, 1 << 30), integers(net, {400}, 0, INT32_MAX)}, 0);
      const Value shifts = concat({integers(net, {200}, -4, 1), integers(net, {231}, -31, 30)}, 0);
      const Value x = input(net, i32, {8, 431});
      return apply(fn, {concat({x, x * 21'474'836}, 0), multipliers, shifts});
    });
  }
}

TEST_CASE("requantisation of i64 wraps where its product overflows") {
  check([](Network& net) {
    const Value x = input(net, i64, {41}) * 90'000'000'000'000'001;
    const auto by = [&](Fn fn) { return apply(fn, {x, INT32_MAX, -31}); };
    return concat({by(Fn::requantize), by(Fn::requantize_up), by(Fn::requantize_even)}, 0);
  });
}

TEST_CASE("casts saturate floats and wrap integers") {
  const Tensor floats({13}, std::vector<float>{NAN, INFINITY, -INFINITY, 3e9F, -3e9F, 1e19F, 300.7F, -300.7F, 0.9F,
                                               -0.9F, 0, 70000, 2049});
  for (const DType dtype : {f16, f64, u8, u16, i32, u32, i64, boolean}) {
    check([=](Network& net) { return cast(net.graph.input("x", f32, {13}), dtype); }, {.inputs = {{"x", floats}}});
  }
  check([](Network& net) { return cast(cast(cast(input(net, i64, {37}) * 9, i8), i32), f32); });
  check([](Network& net) { return cast(cast(input(net, i16, {37}), u8), boolean); });
}

TEST_CASE("unsigned integers keep their top bit") {
  const Tensor x({3}, std::vector<std::uint32_t>{4'000'000'001, 7, 2'147'483'648});
  check([](Network& net) { return net.graph.input("x", u32, {3}) / 2; },
        {.inputs = {{"x", x}}, .wanted = {Tensor({3}, std::vector<std::uint32_t>{2'000'000'000, 3, 1'073'741'824})}});
  check([](Network& net) { return reduce(net.graph.input("x", u32, {3}), Reduction::max, {0}); },
        {.inputs = {{"x", x}}, .wanted = {Tensor({}, std::vector<std::uint32_t>{4'000'000'001})}});
  const Tensor y({2}, std::vector<std::uint16_t>{65535, 3});
  check([](Network& net) { return cast(net.graph.input("y", u16, {2}), f32); },
        {.inputs = {{"y", y}}, .wanted = {Tensor({2}, std::vector<float>{65535, 3})}});
}

TEST_CASE("doubles are rounded to f32, computed, and widened again") {
  const std::vector<double> given{0.1, -1 - 0x1p-24, 1 + 0x3p-24, 0x1p-126, 1e-60, 1e39, -INFINITY, NAN, 0};
  const std::vector<double> negated{-0.1F, 1, -1 - 0x1p-22, -0x1p-126, 0, -INFINITY, INFINITY, NAN, 0};
  check([](Network& net) { return -net.graph.input("x", f64, {9}); },
        {.inputs = {{"x", Tensor({9}, given)}}, .tolerance = 1e-12, .wanted = {Tensor({9}, negated)}});
  check([](Network& net) { return softmax(matmul(input(net, f64, {5, 19}), constant(net, f64, {19, 7}))); });
}

TEST_CASE("a cast to f16 and back rounds as a half does") {
  const Tensor x({8}, std::vector<float>{2049, 2051, 65519, 65520, 0x1p-25F, 0x3p-25F, -0.1F, NAN});
  const Tensor y({8}, std::vector<float>{2048, 2052, 65504, INFINITY, 0, 0x1p-23F, -0x1.998p-4F, NAN});
  check([](Network& net) { return cast(cast(net.graph.input("x", f32, {8}), f16), f32); },
        {.inputs = {{"x", x}}, .tolerance = 1e-12, .wanted = {y}});
}

TEST_CASE("a bit cast keeps every bit") {
  const Tensor reals({3}, std::vector<float>{1, -2.5F, INFINITY});
  const Tensor bits({3}, std::vector<std::int32_t>{0x3f80'0000, -0x3fe0'0000, 0x7f80'0000});
  const auto build = [](DType from) {
    return [=](Network& net) { return apply(Fn::bit_cast, {net.graph.input("x", from, {3})}); };
  };
  check(build(f32), {.inputs = {{"x", reals}}, .wanted = {bits}});
  check(build(i32), {.inputs = {{"x", bits}}, .wanted = {reals}});
}

TEST_CASE("operands broadcast on either side") {
  check([](Network& net) { return input(net, f32, {3, 1, 17}) - input(net, f32, {2, 1, 5, 1}); });
  check([](Network& net) { return input(net, f32, {}) / (input(net, f32, {2100}) + 2); });
  check([](Network& net) {
    return input(net, f16, {2, 1, 2, 1, 2, 1, 2, 3}) * input(net, f16, {2, 1, 2, 1, 2, 1, 1});
  });
  check([](Network& net) { return input(net, f32, {0, 3}) + input(net, f32, {3}); });
}

TEST_CASE("a long expression with many operands") {
  check([](Network& net) {
    std::vector<Value> values;
    for (int i = 0; i < 12; ++i) values.push_back(input(net, f32, {7, i % 2 == 0 ? 45 : 1}) * 0.5F + i);
    Value y = values.back();
    for (const Value value : values) y = tanh(y * 0.1F) + value;
    return y;
  });
}
