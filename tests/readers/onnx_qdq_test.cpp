// Quantised ONNX graphs at extreme scales. Whether a QDQ group runs on integers or in floats, it must give what its
// definition gives in doubles, to within one step.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "readers/onnx_nodes.hpp"

namespace nnrt::test::onnx {
namespace {

/// Quantised integers, with one scale or one for each entry of the last axis.
struct Steps {
  Tensor integers;
  std::vector<float> scales;
  std::int32_t zero = 0;

  std::vector<double> reals() const {
    std::vector<double> values = integers.to<double>();
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = (values[i] - zero) * scales[i % scales.size()];
    return values;
  }

  /// The node that makes the floats `name` of the integers `name` + "q", with its constants.
  std::string dequantized(const std::string& name) const {
    const Shape shape = scales.size() > 1 ? Shape{std::ssize(scales)} : Shape{};
    return initializer(name + "s", Tensor(shape, scales)) +
           initializer(name + "z", Tensor(shape, std::vector(scales.size(), zero)).cast(integers.dtype())) +
           node("DequantizeLinear", {name + "q", name + "s", name + "z"}, {name}, onnx::integers("axis", {-1}));
  }
};

/// One result in doubles, and the sum of the magnitudes of its terms, which bounds the error that floats may make.
struct Exact {
  double value = 0;
  double size = 0;

  void add(double term) {
    value += term;
    size += std::abs(term);
  }
};

/// An operator on the input a [rows, 4] and the constant b, between quantisers.
struct QdqGroup {
  std::string type;
  Steps a;
  Steps b;
  std::vector<float> bias = {};
  bool relu = false;
  float scale = 1;
  std::int32_t zero = 0;

  bool is_product() const { return type == "Gemm" || type == "MatMul"; }
  bool is_binary() const { return is_product() || type == "Add" || type == "Sub" || type == "Mul"; }

  Model model() const {
    Names operands = is_binary() ? Names{"a", "b"} : Names{"a"};
    if (!bias.empty()) operands.push_back("bias");
    return read_graph(input("aq", a.integers.shape(), a.integers.dtype()) + initializer("bq", b.integers) +
                          a.dequantized("a") + b.dequantized("b") + initializer("bias", floats(bias)) +
                          node(type, operands, {"r"}, type == "ReduceMean" ? integers("axes", {1}) : "") +
                          (relu ? node("Relu", {"r"}, {"p"}) : "") + initializer("s", scalar_of(scale)) +
                          initializer("z", scalar_of(zero).cast(i8)) +
                          node("QuantizeLinear", {relu ? "p" : "r", "s", "z"}, {"y"}) + output("y"),
                      13);
  }

  std::vector<Exact> exact() const {
    const std::vector<double> x = a.reals();
    const std::vector<double> w = b.reals();
    const std::size_t columns = type == "ReduceMean" ? 1 : is_product() ? w.size() / 4 : 4;
    std::vector<Exact> results(x.size() / 4 * columns);
    for (std::size_t i = 0; i < results.size(); ++i) {
      const std::span row = std::span(x).subspan(i / columns * 4, 4);
      Exact& result = results[i];
      if (is_product() || type == "ReduceMean") {
        for (std::size_t k = 0; k < 4; ++k) result.add(row[k] * (is_product() ? w[k * columns + i % columns] : 0.25));
        if (!bias.empty()) result.add(bias[i % columns]);
      } else if (type == "Softmax") {
        result.add(1 / std::accumulate(row.begin(), row.end(), 0.0,
                                       [&](double sum, double v) { return sum + std::exp(v - x[i]); }));
        result.size *= 100;  // An error in a score grows by the size of the score.
      } else {
        result.add(type == "Mul" ? x[i] * w[i] : x[i]);
        if (type == "Add" || type == "Sub") result.add(type == "Add" ? w[i] : -w[i]);
      }
    }
    return results;
  }

  void check(const std::string& backend) const {
    const std::vector<double> got = run(model(), {a.integers}, backend).at(0).to<double>();
    const std::vector<Exact> wanted = exact();
    REQUIRE(got.size() == wanted.size());
    const auto quantized = [&](double real) {
      return std::clamp((relu ? std::max(real, 0.0) : real) / scale + zero, -128.0, 127.0);
    };
    for (std::size_t i = 0; i < got.size(); ++i) {
      const double slack = 1e-6 * wanted[i].size;
      INFO(type << " of scales " << a.scales[0] << " and " << b.scales[0] << " to " << scale << ", element " << i
                << " is " << got[i] << " for " << quantized(wanted[i].value));
      REQUIRE((got[i] >= quantized(wanted[i].value - slack) - 1 && got[i] <= quantized(wanted[i].value + slack) + 1));
    }
  }
};

QdqGroup random_group(unsigned seed) {
  std::mt19937 random(seed);
  const auto magnitude = [&](int decades) {
    return std::pow(
        10.0F, static_cast<float>(random() % 2001) * static_cast<float>(decades) / 1000 - static_cast<float>(decades));
  };
  const auto steps = [&](std::size_t scales) {
    const DType dtype = random() % 2 == 0 ? i8 : u8;
    Steps made{
        random_tensor({dtype, {4, 4}}, random()), {}, random_tensor({dtype, {}}, random()).to<std::int32_t>()[0]};
    // Values at the zero point let a fine operand show beside a coarse one.
    std::vector<std::int32_t> values = made.integers.to<std::int32_t>();
    for (std::int32_t& value : values) value = random() % 3 == 0 ? made.zero : value;
    made.integers = Tensor({4, 4}, values).cast(dtype);
    while (made.scales.size() < scales)
      made.scales.push_back(random() % 16 == 0 ? 0 : magnitude(seed % 3 == 0 ? 2 : 9));
    return made;
  };
  constexpr const char* types[] = {"Gemm", "MatMul", "Add", "Sub", "Mul", "Identity", "ReduceMean", "Softmax"};
  QdqGroup group{types[seed % 8], steps(1), steps(seed % 8 < 2 && random() % 2 == 0 ? 4 : 1)};
  for (int i = 0; i < 4 && group.type == "Gemm"; ++i) group.bias.push_back(magnitude(6) * (i % 2 == 0 ? 1.0F : -1.0F));
  group.relu = random() % 4 == 0;
  group.zero = static_cast<std::int32_t>(random() % 256) - 128;
  // Mostly the output's scale suits one of the results, so that not all of them saturate or vanish.
  const std::vector<Exact> results = group.exact();
  const auto typical = static_cast<float>(std::abs(results[random() % results.size()].value));
  group.scale = typical > 1e-20F && random() % 4 != 0 ? typical / 50 : magnitude(9);
  return group;
}

TEST_CASE("QDQ groups are right to within a step at any scales") {
  for_complete_backends([](const std::string& backend) {
    for (unsigned seed = 0; seed < (backend == "cpu" ? 1600 : 16); ++seed) {
      INFO("seed " << seed);
      random_group(seed).check(backend);
    }
  });
}

TEST_CASE("QDQ groups that integers cannot compute run in floats") {
  const Steps a{tensor_of<std::int8_t>({1, 4}, {1, 0, -1, 2}), {1}};
  const Tensor column = tensor_of<std::int8_t>({4, 1}, {1, 5, 3, 1});
  for_complete_backends([&](const std::string& backend) {
    QdqGroup{"Gemm", a, {column, {1}}, {0.4F}, false, 0.02F}.check(backend);  // a bias below one unit of the sum
    QdqGroup{"Gemm", a, {column, {1e-9F}}, {8}, false, 0.1F}.check(backend);  // a bias of 8e9 units
    QdqGroup{"MatMul", a, {column.reshaped({4}), {1, 2, 3, 4}}, {}, false, 0.5F}.check(backend);
  });
}

TEST_CASE("an i32 bias near its limit does not wrap the sums") {
  const Tensor one = scalar_of(1.0F);
  const Tensor zero(i8, {});
  const Tensor pixel = tensor_of<std::int8_t>({1, 1, 1}, {100});
  check_node(
      {"QLinearConv",
       {pixel, one, zero, pixel, one, zero, scalar_of(0x1p25F), zero, tensor_of<std::int32_t>({1}, {INT32_MAX})}},
      tensor_of<std::int8_t>({1, 1, 1}, {64}));
}

TEST_CASE("activations may be quantised to 16 unsigned bits") {
  const Tensor zero = scalar_of<std::uint16_t>(32768);
  const Tensor steps = tensor_of<std::uint16_t>({3}, {0, 32771, 65535});
  check_node({"QuantizeLinear", {floats({-1e9, 1.5, 1e9}), scalar_of(0.5F), zero}}, steps);
  check_node({"DequantizeLinear", {steps, scalar_of(0.5F), zero}}, floats({-16384, 1.5, 16383.5}));
}

TEST_CASE("QuantizeLinear divides in the precision that it states") {
  const std::vector<std::optional<Tensor>> operands{floats({4099}), scalar_of(1.0F), Tensor(i16, {})};
  check_node({"QuantizeLinear", operands, "", 23}, tensor_of<std::int16_t>({1}, {4099}));
  check_node({"QuantizeLinear", operands, integers("precision", {10}), 23}, tensor_of<std::int16_t>({1}, {4100}));
}

TEST_CASE("QLinearSoftmax works along the last axis by default") {
  const Tensor zero(u8, {});
  check_node({"QLinearSoftmax",
              {Tensor(u8, {1, 2, 4}), scalar_of(1.0F), zero, scalar_of(0x1p-8F), zero},
              domain("com.microsoft") + integers("opset", {11})},
             Tensor({1, 2, 4}, std::vector<std::uint8_t>(8, 64)));
}

}  // namespace
}  // namespace nnrt::test::onnx
