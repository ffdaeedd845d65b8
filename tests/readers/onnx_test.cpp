#include <filesystem>

#include "readers/common.hpp"
#include "readers/onnx_writer.hpp"

using namespace nnrt;
using namespace nnrt::test;
using namespace nnrt::test::onnx;
namespace fs = std::filesystem;

namespace {

Model read(const std::string& graph, const OnnxOptions& options = {}) {
  return read_onnx(bytes_of(seed("onnx", model(graph))), options);
}

/// y = x + w, where w is still to be defined.
std::string sum_graph(std::int64_t size = 3) {
  return input("x", {size}) + node("Add", {"x", "w"}, {"y"}) + output("y");
}

std::string external(const std::string& location, const std::string& offset = "0", const std::string& name = "w",
                     std::int64_t size = 3) {
  const auto entry = [](const std::string& key, const std::string& value) {
    return field(13, field(1, key) + field(2, value));
  };
  return initializer(name, {f32, {size}}, field(14, 1) + entry("location", location) + entry("offset", offset));
}

struct Folder : TemporaryFolder {
  Folder() { fs::create_directories(path() / "snapshot"); }
  fs::path write(const std::string& name, const std::string& contents) const {
    write_text(path() / name, contents);
    return path() / name;
  }
};

/// A convolution between quantisers, as static quantisation writes it, with an activation.
std::string qdq_graph(const std::string& activation) {
  const auto pair = [](const std::string& from, const std::string& to) {
    return node("QuantizeLinear", {from, "s", "z"}, {to + "q"}) + node("DequantizeLinear", {to + "q", "s", "z"}, {to});
  };
  return input("x", {1, 3, 5, 5}) + initializer("s", floats({0x1p-6F})) +
         initializer("z", Tensor({}, std::vector<std::int8_t>{-7})) +
         initializer("w", random_tensor({i8, {2, 3, 3, 3}}, 1)) + initializer("ws", floats({0x1p-8F, 0x1p-9F})) +
         pair("x", "a") + node("DequantizeLinear", {"w", "ws"}, {"f"}, integers("axis", {0})) +
         node("Conv", {"a", "f"}, {"b"}, integers("pads", {1, 1, 1, 1})) + pair("b", "c") +
         node(activation, {"c"}, {"d"}) + pair("d", "e") +
         node("MaxPool", {"e"}, {"g"}, integers("kernel_shape", {2, 2})) + pair("g", "y") + output("y");
}

}  // namespace

TEST_CASE("an ONNX model lists its ports, and is a function of its open sizes") {
  const Model flat = read(input("x", {-1, 2, -1}) + initializer("rest", Tensor({1}, std::vector<std::int64_t>{-1})) +
                          node("Shape", {"x"}, {"batch"}, integers("end", {1})) +
                          node("Concat", {"batch", "rest"}, {"shape"}, integers("axis", {0})) +
                          node("Reshape", {"x", "shape"}, {"y"}) + output("y"));
  CHECK(flat.inputs().at(0).shape == Shape{-1, 2, -1});
  CHECK(flat.outputs().at(0).name == "y");
  CHECK_REFUSED("open sizes", flat.build());
  tools::AnyExecutor net = runtime_of("cpu").load(flat, {.shapes = {{"x", {3, 2, 5}}}});
  CHECK(net.output(0).shape() == Shape{3, 10});
  net.reshape({{{"x", {1, 2, 7}}}});
  CHECK(net.output(0).shape() == Shape{1, 14});
}

TEST_CASE("ordinary variants of an ONNX file give the same result") {
  const Tensor w = floats({1, 2, 3});
  const auto result = [](const Model& variant) { return run(variant, {floats({10, 20, 30})}).at(0); };
  const Tensor wanted = floats({11, 22, 33});
  CHECK(result(read(sum_graph() + initializer("w", w))) == wanted);
  CHECK(result(read(sum_graph() + initializer("w", w.type(), field(4, raw(w))))) == wanted);
  CHECK(result(read(sum_graph() + initializer("w", w) + input("w", {3}))) == wanted);
  const std::string late_cast = sum_graph() + node("Cast", {"v"}, {"w"}, integers("to", {1}) + domain("ai.onnx"));
  CHECK(result(read(late_cast + initializer("v", {f16, {3}}, fields(5, Dims{0x3c00, 0x4000, 0x4200})))) == wanted);

  const Folder folder;
  fs::create_symlink(folder.write("blob", "?" + raw(w)), folder / "snapshot/w.bin");
  fs::create_symlink(folder.write("other blob", model(sum_graph() + external("./w.bin", "1"))),
                     folder / "snapshot/model.onnx");
  CHECK(result(read_onnx(folder / "snapshot/model.onnx")) == wanted);
  CHECK(result(read(sum_graph() + external("blob", "1"), {.data_folder = folder.path()})) == wanted);
}

TEST_CASE("typed tensor data gives the same as raw bytes") {
  const auto stored = [](DType dtype, const std::string& data) {
    return reference(read(initializer("w", {dtype, {3}}, data) + output("w")).build(), {}).at(0);
  };
  for (const DType dtype : {i8, u8, i16, i32, i64, boolean}) {
    const Tensor w = floats({-100, 0, 7}).cast(dtype);
    CHECK(stored(dtype, fields(dtype == i64 ? 7 : 5, w.to<std::int64_t>())) == w);
  }
  const std::vector<double> doubles{-100, 0.5, 7};
  const std::string packed(reinterpret_cast<const char*>(doubles.data()), 3 * sizeof(double));
  CHECK(stored(f32, field(2, 11) + field(10, packed)) == floats({-100, 0.5, 7}));
}

TEST_CASE("no grid takes GridSample outside its image") {
  const Tensor grid = floats({NAN, 0, INFINITY, -INFINITY, 3e38F, 1e10F, -3e9F, 0, 0, 0}).reshaped({1, 1, 5, 2});
  for (const std::string padding : {"zeros", "border", "reflection"}) {
    const Model sampler = read(input("x", {1, 1, 2, 2}) + input("grid", grid.shape()) + output("y") +
                               node("GridSample", {"x", "grid"}, {"y"}, attribute("padding_mode", field(4, padding))));
    const std::vector<float> y = run(sampler, {floats({1, 2, 3, 4}).reshaped({1, 1, 2, 2}), grid}).at(0).to<float>();
    CHECK(std::ranges::none_of(y, [](float value) { return value < 0 || value > 4; }));
    CHECK(y.back() == 2.5F);
  }
}

TEST_CASE("large weights are read at every alignment") {
  for (const DType dtype : {f16, f32, i64}) {
    const Tensor w = random_tensor({dtype, {9000}}, 1);
    for (std::string name = "w"; name.size() <= 8; name += "w") {
      const Network network = read(initializer(name, w) + output(name)).build();
      CHECK(reference(network, {}).at(0) == w);
      CHECK(reinterpret_cast<std::uintptr_t>(network.weights.begin()->second.data().get()) % size_of(dtype) == 0);
    }
  }
}

TEST_CASE("external data stays inside the model's folder and its file") {
  const Folder folder;
  const fs::path outside = folder.write("w.bin", raw(floats({1, 2, 3})));
  for (const std::string& location : Names{"../w.bin", "a/../../w.bin", outside.string(), ""}) {
    CHECK_REFUSED("outside the model's folder",
                  read(sum_graph() + external(location), {.data_folder = folder / "snapshot"}));
  }
  CHECK_REFUSED("ends before", read(sum_graph() + external("w.bin", "4"), {.data_folder = folder.path()}));
  CHECK_REFUSED("not a number", read(sum_graph() + external("w.bin", "-4"), {.data_folder = folder.path()}));
  CHECK_REFUSED("cannot read", read(sum_graph() + external("absent"), {.data_folder = folder.path()}));
  std::string copies;
  for (int i = 0; i < 200; ++i) copies += external("large.bin", "1", std::to_string(i), 1 << 14);
  folder.write("large.bin", std::string((1 << 16) + 1, '?'));
  CHECK_REFUSED("past the limit expansion", read(copies + output("0"), {.data_folder = folder.path()}));
  CHECK_REFUSED("give its folder", read(sum_graph() + external("w.bin")));
}

TEST_CASE("one message lists all unsupported ONNX operators, and a user can supply them") {
  const std::string graph = input("x", {2}) + node("Warp", {"x"}, {"a"}, field(3, "first")) +
                            node("Scale", {"a"}, {"y"}, domain("my") + integers("by", {3})) + output("y");
  CHECK_REFUSED("Warp (opset 20, at first), my.Scale (opset 0, at y)", read(graph));
  OnnxOptions options;
  options.operators["Warp"] = [](const OnnxNode& n) { return std::vector{-n.input(0)}; };
  options.operators["my.Scale"] = [](const OnnxNode& n) { return std::vector{n.input(0) * n.integer("by")}; };
  CHECK(run(read(graph, options), {floats({1, 2})}).at(0) == floats({-3, -6}));
}

TEST_CASE("If takes the branch that a given value chooses") {
  const auto branch = [](const std::string& name, const std::string& type) {
    return attribute(name, field(6, node(type, {"x"}, {"r"}) + output("r")));
  };
  const Model chooser = read(input("c", {}, boolean) + input("x", {1}) + output("y") +
                             node("If", {"c"}, {"y"}, branch("then_branch", "Neg") + branch("else_branch", "Sqrt")));
  CHECK(run(chooser, {floats({1}).reshaped({}).cast(boolean), floats({4})}).at(0) == floats({-4}));
  CHECK(run(chooser, {Tensor(boolean, {}), floats({4})}).at(0) == floats({2}));
  CHECK_REFUSED("'c' decides a shape or branch", chooser.build());
}

TEST_CASE("local functions take attributes from their caller, or their defaults") {
  const auto function = [](const std::string& body) {
    return field(25, field(1, "F") + field(10, "local") + field(4, "in") + field(5, "out") + opset(9) +
                         field(11, field(1, "turn") + field(3, 1)) + body);
  };
  const std::string sums = node("Constant", {}, {"axis"}, integers("value_int", {0}), 7) +
                           node("CumSum", {"in", "axis"}, {"out"}, attribute("reverse", field(21, "turn")), 7);
  const std::string graph = input("x", {3}) + node("F", {"x"}, {"a"}, domain("local")) + output("a") +
                            node("F", {"x"}, {"b"}, domain("local") + integers("turn", {0})) + output("b");
  CHECK(run(read_onnx(bytes_of(seed("onnx", model(graph, function(sums))))), {floats({1, 2, 3})}) ==
        std::vector{floats({6, 5, 3}), floats({1, 3, 6})});
  CHECK_REFUSED("the function calls itself in F",
                read_onnx(bytes_of(model(graph, function(node("F", {"in"}, {"out"}, domain("local"), 7))))).build());
}

TEST_CASE("operators between quantisers run on integers, and round as the floats would") {
  for (const std::string activation : {"Relu", "Sigmoid"}) {
    const Model folded = read(qdq_graph(activation));
    std::string types;
    for (const StepInfo& step : runtime_of("cpu").load(folded).steps())
      types += detail::text(step.op, " ", step.output.dtype, ", ");
    INFO(types);
    CHECK(types.find("conv i8") != std::string::npos);
    CHECK(types.find("copy i8") == types.rfind("copy i8"));  // the layout changes at most at the ends

    // The reader does not look through a user's operator. The scales are powers of two, so the floats are exact.
    OnnxOptions plain;
    plain.operators["DequantizeLinear"] = [](const OnnxNode& n) {
      const Value steps = n.optional_input(2) ? cast(n.input(0), f32) - cast(n.input(2), f32) : cast(n.input(0), f32);
      return std::vector{steps * reshape(n.input(1), {-1, 1, 1, 1})};
    };
    const Tensor x = random_tensor({f32, {1, 3, 5, 5}}, 2);
    CHECK(run(folded, {x}) == reference(read(qdq_graph(activation), plain).build(), {{"x", x}}));
  }
}

TEST_CASE("ONNX files that contradict themselves are refused by cause") {
  const std::string w = initializer("w", floats({1, 2, 3}));
  CHECK_REFUSED("no ONNX graph", read_onnx(bytes_of("")));
  CHECK_REFUSED("not ONNX", read_onnx(bytes_of("version https://git-lfs")));
  CHECK_REFUSED("truncated", read_onnx(bytes_of(model(sum_graph() + w).substr(0, 30))));
  CHECK_REFUSED("cycle", read(sum_graph() + node("Neg", {"y"}, {"w"})));
  CHECK_REFUSED("'w' is defined twice", read(sum_graph() + w + node("Neg", {"x"}, {"w"})));
  CHECK_REFUSED("nothing defines the value 'w'", read(sum_graph()).build());
  CHECK_REFUSED("has 4 bytes, but its shape [3] needs 12",
                read(sum_graph() + initializer("w", {f32, {3}}, field(9, "1234"))));
  CHECK_REFUSED("overflows", read(sum_graph() + initializer("w", {f32, {1LL << 40, 1LL << 40}}, "")));
  CHECK_REFUSED("do not broadcast", read(sum_graph(4) + w).build());
  const std::string pool = integers("kernel_shape", {2}) + integers("strides", {0}) + field(3, "pool");
  CHECK_REFUSED("(at pool)", read(input("x", {1, 1, 4}) + node("MaxPool", {"x"}, {"y"}, pool) + output("y")).build());
}

TEST_CASE("a damaged ONNX file loads or is refused") {
  const std::string file = model(qdq_graph("Relu"));
  const auto load = [](const std::string& variant) {
    read_onnx(bytes_of(variant), {{.tensor_bytes = 1 << 20}}).build();
  };
  CHECK(refused_variants(file, load) > file.size());
}
