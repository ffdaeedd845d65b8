// Tests how the TFLite reader treats a file as a whole: its ports, weights, state, and damage. Single operators are
// tested in tflite_operators_test.cpp, and compared with LiteRT's by tests/peers/tflite_operators.py.

#include "readers.hpp"
#include "readers/tflite_models.hpp"

using namespace nnrt;
using namespace nnrt::test;
using namespace nnrt::test::tflite;

namespace {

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

TEST_CASE("signatures can be listed and chosen, and several share their variables") {
  constexpr std::int32_t resource = 13;
  TfliteWriter w;
  const auto add_to_total = [&](const std::string& key, bool keeps) {
    const auto total = w.tensor(f32, {}, {{1, resource}});
    const auto x = w.tensor(f32, {1});
    const auto before = w.tensor(f32, {1});
    const auto after = w.tensor(f32, {1});
    w.add(var_handle_code, {}, {total}, {{1, w.text("total")}});
    w.add(read_code, {total}, {before});
    w.add(add_code, {before, x}, {after});
    if (keeps) w.add(assign_code, {total, after}, {});
    w.signature(key, x, after);
    return std::pair<TfliteWriter::Indices, TfliteWriter::Indices>{{x}, {after}};
  };
  const auto first = add_to_total("add", true);
  w.end_subgraph(first.first, first.second);
  const auto second = add_to_total("peek", false);
  const std::string file = w.finish(second.first, second.second);

  const TemporaryFolder folder;
  write_text(folder / "two.tflite", file);
  CHECK(tflite_signatures(folder / "two.tflite") == std::vector<std::string>{"add", "peek"});
  CHECK_REFUSED("no signature 'poke'; it has 'add', 'peek'", tflite_model(file, {.signatures = {"poke"}}));
  auto alone = runtime_of("cpu").load(tflite_model(file, {.signatures = {"peek"}}), {.values = {{"in", floats({2})}}});
  alone.run();
  alone.run();
  CHECK(alone.output("out").read() == floats({2}));

  auto both = runtime_of("cpu").load(tflite_model(file, {.signatures = {"peek", "add"}}));
  const auto call = [&](std::int32_t index, const std::string& key, float x) {
    both.input("signature").write(std::array{index});
    both.input(key + "/in").write(floats({x}));
    both.run();
    return both.output(key + "/out").read();
  };
  CHECK(call(1, "add", 5) == floats({5}));
  CHECK(call(0, "peek", 1) == floats({6}));
  CHECK(both.output("add/out").shape() == Shape{0});
  CHECK(call(1, "add", 2) == floats({7}));
  CHECK(call(0, "peek", 0) == floats({7}));
  CHECK_REFUSED("'signature' is 2", call(2, "add", 1));
}

TEST_CASE("WHILE repeats for as long as the data says") {
  TfliteWriter w;
  const auto x = w.tensor(f32, {1});
  const auto y = w.tensor(f32, {1});
  w.add(while_code, {x}, {y}, {{0, 1}, {1, 2}});
  w.end_subgraph({x}, {y});
  const auto tested = w.tensor(f32, {1});
  const auto below = w.tensor(boolean, {1});
  w.add(less_code, {tested, w.constant(floats({1000}))}, {below});
  w.end_subgraph({tested}, {below});
  const auto before = w.tensor(f32, {1});
  const auto after = w.tensor(f32, {1});
  w.add(add_code, {before, before}, {after});

  auto net = runtime_of("cpu").load(tflite_model(w.finish({before}, {after}), {{.trips = 99}}));
  for (const auto& [first, last] : {std::pair{1.0F, 1024.0F}, {3.0F, 1536.0F}, {5000.0F, 5000.0F}}) {
    net.input(0).write(floats({first}));
    net.run();
    CHECK(net.output(0).read() == floats({last}));
  }
  net.input(0).write(floats({0}));
  CHECK_REFUSED("past the limit trips", net.run());
}

TEST_CASE("one message lists all unsupported TFLite operators, and a user can supply them") {
  TfliteWriter w;
  const auto x = w.tensor(f32, {2});
  const auto middle = w.tensor(f32, {2}, {{3, w.text("middle")}});
  const auto y = w.tensor(f32, {2}, {{3, w.text("end")}});
  w.add(hashtable_code, {x}, {middle});
  w.add(custom_code, {middle}, {y}, {}, "Twice");
  const std::string file = w.finish({x}, {y});
  CHECK_REFUSED("HASHTABLE (at middle), Twice (at end)", tflite_model(file));
  TfliteOptions options;
  options.operators["HASHTABLE"] =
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
  CHECK_REFUSED("zero points of the tensor 'image'", tflite_model(halving_model(1, 256)));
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

TEST_CASE("a TFLite file without shape signatures takes another batch") {
  TfliteWriter w;
  const auto x = w.tensor(f32, {1, 2});
  const auto y = w.tensor(f32, {1, 2});
  w.add(neg_code, {x}, {y});
  const Model model = tflite_model(w.finish({x}, {y}));
  CHECK(runtime_of("cpu").load(model).output(0).shape() == Shape{1, 2});
  CHECK(run(model, {floats({1, 2, 3, 4}).reshaped({2, 2})}).at(0) == floats({-1, -2, -3, -4}).reshaped({2, 2}));
  CHECK_REFUSED("must be f32[-1, 2]", run(model, {floats({1, 2, 3}).reshaped({1, 3})}));
  CHECK(model.inputs()[0].shape == Shape{1, 2});
}

TEST_CASE("what a TFLite model never uses does not refuse it") {
  constexpr std::int32_t complex64 = 8;
  const auto file = [&](bool take_unsupported_branch) {
    TfliteWriter w;
    const auto x = w.tensor(f32, {1});
    const auto y = w.tensor(f32, {1});
    w.tensor(f32, {9}, {w.data(floats({1}))});  // too little data
    w.tensor(f32, {1}, {{2, 99}});              // no such buffer
    w.tensor(i8, {1}, {w.scale(-1, 999)});
    w.tensor(f32, {1, 1, 1, 1, 1, 1, 1, 1, 1});
    const auto spectrum = w.tensor(f32, {1}, {{1, complex64}});
    w.add(hashtable_code, {x}, {spectrum});
    w.add(neg_code, {spectrum}, {w.tensor(f32, {1})});
    w.add(branch_code, {w.constant(integers_of(boolean, {take_unsupported_branch})), x}, {y}, {{0, 2}, {1, 1}});
    w.end_subgraph({x}, {y});
    for (const Code code : {neg_code, hashtable_code}) {
      const auto from = w.tensor(f32, {1});
      w.add(code, {from}, {w.tensor(f32, {1})});
      w.end_subgraph({0}, {1});
    }
    return w.finish({7}, {8});  // a subgraph that nothing runs, with indices out of range
  };
  CHECK(run(tflite_model(file(false)), {floats({3})}).at(0) == floats({-3}));
  CHECK_REFUSED("unsupported TFLite operator: HASHTABLE (at HASHTABLE node 0 of subgraph 2)",
                tflite_model(file(true)).build());
}

TEST_CASE("messages about a TFLite file name types, and tensors that have no name") {
  const auto negation = [](std::int32_t input_type, std::int32_t output_type) {
    TfliteWriter w;
    const auto x = w.tensor(f32, {2}, {{1, input_type}});
    const auto middle = w.tensor(f32, {2}, {{1, output_type}});
    const auto y = w.tensor(f32, {2});
    w.add(neg_code, {x}, {middle});
    w.add(neg_code, {middle}, {y});
    return tflite_model(w.finish({x}, {y})).build();
  };
  CHECK_REFUSED("the element type COMPLEX128 of the tensor number 0", negation(11, 0));
  CHECK_REFUSED("the element type BFLOAT16 of the tensor number 1", negation(0, 18));
  CHECK_REFUSED("declared i32 in NEG (at NEG node 0)", negation(0, 2));
}

TEST_CASE("a TFLite option that is set and not read is refused by name") {
  const auto load = [](Code code, const TfliteWriter::Fields& options, std::int32_t tag = 0) {
    TfliteWriter w;
    const auto x = w.tensor(f32, {1, 1});
    const auto y = w.tensor(f32, {1, 1});
    w.add(code, {x, x}, {y}, options, {}, {{3, tag}});
    return tflite_model(w.finish({x}, {y})).build().graph.outputs().size();
  };
  CHECK(load(l2_norm_code, {{0, 0}}) == 1);             // the default, written out
  CHECK(load(fully_connected_code, {{3, 1}}, 8) == 1);  // asymmetric_quantize_inputs is harmless
  CHECK_REFUSED("the option 'fused_activation_function' is not supported in L2_NORM", load(l2_norm_code, {{0, 1}}));
  CHECK_REFUSED("the unknown option number 2", load(add_code, {{2, 1}}));
  CHECK_REFUSED("the unknown option number 0", load(neg_code, {{0, 1}}));
  CHECK_REFUSED("the options are those of another operator", load(add_code, {{0, 1}}, 21));

  TfliteWriter w;
  const auto x = w.tensor(f32, {1, 1});
  const auto y = w.tensor(f32, {1, 1});
  w.add(fully_connected_code, {x, x}, {y}, {{5, w.text("spec")}});
  CHECK_REFUSED("the option 'quant_spec'", tflite_model(w.finish({x}, {y})).build());
}
