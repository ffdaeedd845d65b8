// Files that ask for too much. Each is refused before the time or the memory is spent, by the name of its limit.

#include "readers/common.hpp"
#include "readers/onnx_writer.hpp"
#include "readers/tflite_writer.hpp"

using namespace nnrt;
using namespace nnrt::test;
using namespace nnrt::test::onnx;

namespace {

/// Loads an ONNX graph whose output is "y".
tools::AnyExecutor load_onnx(const std::string& graph, const Limits& limits = {}) {
  return runtime_of("cpu").load(read_onnx(bytes_of(seed("onnx", model(graph + output("y")))), {limits}));
}

std::string numbers(const std::string& name, const std::vector<std::int64_t>& values) {
  return initializer(name, Tensor({std::ssize(values)}, values));
}

/// A constant of any size that takes a few bytes of the file.
std::string zeros(const std::string& name, const std::vector<std::int64_t>& shape) {
  return numbers(name + " shape", shape) + node("ConstantOfShape", {name + " shape"}, {name});
}

/// Makes "y" of "x" by a loop with no end, whose `body` makes "next" of "last".
std::string endless_loop(const std::string& body) {
  const std::string ports = input("i", {}, i64) + input("go", {}, boolean) + input("last", {1}) + output("go");
  return input("x", {1}) +
         node("Loop", {"", "", "x"}, {"y"}, attribute("body", field(6, ports + body + output("next"))));
}

}  // namespace

TEST_CASE("each limit on an ONNX file can be lowered and raised") {
  const std::string sum = input("x", {3}) + initializer("w", floats({1, 2, 3})) + node("Add", {"x", "w"}, {"y"});
  CHECK_REFUSED("past the limit file_bytes = 9", load_onnx(sum, {.file_bytes = 9}));
  CHECK_REFUSED("'w' f32[3] is past the limit tensor_bytes = 11", load_onnx(sum, {.tensor_bytes = 11}));
  CHECK_REFUSED("past the limit nodes = 2", load_onnx(sum, {.nodes = 2}));
  CHECK_REFUSED("past the limit constant_work = 9", load_onnx(sum, {.constant_work = 9}));
  CHECK_REFUSED("more than 8 axes", load_onnx(zeros("y", std::vector<std::int64_t>(9, 1))));

  std::string nested = node("Neg", {"x"}, {"y"});
  for (int depth = 0; depth < 40; ++depth) {
    nested = node("If", {"c"}, {"y"}, attribute("then_branch", field(6, nested + output("y"))));
  }
  nested += input("x", {3}) + numbers("c", {1});
  CHECK_REFUSED("past the limit nesting = 32", load_onnx(nested));
  CHECK(load_onnx(nested, {.nesting = 40}).output(0).shape() == Shape{3});

  const std::string large = model(input("y", {1 << 16, 1 << 16}) + output("y"));
  CHECK_REFUSED("past the limit tensor_bytes", read_onnx(bytes_of(large)).build());
  CHECK(read_onnx(bytes_of(large), {{.tensor_bytes = std::int64_t{16} << 30}}).build().graph.size() == 1);
}

TEST_CASE("constants that explode are refused before they are evaluated") {
  const std::string matrix = zeros("a", {8192, 8192}) + node("MatMul", {"a", "a"}, {"b"});
  CHECK_REFUSED("the matmul f32[8192, 8192] (at b) is past the limit constant_work",
                load_onnx(matrix + node("Neg", {"b"}, {"y"})));
  CHECK_REFUSED("constant_work", load_onnx(matrix + node("ReduceMax", {"b"}, {"y"})));
  CHECK_REFUSED("constant_work", load_onnx(zeros("a", {1 << 29}) + node("NonZero", {"a"}, {"y"})));
  const std::string window = integers("kernel_shape", {1 << 20, 1 << 20}) + integers("pads", Dims::filled(4, 1 << 19));
  CHECK_REFUSED("constant_work", load_onnx(zeros("a", {1, 1, 1, 1}) + node("MaxPool", {"a"}, {"y"}, window)));
}

TEST_CASE("work in proportion to the weights does not count as constant work") {
  const std::string w = initializer("w", random_tensor({f32, {300, 300}}, 1));
  CHECK(load_onnx(w + node("Exp", {"w"}, {"y"}), {.constant_work = 1}).output(0).shape() == Shape{300, 300});
  CHECK_REFUSED("constant_work", load_onnx(w + node("MatMul", {"w", "w"}, {"y"}), {.constant_work = 1}));
}

TEST_CASE("a loop with no end is refused at load") {
  CHECK_REFUSED("past the limit trips = 1000000", load_onnx(endless_loop(node("Neg", {"last"}, {"next"}))));
}

TEST_CASE("unrolling ends at a limit, whatever it repeats") {
  // With no runtime to repeat its body, a loop is unrolled.
  const auto unroll = [](const std::string& graph, const Limits& limits = {}) {
    return read_onnx(bytes_of(model(graph + output("y"))), {limits}).build();
  };
  const Limits limits{.nodes = 999, .constant_work = 1 << 22};
  const std::string copy = node("Identity", {"last"}, {"next"});
  CHECK_REFUSED("the graph (at next) is past the limit nodes = 999", unroll(endless_loop(copy), limits));
  const std::string long_name = node("Identity", {"last"}, {"next"}, field(3, std::string(5000, 'n')));
  CHECK_REFUSED("bytes of names and tables", unroll(endless_loop(long_name), limits));
  const std::string table =
      node("Constant", {}, {"table"}, attribute("value_ints", fields(8, std::vector<std::int64_t>(500))));
  CHECK_REFUSED("bytes of names and tables", unroll(endless_loop(copy + table), limits));
  const std::string search = zeros("a", {10'000}) + node("NonZero", {"a"}, {"found"});
  CHECK_REFUSED("constant_work", unroll(endless_loop(copy + search), limits));

  const std::string rnn = input("x", {2'000'000, 1, 1}) + zeros("w", {1, 1, 1}) +
                          node("RNN", {"x", "w", "w"}, {"y"}, texts("activations", {"Elu"}));
  CHECK_REFUSED("a sequence of 2000000 steps is past the limit nodes", unroll(rnn));
}

TEST_CASE("an integer LSTM's tables are limited before they are made") {
  Graph graph;
  const quantized::Operand matrix{graph.input("w", i8, {1LL << 32, 1}), {{1}, {0}}};
  quantized::LstmWeights weights{};
  weights.forget.input = weights.cell.input = matrix;
  quantized::LstmOptions options{};
  options.cell_bits = 12;
  weights.forget.bias = weights.cell.bias = weights.output.bias = graph.fill(i32, {}, 0);
  CHECK_REFUSED("units of an LSTM is past the limit nodes", quantized::lstm(matrix, weights, {}, options));
}

TEST_CASE("the other sizes of an empty tensor are limited too") {
  CHECK_REFUSED("overflows", load_onnx(input("x", {0, 1LL << 62}) + node("Concat", {"x", "x"}, {"y"})));
  CHECK_REFUSED("tensor_bytes", load_onnx(input("y", {0, 1LL << 40})));
}

TEST_CASE("TFLite loops and subgraphs end at a limit") {
  constexpr std::int32_t if_code = 118;
  constexpr std::int32_t while_code = 119;
  const auto calling = [](std::int32_t code, std::int32_t first, std::int32_t second) {
    TfliteWriter w;
    const auto x = w.constant(floats({1}).cast(boolean));
    const auto y = w.tensor(boolean, {1});
    w.add(code, {x}, {y}, {{0, first}, {1, second}});
    w.end_subgraph({}, {y});
    const auto same = w.tensor(boolean, {1});
    return read_tflite(bytes_of(seed("tflite", w.finish({same}, {same}))), {{.nodes = 999}});
  };
  CHECK_REFUSED("(at WHILE node 0) is past the limit nodes = 999", calling(while_code, 1, 1).build());
  CHECK_REFUSED("past the limit nesting = 32", calling(if_code, 0, 0).build());
}

TEST_CASE("tensors that name the same bytes again and again are refused if each needs a copy") {
  const auto sharing = [](DType dtype) {
    TfliteWriter w;
    const auto data = w.data(Tensor(u8, {1 << 16}));
    for (int i = 0; i < 200; ++i) w.tensor(dtype, {1 << 16}, {data});
    return w.finish({}, {0});
  };
  CHECK(read_tflite(bytes_of(sharing(u8))).outputs().size() == 1);
  CHECK_REFUSED("past the limit expansion = 32", read_tflite(bytes_of(sharing(boolean))));
  CHECK(read_tflite(bytes_of(sharing(boolean)), {{.expansion = 64}}).outputs().size() == 1);
}
