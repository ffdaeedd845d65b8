// ONNX operators on the attributes and values that its conformance cases leave out. Each expected value is worked out
// here, from the operator's definition.

#include <cmath>

#include "readers/onnx_nodes.hpp"

namespace nnrt::test::onnx {
namespace {

using I32 = std::int32_t;
using I64 = std::int64_t;

/// Attention of one head with a depth of 1, whose keys and values are both 1, 2, 3, 4.
OneNode attention_of(const std::vector<float>& queries, const std::string& attributes) {
  const Tensor ramp = tensor_of<float>({1, 1, 4, 1}, {1, 2, 3, 4});
  return {"Attention", {tensor_of({1, 1, std::ssize(queries), 1}, queries), ramp, ramp}, attributes, 25};
}

Tensor by_query(const std::vector<float>& values) { return tensor_of({1, 1, std::ssize(values), 1}, values); }

TEST_CASE("attention sees only the keys in its window") {
  // A query of 0 scores all keys alike, and so gives the mean of the values that it sees.
  const std::string causal = integers("is_causal", {1});
  check_node(attention_of({0, 0, 0, 0}, causal + integers("left_window_size", {1})), by_query({1, 1.5, 2.5, 3.5}));
  check_node(attention_of({0, 0, 0, 0}, integers("right_window_size", {1})), by_query({1.5, 2, 2.5, 2.5}));
  check_node(attention_of({0, 0, 0, 0}, integers("left_window_size", {0}) + integers("right_window_size", {0})),
             by_query({1, 2, 3, 4}));
}

TEST_CASE("causal queries are the last real tokens of a cache") {
  for (const float cap : {0.0F, 5.0F}) {
    OneNode model = attention_of({0, 0}, integers("is_causal", {1}) + real("softcap", cap));
    model.operands.resize(7);
    model.operands[6] = tensor_of<I64>({1}, {3});
    check_node(model, by_query({1.5, 2}));
    model.operands[6] = tensor_of<I64>({1}, {1});  // The first query then sees no key.
    check_node(model, by_query({0, 1}));
  }
}

TEST_CASE("attention caps its scores before it masks them") {
  const float odds = std::exp(2 * std::tanh(2 / 2.0F) - 2 * std::tanh(1 / 2.0F));  // of the second key to the first
  check_node(attention_of({1, 1}, integers("is_causal", {1}) + real("softcap", 2)),
             by_query({1, (1 + 2 * odds) / (1 + odds)}));
}

TEST_CASE("an ONNX attribute that nothing reads is refused by name") {
  const Tensor x = floats({1, -2});
  CHECK_REFUSED("the attribute 'slope' is not supported in Relu (at y)", OneNode{"Relu", {x}, real("slope", 1)}.run());
  CHECK_REFUSED("the attribute 'sorted'", OneNode{"Relu", {x}, integers("sorted", {1})}.run());
  CHECK_REFUSED("the attribute 'alpha'", OneNode{"LeakyRelu", {x}, integers("alpha", {2})}.run());
  check_node({"Relu", {x}, integers("consumed_inputs", {0}), 1}, floats({1, 0}));
  check_node({"Reshape", {x, tensor_of<I64>({1}, {2})}, integers("allowzero", {1})}, x);
  check_node({"GlobalLpPool", {x.reshaped({1, 1, 2})}, real("p", 1), 1}, tensor_of<float>({1, 1, 1}, {3}));
}

TEST_CASE("what an ONNX model never uses does not refuse it") {
  const std::string negation = input("x", {2}) + node("Neg", {"x"}, {"y"}) + output("y");
  const std::string strings = field(1, 1) + field(2, 8) + field(6, "cat");
  const std::string names = field(5, strings + field(8, "names"));
  const std::string constant = node("Constant", {}, {"c"}, attribute("value", field(5, strings)));
  const std::string sparse = field(15, field(1, field(8, "thin")));
  const std::string unknown = node("Warp", {"x"}, {"a"}) + node("Neg", {"a"}, {"b"});
  for (const std::string& unused : {names, constant, sparse, unknown}) {
    CHECK(run(read_graph(negation + unused), {floats({1, 2})}).at(0) == floats({-1, -2}));
  }
  CHECK_REFUSED("STRING of 'names'", read_graph(negation + names + output("names")).build());
  CHECK_REFUSED("STRING is not supported in Constant (at c)", read_graph(negation + constant + output("c")).build());
  CHECK_REFUSED("sparse initialiser 'thin'", read_graph(negation + sparse + output("thin")).build());

  const auto branch = [](const std::string& name, const std::string& type) {
    return attribute(name, field(6, node(type, {"x"}, {"r"}) + output("r")));
  };
  const Model chooser =
      read_graph(input("c", {}, boolean) + input("x", {1}) + output("y") +
                 node("If", {"c"}, {"y"}, branch("then_branch", "Neg") + branch("else_branch", "Warp")));
  CHECK(run(chooser, {scalar_of(1).cast(boolean), floats({4})}).at(0) == floats({-4}));
  CHECK_REFUSED("Warp (opset 20, at r)", run(chooser, {Tensor(boolean, {}), floats({4})}));
}

TEST_CASE("ONNX refusals name the type, the node and the index") {
  const Tensor x = tensor_of<float>({2, 3}, {1, 2, 3, 4, 5, 6});
  CHECK_REFUSED("the element type INT4 is not supported in Cast (at y)",
                OneNode{"Cast", {x}, integers("to", {22})}.run());
  CHECK_REFUSED("in Reshape (at y)", OneNode{"Reshape", {x, Tensor(i64, {9})}}.run());
  CHECK_REFUSED("the index 2 is out of range for an axis of 2 in Gather", OneNode{"Gather", {x, scalar_of(2)}}.run());
  CHECK_REFUSED("the index -3", OneNode{"GatherElements", {x, tensor_of<I64>({1, 2}, {0, -3})}}.run());
  CHECK_REFUSED("the index 3", OneNode{"GatherND", {x, tensor_of<I64>({1, 2}, {1, 3})}}.run());
  CHECK_REFUSED("the index 2", OneNode{"ScatterND", {x, tensor_of<I64>({1, 2}, {2, 2}), floats({0})}}.run());
  check_node({"GatherND", {x, tensor_of<I64>({2, 2}, {1, 2, -2, -3})}}, floats({6, 1}));
}

TEST_CASE("an ONNX model may take and give doubles") {
  const Model model = read_graph(input("x", {2}, f64) + initializer("w", tensor_of<double>({2}, {0.5, 3})) +
                                 node("Mul", {"x", "w"}, {"y"}) + output("y", f64));
  CHECK(model.outputs().at(0).dtype == f64);
  for_complete_backends([&](const std::string& backend) {
    CHECK(run(model, {tensor_of<double>({2}, {3, -2})}, backend).at(0) == tensor_of<double>({2}, {1.5, -6}));
  });
}

TEST_CASE("the length of a range of doubles follows from all their digits") {
  // As an f32, 0.01 is a little smaller, and 100 steps of it stay below 1.
  const std::string range = initializer("a", scalar_of(0.0)) + initializer("b", scalar_of(1.0)) +
                            initializer("c", scalar_of(0.01)) + node("Range", {"a", "b", "c"}, {"y"}) +
                            output("y", f64);
  CHECK(run(read_graph(range), {}).at(0).type() == TensorType{f64, {100}});
}

TEST_CASE("TfIdfVectorizer weighs the n-grams that it counts") {
  // The pool holds 7 and 9, and then the pair (7, 8), which occurs once side by side and once with a skip.
  const std::string pool = integers("pool_int64s", {7, 9, 7, 8}) + integers("ngram_counts", {0, 2}) +
                           integers("ngram_indexes", {0, 1, 2}) + integers("min_gram_length", {1}) +
                           integers("max_gram_length", {2}) + integers("max_skip_count", {1}) +
                           attribute("weights", field(7, raw(floats({0.5, 2, 10}))));
  const Tensor tokens = tensor_of<I32>({4}, {7, 7, 8, 7});
  check_node({"TfIdfVectorizer", {tokens}, pool + texts("mode", {"TFIDF"})}, floats({1.5, 0, 20}));
  check_node({"TfIdfVectorizer", {tokens}, pool + texts("mode", {"IDF"})}, floats({0.5, 0, 10}));
}

TEST_CASE("ONNX operators keep every bit of large integers") {
  constexpr I64 huge = I64{1} << 60;
  check_node({"Pow", {tensor_of<I64>({4}, {33'554'433, 7, 3, 10}), floats({1, 10, 20, 0.5})}},
             tensor_of<I64>({4}, {33'554'433, 282'475'249, 3'486'784'401, 3}));
  check_node({"Range", {scalar_of(huge), scalar_of(huge + 3), scalar_of<I64>(1)}},
             tensor_of<I64>({3}, {huge, huge + 1, huge + 2}));
  check_node({"Range", {scalar_of(huge + 5), scalar_of(huge), scalar_of<I64>(-4)}},
             tensor_of<I64>({2}, {huge + 5, huge + 1}));
  check_node({"ReduceL2", {tensor_of<I64>({3, 2}, {300'000'003, 400'000'004, 0, 0, 2, 2}), tensor_of<I64>({1}, {1})}},
             tensor_of<I64>({3, 1}, {500'000'005, 0, 2}));
  check_node({"ReduceMean", {tensor_of<I32>({2}, {2'000'000'001, 2'000'000'003})}},
             tensor_of<I32>({1}, {2'000'000'002}));
  check_node({"Shrink", {tensor_of<I32>({3}, {33'554'435, -2, 1})}, real("lambd", 1.5) + real("bias", 1)},
             tensor_of<I32>({3}, {33'554'434, -1, 0}));
  check_node({"BitwiseNot", {tensor_of<std::uint32_t>({1}, {1})}}, tensor_of<std::uint32_t>({1}, {0xffff'fffe}));
  check_node({"GridSample",
              {tensor_of<I32>({1, 1, 1, 1}, {33'554'433}), tensor_of<float>({1, 1, 2, 2}, {0, 0, 9, 0})},
              texts("mode", {"nearest"})},
             tensor_of<I32>({1, 1, 1, 2}, {33'554'433, 0}));
  check_node({"DequantizeLinear", {tensor_of<I32>({1}, {2'000'000'000}), scalar_of(0.5F), scalar_of(-2'000'000'000)}},
             floats({2e9}));
}

TEST_CASE("wide integers are resized to within a step") {
  const std::string corners = texts("mode", {"linear"}) + texts("coordinate_transformation_mode", {"align_corners"});
  for (const DType dtype : {i16, i32}) {
    const Tensor ends = tensor_of<I32>({2}, {-30'000, 30'000}).cast(dtype);
    check_node({"Resize", {ends, {}, {}, tensor_of<I64>({1}, {4})}, corners},
               tensor_of<I32>({4}, {-30'000, -10'000, 10'000, 30'000}).cast(dtype));
  }
}

TEST_CASE("results that fit f16 do not overflow on the way") {
  const auto halves = [](const std::vector<float>& values) { return floats(values).cast(f16); };
  check_node({"Mean", {halves({60'000}), halves({60'000})}}, halves({60'000}));
  // 300 / sqrt(1e-5) is past the range of f16.
  const Tensor x = halves({1 + 0x1p-10F, 1}).reshaped({2, 1});
  check_node({"BatchNormalization", {x, halves({300}), halves({0}), halves({1}), halves({0})}},
             halves({92.645F, 0}).reshaped({2, 1}), 1e-3);
}

TEST_CASE("Celu takes an alpha of either sign") {
  for (const float alpha : {2.0F, -1.5F}) {
    check_node({"Celu", {floats({3, -1})}, real("alpha", alpha)}, floats({3, alpha * (std::exp(-1 / alpha) - 1)}));
  }
}

TEST_CASE("the name of a recurrent activation may have any case") {
  const Tensor weight = tensor_of<float>({1, 1, 1}, {1});
  check_node({"RNN", {tensor_of<float>({2, 1, 1}, {2, -5}), weight, weight}, texts("activations", {"rELU"})},
             tensor_of<float>({2, 1, 1, 1}, {2, 0}));
}

TEST_CASE("a pooling window may overhang its input by less than its stride") {
  const Tensor x = tensor_of<float>({1, 1, 2, 4}, {-1, -2, -3, -4, -5, -6, -7, -8});
  const std::string window = integers("kernel_shape", {3, 2}) + integers("strides", {3, 2});
  const std::string counted = window + integers("count_include_pad", {1});
  const auto row = [](float left, float right) { return tensor_of<float>({1, 1, 1, 2}, {left, right}); };
  check_node({"MaxPool", {x}, window}, row(-1, -3));
  check_node({"AveragePool", {x}, window}, row(-14.0F / 4, -22.0F / 4));
  check_node({"AveragePool", {x}, counted, 19}, row(-14.0F / 4, -22.0F / 4));
  check_node({"AveragePool", {x}, counted, 11}, row(-14.0F / 6, -22.0F / 6));
  CHECK_REFUSED("does not fit", OneNode{"MaxPool", {x}, integers("kernel_shape", {3, 2})}.run());
}

TEST_CASE("determinants, running products, bit casts and channel-major blocks") {
  const Tensor matrices =
      tensor_of<float>({3, 3, 3}, {0, 2, 0, 3, 0, 0, 0, 0, 5, 1, 2, 3, 4, 5, 6, 7, 8, 10, 0, 1, 2, 0, 3, 4, 0, 5, 6});
  check_node({"Det", {matrices}}, floats({-30, -3, 0}));
  check_node({"CumProd", {floats({0, 1e30F, 1e30F, 1e30F}), scalar_of(0)}}, floats({0, 0, 0, 0}));
  check_node({"CumProd",
              {tensor_of<I32>({3}, {2, 3, 4}), scalar_of(0)},
              integers("exclusive", {1}) + integers("reverse", {1})},
             tensor_of<I32>({3}, {12, 4, 1}));
  check_node({"BitCast", {floats({-2})}, integers("to", {12})}, tensor_of<std::uint32_t>({1}, {0xc000'0000}));
  const Tensor planes = tensor_of<float>({1, 2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
  check_node({"SpaceToDepth", {planes}, integers("blocksize", {2}) + texts("mode", {"CRD"})},
             planes.reshaped({1, 8, 1, 1}));
}

TEST_CASE("ConvTranspose crops an odd excess at the end that auto_pad names") {
  // Before it is cropped to four elements, the result is 1, 10, 102, 20, 200.
  const auto cropped = [](const char* rule) -> OneNode {
    return {"ConvTranspose",
            {tensor_of<float>({1, 1, 2}, {1, 2}), tensor_of<float>({1, 1, 3}, {1, 10, 100})},
            integers("strides", {2}) + texts("auto_pad", {rule})};
  };
  check_node(cropped("SAME_UPPER"), tensor_of<float>({1, 1, 4}, {1, 10, 102, 20}));
  check_node(cropped("SAME_LOWER"), tensor_of<float>({1, 1, 4}, {10, 102, 20, 200}));
}

}  // namespace
}  // namespace nnrt::test::onnx
