// The reader's structure. Its operators are compared with LiteRT's by tests/peers/tflite_operators.py.

#include "readers.hpp"
#include "readers/common.hpp"
#include "readers/tflite_writer.hpp"

using namespace nnrt;
using namespace nnrt::test;

namespace {

enum Code {
  add_code = 0,
  conv_code = 3,
  dequantize_code = 6,
  fully_connected_code = 9,
  rnn_code = 24,
  custom_code = 32,
  neg_code = 59,
  densify_code = 124,
  call_once_code = 129,
  rfft_code = 131,
  var_handle_code = 142,
  read_code = 143,
  assign_code = 144,
};

Model tflite_model(const std::string& file, const TfliteOptions& options = {}) {
  return read_tflite(bytes_of(seed("tflite", file)), options);
}

Tensor bytes(const Shape& shape, const std::vector<std::uint8_t>& values) { return {shape, values}; }

/// Halves each byte's distance from 100, by a convolution with ReLU.
std::string halving_model(std::int32_t stride = 1, std::int64_t zero_point = 100) {
  TfliteWriter w;
  const auto x = w.tensor(u8, {1, 1, 4, 1}, {w.scale(1, zero_point), {3, w.text("image")}, {7, w.list({-1, 1, 4, 1})}});
  const auto filter = w.constant(bytes({1, 1, 1, 1}, {8}), {w.scale(1, 7)});
  const auto y = w.tensor(u8, {1, 1, 4, 1}, {w.scale(2, 10)});
  w.add(conv_code, {x, filter, -1}, {y}, {{1, stride}, {2, 1}, {3, 1}});
  return w.finish({x}, {y});
}

/// A matrix [2, 4] that stores one block of 1 x 2 in each row.
std::string sparse_model(std::int32_t second_block = 0) {
  TfliteWriter w;
  const auto numbers = [&](const std::vector<std::int32_t>& values) { return w.table({{0, w.list(values)}}); };
  const auto blocks = w.table({{0, 1}, {2, 1}, {3, numbers({0, 1, 2})}, {4, 1}, {5, numbers({1, second_block})}});
  const auto levels = w.list<TfliteWriter::Offset>({w.table({{1, 2}}), blocks, w.table({{1, 2}})});
  const auto sparsity = w.table({{0, w.list({0, 1, 2})}, {1, w.list({1})}, {2, levels}});
  const auto stored = w.tensor(f16, {2, 4}, {w.data(floats({1, 2, 3, 4}).cast(f16)), {6, sparsity}});
  const auto dense = w.tensor(f16, {2, 4});
  const auto y = w.tensor(f32, {2, 4});
  w.add(densify_code, {stored}, {dense});
  w.add(dequantize_code, {dense}, {y});
  return w.finish({}, {y});
}

/// The first output of three runs on ones, with a reset before the last.
std::vector<float> three_runs(const std::string& file) {
  tools::AnyExecutor net = runtime_of("cpu").load(tflite_model(file));
  net.input(0).write(floats({1}).reshaped(net.input(0).shape()));
  std::vector<float> results;
  for (const bool fresh : {false, false, true}) {
    if (fresh) net.reset();
    net.run();
    results.push_back(net.output(0).read().to<float>().at(0));
  }
  return results;
}

}  // namespace

TEST_CASE("a TFLite model lists its ports, and its open batch has a default") {
  const Model model = tflite_model(halving_model() + "PK a zip of metadata");
  CHECK(model.inputs().at(0).name == "image");
  CHECK(model.inputs()[0].shape == Shape{-1, 1, 4, 1});
  CHECK(model.outputs().at(0).name == "output_0");
  CHECK(model.outputs()[0].quantization == Quantization{{2}, {10}});
  CHECK(runtime_of("cpu").load(model).output(0).shape() == Shape{1, 1, 4, 1});
  CHECK(run(model, {bytes({2, 1, 4, 1}, {0, 99, 100, 101, 102, 103, 105, 255})}).at(0) ==
        bytes({2, 1, 4, 1}, {10, 10, 10, 11, 11, 12, 13, 88}));
}

TEST_CASE("a TFLite model is read from a path with spaces and accents") {
  const TemporaryFolder folder;
  write_text(folder / "mod\xc3\xa8le 1.TFLITE", halving_model());
  CHECK(tools::read_model(folder / "mod\xc3\xa8le 1.TFLITE").inputs().at(0).name == "image");
}

TEST_CASE("sparse, half, hybrid and four-bit weights") {
  CHECK(run(tflite_model(sparse_model()), {}).at(0) == floats({0, 0, 1, 2, 3, 4, 0, 0}).reshaped({2, 4}));
  constexpr std::int32_t int4 = 17;
  TfliteWriter w;
  const auto x = w.tensor(f32, {3});
  const auto weights = w.tensor(i8, {1, 3}, {{1, int4}, w.data(bytes({2}, {0x87, 0x0f})), w.scale(0.5F, 0)});
  const auto y = w.tensor(f32, {1, 1});
  w.add(fully_connected_code, {x, weights, -1}, {y});
  CHECK(run(tflite_model(w.finish({x}, {y})), {floats({1, 10, 100})}).at(0).to<float>() ==
        std::vector{(7 - 80 - 100) / 2.0F});
}

TEST_CASE("variable tensors are state") {
  TfliteWriter w;
  const auto x = w.tensor(f32, {1, 1});
  const auto two = w.constant(floats({2}).reshaped({1, 1}));
  const auto y = w.tensor(f32, {1, 1});
  w.add(rnn_code, {x, two, two, -1, w.tensor(f32, {1, 1}, {{5, 1}})}, {y});
  CHECK(three_runs(w.finish({x}, {y})) == std::vector<float>{2, 6, 2});
}

TEST_CASE("resource variables are state that starts as CALL_ONCE says") {
  constexpr std::int32_t resource = 13;
  TfliteWriter w;
  const auto handle = [&] {
    const auto index = w.tensor(f32, {}, {{1, resource}});
    w.add(var_handle_code, {}, {index}, {{1, w.text("total")}});
    return index;
  };
  w.add(call_once_code, {}, {}, {{0, 1}});
  const auto total = handle();
  const auto x = w.tensor(f32, {1});
  const auto before = w.tensor(f32, {1});
  const auto after = w.tensor(f32, {1});
  w.add(read_code, {total}, {before});
  w.add(add_code, {before, x}, {after});
  w.add(assign_code, {total, after}, {});
  w.end_subgraph({x}, {after});
  w.add(assign_code, {handle(), w.constant(floats({10}))}, {});
  CHECK(three_runs(w.finish({}, {})) == std::vector<float>{11, 12, 11});
}

TEST_CASE("one message lists all unsupported TFLite operators, and a user can supply them") {
  TfliteWriter w;
  const auto x = w.tensor(f32, {2});
  const auto middle = w.tensor(f32, {2}, {{3, w.text("middle")}});
  const auto y = w.tensor(f32, {2}, {{3, w.text("end")}});
  w.add(rfft_code, {x}, {middle});
  w.add(custom_code, {middle}, {y}, {}, "Twice");
  const std::string file = w.finish({x}, {y});
  CHECK_REFUSED("RFFT2D (at middle), Twice (at end)", tflite_model(file));
  TfliteOptions options;
  options.operators["RFFT2D"] =
      options.operators["Twice"] = [](const TfliteNode& n) { return std::vector{n.inputs[0] * 2}; };
  CHECK(run(tflite_model(file, options), {floats({1, 2})}).at(0) == floats({4, 8}));
}

TEST_CASE("the options of a custom operator are a FlexBuffer") {
  const std::string stored("a\0bc\0\x02\x06\x05\x02\x01\x02\xfb\x01\x04\x68\x04\x24\x01", 18);  // {a: -5, bc: true}
  const detail::tflite::FlexMap map(stored);
  CHECK(map.number("a") == -5);
  CHECK(map.number("bc") == 1);
  CHECK(!map.number("b"));
  CHECK(refused_variants(stored, [](const std::string& variant) { detail::tflite::FlexMap(variant).number("bc"); }) >
        18);
}

TEST_CASE("TFLite files that contradict themselves are refused by cause") {
  const auto negation = [](std::int32_t from, DType result = f32, std::int32_t size = 2) {
    TfliteWriter w;
    w.tensor(f32, {size}, {w.data(floats({1, 2}))});
    w.add(neg_code, {from}, {w.tensor(result, {2})});
    return w.finish({}, {1});
  };
  CHECK(run(tflite_model(negation(0)), {}).at(0) == floats({-1, -2}));
  CHECK_REFUSED("not a TFLite model", tflite_model("TFL3"));
  CHECK_REFUSED("truncated", tflite_model(halving_model().substr(0, 100)));
  CHECK_REFUSED("tensor index 2 is out of range", tflite_model(negation(2)));
  CHECK_REFUSED("input 0 is missing", tflite_model(negation(-1)).build());
  CHECK_REFUSED("read before anything writes it", tflite_model(negation(1)).build());
  CHECK_REFUSED("declared i32", tflite_model(negation(0, i32)).build());
  CHECK_REFUSED("has 8 bytes, but its shape [3] needs 12", tflite_model(negation(0, f32, 3)));
  CHECK_REFUSED("stride", tflite_model(halving_model(0)).build());
  CHECK_REFUSED("zero points of 'image'", tflite_model(halving_model(1, 256)));
  CHECK_REFUSED("sparse tensor", tflite_model(sparse_model(2)));
  CHECK_REFUSED("file_bytes = 9", tflite_model(halving_model(), {{.file_bytes = 9}}));
  CHECK_REFUSED("tensor_bytes = 4", tflite_model(sparse_model(), {{.tensor_bytes = 4}}));
}

TEST_CASE("a damaged TFLite file loads or is refused") {
  const auto load = [](const std::string& variant) {
    read_tflite(bytes_of(variant), {{.tensor_bytes = 1 << 20}}).build();
  };
  for (const std::string& file : {halving_model(), sparse_model()}) CHECK(refused_variants(file, load) > file.size());
}
