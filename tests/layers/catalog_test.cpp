// One list of layers gives the manual's table of types, and a run of each layer on each backend. With NNRT_WRITE_DOCS
// set, the tables in docs/operators.md are rewritten instead of compared.

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "nnrt/io/onnx.hpp"
#include "nnrt/io/onnx/reader.hpp"
#include "nnrt/io/tflite.hpp"
#include "nnrt/io/tflite/reader.hpp"
#include "support/check.hpp"

using namespace nnrt;
using namespace nnrt::test;
using quantized::Operand;

namespace {

/// Makes the operands of a layer in one type.
struct Maker {
  Network& net;
  DType dtype;

  Value operator()(const Shape& shape, std::optional<DType> other = {}) const {
    return net.graph.input(detail::text("x", net.graph.size()), other.value_or(dtype), shape);
  }
  Value image() const { return (*this)({2, 4, 6, 4}); }
  Value matrix() const { return (*this)({5, 7}); }
  Value indices(const Shape& shape) const { return floor_mod((*this)(shape, i32), 5); }
  RecurrentWeights gates(std::int64_t count) const { return {(*this)({count * 3, 4}), (*this)({count * 3, 3})}; }

  Operand q(const Shape& shape) const { return output().holding((*this)(shape)); }
  Operand q() const { return output().holding(image()); }
  Operand weights(const Shape& shape, DType type = i8) const {
    return {net.constant(random_tensor({type, shape}, net.graph.size())), {{0.003F}, {0}}};
  }
  quantized::Output output() const { return {dtype, dtype == i16 ? 1e-4F : 0.03F, dtype == u8 ? 120 : 0}; }
};

struct Layer {
  const char* names;
  Value (*plain)(const Maker&);
  Operand (*integer)(const Maker&) = nullptr;
};

#define LAYER(...) [](const Maker& m) { return __VA_ARGS__; }

Operand integer_lstm(const Maker& m) {
  if (m.dtype == u8) {
    const Value bias = m.net.graph.fill(i32, {12}, 9);
    return m.output().holding(
        quantized::basic_lstm_step(m({2, 4}), m.weights({12, 7}), bias, {m({2, 3}), m({2, 3}, i16)}).output);
  }
  const quantized::LstmGate gate{m.weights({3, 4}), m.weights({3, 3}), {}, m.weights({3}), m.weights({3}), 3e-4F};
  return m.output().holding(lstm(m.q({2, 2, 4}), {gate, gate, gate, gate}, {}, {{i8, 0.01F}, {i8, 0.01F}}).sequence);
}

const Layer layers[] = {
    {"conv conv1d conv2d conv3d", LAYER(conv(m.image(), m({6, 3, 3, 2}), {.groups = 2})),
     LAYER(conv(m.q(), m.weights({5, 3, 3, 4}), m.output()))},
    {"depthwise_conv", LAYER(depthwise_conv(m.image(), m({8, 3, 3, 1}))),
     LAYER(depthwise_conv(m.q(), m.weights({8, 3, 3, 1}), m.output()))},
    {"conv_transpose", LAYER(conv_transpose(m.image(), m({3, 2, 2, 4}), {2})),
     LAYER(conv_transpose(m.q(), m.weights({3, 2, 2, 4}), m.output(), {2}))},
    {"dense matmul gemm", LAYER(dense(m.matrix(), m({3, 7}))), LAYER(dense(m.q(), m.weights({3, 4}), m.output()))},
    {"einsum", LAYER(einsum("ij,kj->ki", {m.matrix(), m.matrix()}))},
    {"attention", LAYER(attention(m.image(), m.image(), m.image(), 0.5F, m({4, 4}, boolean)))},
    {"relu bounded_relu clamp linear", LAYER(bounded_relu(m.image())),
     LAYER(requantize(m.q(), {m.dtype, 0.02F, 3, 0, 6}))},
    {"leaky_relu prelu", LAYER(prelu(m.image(), m({4}))), LAYER(quantized::prelu(m.q(), m.q({4}), m.output()))},
    {"sigmoid tanh softplus elu silu hard_swish gelu exp log sqrt rsqrt sin cos erf", LAYER(gelu(m.image())),
     LAYER(map(m.q(), m.output(), gelu))},
    {"abs sign square floor ceil round", LAYER(abs(m.image())), LAYER(map(m.q(), m.output(), square))},
    {"+ - * / maximum minimum squared_difference", LAYER(m.image() + m({6, 1})),
     LAYER(add(m.q(), m.q({6, 1}), m.output()))},
    {"pow floor_div floor_mod", LAYER(floor_div(m.image(), 3)),
     LAYER(map(m.q(), m.q(), m.output(), [](Value a, Value b) { return floor_div(a, b); }))},
    {"equal not_equal less less_equal greater greater_equal", LAYER(less(m.image(), m({4}))),
     LAYER(Operand{compare(m.q(), m.weights({4}), less), {}})},
    {"logical_and logical_or logical_not where cast", LAYER(where(logical_not(m.image()), m.image(), m({4})))},
    {"max_pool global_max_pool", LAYER(max_pool(m.image())), LAYER(max_pool(m.q(), m.output()))},
    {"average_pool global_average_pool", LAYER(average_pool(m.image())), LAYER(average_pool(m.q(), m.output()))},
    {"l2_pool", LAYER(l2_pool(m.image())), LAYER(l2_pool(m.q(), m.output()))},
    {"layer_norm rms_norm instance_norm group_norm", LAYER(group_norm(m.image(), 2, m({4}), m({4})))},
    {"batch_norm", LAYER(batch_norm(m.image(), m({4}), m({4}), m({4}), exp(m({4}))))},
    {"l2_normalize", LAYER(l2_normalize(m.image())), LAYER(l2_normalize(m.q()))},
    {"local_response_norm", LAYER(local_response_norm(m.image()))},
    {"normalize_planes", LAYER(normalize_planes(m.image(), m({4}), exp(m({4})))),
     LAYER(normalize_planes(m.q(), iota(m.net.graph, 4, f32), iota(m.net.graph, 4, f32) + 1, m.output()))},
    {"softmax", LAYER(softmax(m.image(), 1)), LAYER(softmax(m.q(), m.output()))},
    {"log_softmax", LAYER(log_softmax(m.image())), LAYER(log_softmax(m.q(), m.output()))},
    {"reduce sum mean arg_max arg_min", LAYER(sum(m.image(), {0, 2})), LAYER(mean(m.q(), {1, 2}, m.output()))},
    {"cumulative_sum", LAYER(cumulative_sum(m.matrix(), 0, {true, true}))},
    {"top_k", LAYER(top_k(m.matrix(), 2, 0).values)},
    {"resize", LAYER(resize(m.image(), 7, 5)),
     LAYER(m.output().holding(resize(m.image(), 3, 5, {Interpolation::area})))},
    {"crop_and_resize", LAYER(crop_and_resize(m.image(), m({2, 4}, f32), 3, 5))},
    {"reshape transpose permute slice strided_slice split reverse tile broadcast_to",
     LAYER(tile(transpose(m.matrix(), {1, 0}), {2, 3}))},
    {"concat stack pad", LAYER(pad(stack({m.matrix(), m.matrix()}, 1), {1, 0, 2}, {0, 1, 3}, PadMode::reflect))},
    {"channel_shuffle depth_to_space space_to_depth batch_to_space space_to_batch",
     LAYER(space_to_batch(depth_to_space(m.image(), 2), {3, 2}, {1, 0}, {0, 0}))},
    {"gather gather_elements gather_nd one_hot", LAYER(gather_nd(m.matrix(), m.indices({3, 2})))},
    {"scatter_elements scatter_nd", LAYER(scatter_elements(m.matrix(), m.indices({2, 7}), m({2, 7}), 0))},
    {"dropout", LAYER(dropout(m.matrix(), 0.5F, 1).value)},
    {"rnn gru", LAYER(gru(m({2, 2, 4}), m.gates(3)).sequence)},
    {"lstm lstm_step bidirectional_lstm", LAYER(lstm(m({2, 2, 4}), m.gates(4)).sequence), integer_lstm},
    {"detection_post_process non_max_suppression",
     LAYER(detection_post_process(m({1, 9, 4}), m({1, 9, 3}), m({9, 4}), {.classes = 2}).boxes)},
};

Build build_of(const Layer& layer, DType dtype, bool integer) {
  return [&layer, dtype, integer](Network& net) {
    return integer ? layer.integer({net, dtype}).value : layer.plain({net, dtype});
  };
}

/// The types that the builder accepts for a layer.
std::vector<DType> types_of(const Layer& layer, bool integer) {
  std::vector<DType> types{f32, f16, i8, u8, i16, i32, i64, boolean};
  std::erase_if(types, [&](DType dtype) {
    if (integer && (layer.integer == nullptr || dtype < i8 || dtype > i16)) return true;
    Network net;
    return !error_of([&] { build_of(layer, dtype, integer)(net); }).empty();
  });
  return types;
}

std::string layer_table() {
  std::string table = "| layers | types | quantised |\n|---|---|---|\n";
  for (const Layer& layer : layers) {
    table += "| `";
    for (const char c : std::string_view(layer.names)) table += c == ' ' ? "`, `" : std::string(1, c);
    table += "` |";
    for (const bool integer : {false, true}) {
      const std::vector<DType> types = types_of(layer, integer);
      for (const DType dtype : types) table += types.size() < 8 ? detail::text(" ", dtype) : dtype == f32 ? " all" : "";
      table += " |";
    }
    table += "\n";
  }
  return table;
}

/// A list of the operators that do, or do not, take quantised tensors, and a table of their notes.
std::string operator_list(std::vector<OperatorInfo> all, bool quantized) {
  std::ranges::sort(all, {}, &OperatorInfo::name);
  std::string list;
  std::string notes;
  for (const OperatorInfo& entry : all) {
    if (entry.quantized != quantized) continue;
    if (!entry.note.empty()) notes += detail::text("| `", entry.name, "` | ", entry.note, " |\n");
    const bool wraps = list.size() - (list.rfind('\n') + 1) + entry.name.size() > 115;
    list += detail::text(list.empty() ? "" : wraps ? ",\n" : ", ", "`", entry.name, "`");
  }
  return list + "\n\n| operator | note |\n|---|---|\n" + notes;
}

}  // namespace

TEST_CASE("each layer runs on each backend") {
  for (const Layer& layer : layers) {
    for (const bool integer : {false, true}) {
      for (const DType dtype : types_of(layer, integer)) {
        INFO(layer.names << (integer ? ", quantised, " : ", ") << name_of(dtype));
        // OpenCL builds programs for each type, so it gets one of each kind here; the primitives' tests have the rest.
        check(build_of(layer, dtype, integer), {.only = dtype == (integer ? i8 : f32) ? "" : "cpu"});
      }
    }
  }
}

TEST_CASE("the manual's tables of operators are up to date") {
  const std::string path = NNRT_DOCS "/operators.md";
  std::string page(detail::FileBytes(path, {}).text());
  const auto fill = [&](const std::string& name, const std::string& contents) {
    const std::string opener = "<!-- generated: " + name + " -->\n";
    REQUIRE(page.find(opener) != std::string::npos);
    const std::size_t start = page.find(opener) + opener.size();
    page.replace(start, page.find("<!-- end -->", start) - start, "\n" + contents + "\n");
  };
  fill("layers", layer_table());
  fill("onnx", operator_list(OnnxReader<>::operators(), false));
  fill("tflite quantised", operator_list(TfliteReader<>::operators(), true));
  fill("tflite others", operator_list(TfliteReader<>::operators(), false));
  if (std::getenv("NNRT_WRITE_DOCS") != nullptr) std::ofstream(path, std::ios::binary) << page;
  INFO("run this test with NNRT_WRITE_DOCS=1 to rewrite the tables");
  CHECK((page == detail::FileBytes(path, {}).text()));
}
