// Tests single TFLite operators at their edges. The expected values are worked out by hand, from the operators'
// definitions and from the arithmetic that LiteRT's and MediaPipe's kernels lay down.

#include <bit>
#include <cmath>
#include <limits>
#include <map>

#include "readers/tflite_models.hpp"
#include "support/tensors.hpp"

using namespace nnrt;
using namespace nnrt::test;
using namespace nnrt::test::tflite;

namespace {

/// Runs an operator with one input and one output. The callbacks give the further fields of those two tensors.
template <class From, class To>
Tensor converted(Code code, const Tensor& values, DType dtype, From from, To to) {
  TfliteWriter w;
  const auto x = w.tensor(values.dtype(), {static_cast<std::int32_t>(values.elements())}, from(w));
  const auto y = w.tensor(dtype, {}, to(w));
  w.add(code, {x}, {y});
  return result_of(w, {x}, y, {values});
}
TfliteWriter::Fields unscaled(TfliteWriter&) { return {}; }
auto scaled_by(float step, std::int64_t zero_point = 0) {
  return [=](TfliteWriter& w) { return TfliteWriter::Fields{w.scale(step, zero_point)}; };
}

/// Options that are stored as the bytes of a C structure of integers.
std::string c_structure(const std::vector<std::int32_t>& fields) {
  return {reinterpret_cast<const char*>(fields.data()), fields.size() * sizeof(std::int32_t)};
}

/// A FlexBuffer map of small whole numbers, in which everything is one byte wide. `list` is stored under `list_key`.
std::string flex_map(const std::map<std::string, char>& numbers, const std::string& list_key = "list",
                     const std::string& list = {}) {
  std::string file = static_cast<char>(list.size()) + list;
  std::vector<std::size_t> keys;
  const auto add_key = [&](const std::string& key) {
    keys.push_back(file.size());
    file += key + '\0';
  };
  const auto add_offset = [&](std::size_t target) { file += static_cast<char>(file.size() - target); };
  for (const auto& entry : numbers) add_key(entry.first);
  add_key(list_key);
  file += static_cast<char>(keys.size());
  const std::size_t key_offsets = file.size();
  for (const std::size_t key : keys) add_offset(key);
  add_offset(key_offsets);
  file += {'\1', static_cast<char>(keys.size())};
  const std::size_t values = file.size();
  for (const auto& entry : numbers) file += entry.second;
  add_offset(1);
  file += std::string(numbers.size(), 1 << 2) + static_cast<char>(11 << 2);  // integers, then a vector of integers
  add_offset(values);
  return file + static_cast<char>(9 << 2) + '\1';
}

}  // namespace

TEST_CASE("TFLite's CAST saturates floats and wraps integers") {
  const Tensor x = floats({-1e30F, -200, -1.5F, 100.9F, 300, 4e4F, std::numeric_limits<float>::quiet_NaN()});
  const auto cast_to = [](const Tensor& values, DType dtype) {
    return converted(cast_code, values, dtype, unscaled, unscaled);
  };
  CHECK(cast_to(x, u8) == integers_of(u8, {0, 0, 0, 100, 255, 255, 255}));
  CHECK(cast_to(x, i8) == integers_of(i8, {-128, -128, -1, 100, 127, 127, 127}));
  CHECK(cast_to(x, i16) == integers_of(i16, {-32768, -200, -1, 100, 300, 32767, 32767}));
  CHECK(cast_to(integers_of(i32, {-1, 300}), u8) == integers_of(u8, {255, 44}));
}

TEST_CASE("TFLite tensors may be UINT16, UINT32 and FLOAT64") {
  const auto cast_to = [](const Tensor& values, DType dtype) {
    return converted(cast_code, values, dtype, unscaled, unscaled);
  };
  const Tensor x = floats({-5, 6e4F, 3e9F, 1e30F}).cast(f64);
  CHECK(cast_to(x, u16) == integers_of(u16, {0, 60'000, 65'535, 65'535}));
  CHECK(cast_to(x, u32) == integers_of(u32, {0, 60'000, 3'000'000'000, 4'294'967'295}));
  CHECK(cast_to(integers_of(u32, {4'294'967'295}), i64) == integers_of(i64, {4'294'967'295}));
  CHECK(cast_to(integers_of(u16, {65'535}), f64) == floats({65'535}).cast(f64));
}

TEST_CASE("TFLite's integers of four and two bits saturate at their own range") {
  const auto narrowed = [](Code code, std::int32_t type, DType holder) {
    const auto to = [&](TfliteWriter& w) { return TfliteWriter::Fields{{1, type}, w.scale(0.5F, 0)}; };
    return converted(code, floats({-20, -3, 1, 20}), holder, unscaled, to).to<int>();
  };
  CHECK(narrowed(quantize_code, 17, i8) == std::vector{-8, -6, 2, 7});
  CHECK(narrowed(cast_code, 17, i8) == std::vector{-8, -3, 1, 7});
  CHECK(narrowed(cast_code, 19, i8) == std::vector{-2, -2, 1, 1});
  CHECK(narrowed(cast_code, 20, u8) == std::vector{0, 0, 1, 15});
}

TEST_CASE("TFLite's conversions use the scale of an i32, and a scale of zero") {
  const Tensor x = integers_of(i32, {1230, -2401, 2'000'000'000});
  CHECK(converted(quantize_code, x, i8, scaled_by(0.001F), scaled_by(0.05F)) == integers_of(i8, {25, -48, 127}));
  CHECK(converted(dequantize_code, x, f32, scaled_by(0.5F), unscaled) == floats({615, -1200.5F, 1e9F}));
  CHECK(converted(dequantize_code, integers_of(i8, {5, 7}), f32, scaled_by(0, -128), unscaled) == floats({0, 0}));
  // Among nothing but integers, a scale of zero means that the tensor is not quantised.
  CHECK(converted(neg_code, integers_of(i8, {5, 7}), i8, scaled_by(0), scaled_by(0)) == integers_of(i8, {-5, -7}));
}

TEST_CASE("TFLite's products keep every bit of their factor that LiteRT keeps") {
  struct Product {
    DType dtype;
    float input_scale, filter_scale, output_scale;
    Tensor bias;
  };
  // The input and the filter are zero, so the sum is the bias.
  const auto result = [](Code code, const Product& p) {
    TfliteWriter w;
    const auto x = w.tensor(p.dtype, {1, 1, 1, 1}, {w.scale(p.input_scale, 0)});
    const Shape shape = code == conv_code ? Shape{1, 1, 1, 1} : Shape{1, 1};
    const auto filter = w.constant(Tensor(p.dtype == u8 ? u8 : i8, shape), {w.scale(p.filter_scale, 0)});
    const auto y = w.tensor(p.dtype, {}, {w.scale(p.output_scale, p.dtype == u8 ? 7 : 0)});
    w.add(code, {x, filter, w.constant(p.bias)}, {y},
          code == conv_code ? TfliteWriter::Fields{{1, 1}, {2, 1}} : TfliteWriter::Fields{});
    return result_of(w, {x}, y, {Tensor(p.dtype, {1, 1, 1, 1})}).to<int>().at(0);
  };
  CHECK(result(conv_code, {u8, 0.05F, 0, 0.1F, integers_of(i32, {99})}) == 7);

  // (1 + 2^-12)^2 is 1 + 2^-11 + 2^-24, and f32 loses the last term. Only with it does this sum reach 100.5.
  constexpr float root = 1 + 0x1p-12F;
  const auto just_over = static_cast<std::int64_t>(std::ceil(100.5 * 0x1p24 / (double{root} * root)));
  CHECK(result(conv_code, {u8, root, root, 0x1p24F, integers_of(i32, {just_over})}) == 7 + 101);
  CHECK(result(fully_connected_code, {i16, root, root, 0x1p24F, integers_of(i64, {just_over})}) == 101);

  // Beside an i64 bias, a convolution rounds its factor to 15 bits, which turns 1 + 2^-16 into 1.
  constexpr std::int64_t sum = 30'000 * 1024 + 200;
  CHECK(result(conv_code, {i16, 1 + 0x1p-16F, 1, 1024, integers_of(i32, {sum})}) == 30'001);
  CHECK(result(conv_code, {i16, 1 + 0x1p-16F, 1, 1024, integers_of(i64, {sum})}) == 30'000);
}

TEST_CASE("a TFLite bias at the end of i32 does not wrap when the sums are added") {
  for (const Code code : {conv_code, fully_connected_code}) {
    TfliteWriter w;
    const auto x = w.tensor(i8, {1, 1, 1, 1}, {w.scale(1, 0)});
    const Shape shape = code == conv_code ? Shape{1, 1, 1, 1} : Shape{1, 1};
    const auto filter = w.constant(integers_of(i8, {100}).reshaped(shape), {w.scale(0x1p-25F, 0)});
    const auto bias = w.constant(integers_of(i32, {std::numeric_limits<std::int32_t>::max()}));
    const auto y = w.tensor(i8, {}, {w.scale(1, 0)});
    w.add(code, {x, filter, bias}, {y},
          code == conv_code ? TfliteWriter::Fields{{1, 1}, {2, 1}} : TfliteWriter::Fields{});
    CHECK(result_of(w, {x}, y, {integers_of(i8, {5}).reshaped({1, 1, 1, 1})}).to<int>() == std::vector{64});
  }
}

TEST_CASE("TFLite's operators on two i16 inputs") {
  const auto result = [](Code code, float first_scale, const TfliteWriter::Fields& options = {}) {
    TfliteWriter w;
    const auto a = w.constant(integers_of(i16, {-2, 2, 8, 9}), {w.scale(first_scale, 0)});
    const auto b = w.constant(integers_of(i16, {9, 2, 2, 2}), {w.scale(0x1p-13F, 0)});
    const auto y = code == add_code ? w.tensor(i16, {4}, {w.scale(0x1p-13F, 0)}) : w.tensor(boolean, {4});
    w.add(code, {a, b}, {y}, options);
    return result_of(w, {}, y, {}).to<int>();
  };
  CHECK(result(less_code, 0x1p-13F) == std::vector{1, 0, 0, 0});
  CHECK(result(less_code, 0x1p-15F) == std::vector{1, 1, 0, 0});
  CHECK(result(equal_code, 0x1p-15F) == std::vector{0, 0, 1, 0});
  // -0.5 + 9 is 8 if the first term is rounded alone, as `pot_scale_int16` asks, and 9 if the sum is rounded.
  CHECK(result(add_code, 0x1p-15F) == std::vector{8, 3, 4, 4});
  CHECK(result(add_code, 0x1p-15F, {{1, 0}}) == std::vector{9, 3, 4, 4});
}

TEST_CASE("a symmetric embedding table that is labelled uint8 holds int8") {
  for (const bool per_row : {false, true}) {
    TfliteWriter w;
    const auto scales = per_row ? w.list<float>({2, 0.5F}) : w.list<float>({0.5F});
    const auto table = w.constant(integers_of(u8, {1, 2, 254, 6}).reshaped({2, 2}), {{4, w.table({{2, scales}})}});
    const auto x = w.tensor(i32, {1});
    const auto y = w.tensor(f32, {1, 2});
    w.add(embedding_code, {x, table}, {y});
    CHECK(result_of(w, {x}, y, {integers_of(i32, {1})}).to<float>() == std::vector<float>{-1, 3});
  }
}

TEST_CASE("TFLite's RANGE counts floats in f32, and integers exactly") {
  const auto size = [](const Tensor& limit, const Tensor& step) {
    TfliteWriter w;
    const auto y = w.tensor(limit.dtype(), {});
    w.add(range_code, {w.constant(Tensor(limit.dtype(), {1})), w.constant(limit), w.constant(step)}, {y});
    return result_of(w, {}, y, {}).elements();
  };
  constexpr std::int64_t large = std::int64_t{1} << 59;
  CHECK(size(floats({1}), floats({0.01F})) == 100);
  CHECK(size(integers_of(i64, {2 * large + 1}), integers_of(i64, {large})) == 3);
  CHECK(size(integers_of(i32, {-7}), integers_of(i32, {-3})) == 3);
  CHECK_REFUSED("no end", size(integers_of(i32, {7}), integers_of(i32, {0})));
}

TEST_CASE("with `offset`, a strided slice counts its end from its first entry") {
  const auto taken = [](std::int64_t start, std::int64_t offset, std::int64_t step, std::int32_t begin_mask = 0) {
    TfliteWriter w;
    const auto one = [&](std::int64_t value) { return w.constant(integers_of(i32, {value})); };
    const auto y = w.tensor(f32, {});
    w.add(strided_slice_code, {w.constant(floats({0, 1, 2, 3})), one(start), one(offset), one(step)}, {y},
          {{0, begin_mask}, {5, 1}});
    return result_of(w, {}, y, {}).to<int>();
  };
  CHECK(taken(-2, 2, 1) == std::vector{2, 3});
  CHECK(taken(9, -2, -1) == std::vector{3, 2});
  CHECK(taken(1, -2, -1) == std::vector{1, 0});
  CHECK(taken(3, 2, 1, 1) == std::vector{0, 1});
}

TEST_CASE("a TFLite pool may be wider than its input") {
  const auto pooled = [](std::int32_t padding) {
    TfliteWriter w;
    const auto x = w.tensor(f32, {1, 1, 3, 1});
    const auto y = w.tensor(f32, {});
    w.add(max_pool_code, {x}, {y}, {{0, padding}, {1, 2}, {2, 1}, {3, 9}, {4, 1}});
    return result_of(w, {x}, y, {floats({-3, -1, -2}).reshaped({1, 1, 3, 1})});
  };
  CHECK(pooled(0) == floats({-1, -1}).reshaped({1, 1, 2, 1}));
  CHECK(pooled(1).shape() == Shape{1, 1, 0, 1});
  CHECK_REFUSED("the padding 2", pooled(2));
}

TEST_CASE("a constant index that is out of range refuses a TFLite file") {
  const auto load = [](Code code, std::int64_t index) {
    TfliteWriter w;
    const auto x = w.tensor(f32, {3});
    const auto y = w.tensor(f32, {});
    const auto at = w.constant(integers_of(i32, {0, index, 1}).reshaped({3, 1}));
    const bool indices_first = code == embedding_code || code == scatter_nd_code;
    w.add(code, {indices_first ? at : x, indices_first ? x : at, w.constant(integers_of(i32, {3}))}, {y});
    return tflite_model(w.finish({x}, {y})).build().graph.outputs().size();
  };
  for (const Code code : {gather_code, gather_nd_code, embedding_code, scatter_nd_code}) {
    CHECK(load(code, 2) == 1);
    CHECK_REFUSED("the index 3 is out of range for a size of 3", load(code, 3));
    CHECK_REFUSED("the index -1 is out of range", load(code, -1));
  }
}

TEST_CASE("a Fourier transform of a single number is refused") {
  TfliteWriter w;
  const auto x = w.tensor(f32, {});
  const auto y = w.tensor(f32, {});
  w.add(rfft2d_code, {x, w.constant(integers_of(i32, {1, 4}))}, {y});
  CHECK_REFUSED("has no axis of samples", tflite_model(w.finish({x}, {y})).build());
}

TEST_CASE("an integer SVDF remembers its features in 16 bits") {
  TfliteWriter w;
  const auto x = w.tensor(i8, {1, 2}, {w.scale(0.5F, 1)});
  const auto features = w.constant(integers_of(i8, {2, 4}).reshaped({1, 2}), {w.scale(0.25F, 0)});
  const auto over_time = w.constant(integers_of(i16, {300, -100}).reshaped({1, 2}), {w.scale(0.01F, 0)});
  const auto state = w.tensor(i16, {1, 2}, {w.scale(0.125F, 0), {5, 1}});
  const auto y = w.tensor(i8, {1, 1}, {w.scale(0.5F, -3)});
  w.add(svdf_code, {x, features, over_time, w.constant(integers_of(i32, {800})), state}, {y}, {{0, 1}, {1, 1}});
  tools::AnyExecutor net = runtime_of("cpu").load(tflite_model(w.finish({x}, {y})));
  // The feature is 2 * 0.5 + 3 * 1 = 4, and the bias is 1. The runs give -4 + 1, and then 3 * 4 - 4 + 1.
  net.input(0).write(integers_of(i8, {5, 7}).reshaped({1, 2}));
  for (const int real : {-3, 9}) {
    net.run();
    CHECK(net.output(0).read().to<int>() == std::vector{real * 2 - 3});
  }
}

TEST_CASE("MediaPipe's transposed convolution crops by the size of its input") {
  const auto enlarged = [](const std::vector<float>& row) {
    TfliteWriter w;
    const auto x = w.tensor(f32, {1, 1, static_cast<std::int32_t>(row.size()), 1});
    const auto y = w.tensor(f32, {});
    const auto filter = w.constant(floats({1, 10}).reshaped({1, 1, 2, 1}));
    w.add_custom("Convolution2DTransposeBias", {x, filter, w.constant(floats({0}))}, {y}, c_structure({1, 2, 1}));
    return result_of(w, {x}, y, {floats(row).reshaped({1, 1, std::ssize(row), 1})}).to<int>();
  };
  CHECK(enlarged({1, 2}) == std::vector{1, 10, 2, 20});
  CHECK(enlarged({1, 2, 3}) == std::vector{1, 10, 2, 20, 3});
}

TEST_CASE("MediaPipe's unpooling puts each maximum back where its pooling found it") {
  TfliteWriter w;
  const auto x = w.tensor(f32, {1, 2, 5, 1});
  const auto maxima = w.tensor(f32, {});
  const auto positions = w.tensor(f32, {});
  const auto y = w.tensor(f32, {});
  const std::string options = c_structure({1, 2, 2, 2, 2, 0, 0, 0, 0, 0});
  w.add_custom("MaxPoolingWithArgmax2D", {x}, {maxima, positions}, options);
  w.add_custom("MaxUnpooling2D", {maxima, positions}, {y}, options);
  const Tensor image = floats({1, 4, 0, 0, -3, 4, 2, 0, 5, -2}).reshaped({1, 2, 5, 1});
  const std::vector<Tensor> results = run(tflite_model(w.finish({x}, {positions, y})), {image});
  CHECK(results.at(0) == floats({1.1F, 3.1F, 2.1F}).reshaped({1, 1, 3, 1}));
  CHECK(results.at(1) == floats({0, 4, 0, 0, 0, 0, 0, 0, 0, 5, -2, 0}).reshaped({1, 2, 6, 1}));
}

TEST_CASE("MediaPipe's face mesh cuts out a turned crop, and maps landmarks back") {
  const auto model = [](char right_landmark) {
    TfliteWriter w;
    const auto landmarks = w.tensor(f32, {1, 3, 3});
    const auto image = w.tensor(f32, {1, 6, 4, 1});
    const auto matrix = w.tensor(f32, {});
    const auto crop = w.tensor(f32, {});
    const auto mapped = w.tensor(f32, {});
    const std::string options = flex_map({{"left_rotation_idx", 0},
                                          {"output_height", 2},
                                          {"output_width", 2},
                                          {"right_rotation_idx", right_landmark},
                                          {"scale_x", 1},
                                          {"scale_y", 3}},
                                         "subset_idxs", {'\0', '\1', '\2'});
    w.add_custom("Landmarks2TransformMatrix", {landmarks}, {matrix}, options);
    w.add_custom("TransformTensorBilinear", {image, matrix}, {crop}, options);
    w.add_custom("TransformLandmarks", {w.constant(floats({1, 1, 7, 2, 0, 8}).reshaped({1, 2, 3})), matrix}, {mapped},
                 "");
    return tflite_model(w.finish({landmarks, image}, {matrix, crop, mapped}));
  };
  // The line from the first landmark to the second points down, so the crop's x runs down the image and its y runs
  // left. The box is 4 tall and 2 wide about (3, 3), and is widened to 6. So (x, y) in the crop is (6 - 3 y, 1 + 2 x).
  const Tensor landmarks = floats({4, 1, 9, 4, 5, 9, 2, 2, 9}).reshaped({1, 3, 3});
  std::vector<float> ramp;  // 10 times the row, plus the column
  for (int row = 0; row < 6; ++row) {
    for (int column = 0; column < 4; ++column) ramp.push_back(static_cast<float>(row * 10 + column));
  }
  const std::vector<Tensor> results = run(model(1), {landmarks, floats(ramp).reshaped({1, 6, 4, 1})});
  const auto matches = [&](int output, const std::vector<float>& wanted) {
    return difference(results.at(output), floats(wanted).reshaped(results[output].shape())) < 1e-6;
  };
  CHECK(matches(0, {0, -3, 0, 6, 2, 0, 0, 1, 0, 0, 1, 0, 0, 0, 0, 1}));
  CHECK(matches(1, {0, 0, 16, 36}));  // the crop's first row lies outside the image
  CHECK(matches(2, {3, 3, 7, 6, 5, 8}));
  CHECK_REFUSED("the landmark 3 is out of range", model(3).build());
}

TEST_CASE("a damaged list in a FlexBuffer is read or refused") {
  const std::string stored = flex_map({{"a", 1}}, "list", {'\5', '\6'});
  CHECK(detail::tflite::FlexMap(stored).numbers("list") == std::vector<double>{5, 6});
  CHECK(refused_variants(stored, [](const std::string& variant) { detail::tflite::FlexMap(variant).numbers("list"); }) >
        stored.size());
}

TEST_CASE("TFLite's SOFTMAX multiplies floats by beta") {
  TfliteWriter w;
  const auto x = w.tensor(f32, {2});
  const auto y = w.tensor(f32, {2});
  w.add(softmax_code, {x}, {y}, {{0, std::bit_cast<std::int32_t>(2.0F)}});
  CHECK(difference(result_of(w, {x}, y, {floats({0, std::log(3.0F)})}), floats({0.1F, 0.9F})) < 1e-6);
}

TEST_CASE("TFLite's RESIZE_NEAREST_NEIGHBOR rounds to the nearest pixel when it aligns corners") {
  TfliteWriter w;
  const auto x = w.tensor(f32, {1, 1, 2, 1});
  const auto y = w.tensor(f32, {1, 1, 4, 1});
  w.add(resize_nearest_code, {x, w.constant(integers_of(i32, {1, 4}))}, {y}, {{0, 1}});
  const Tensor image({1, 1, 2, 1}, std::vector<float>{5, 7});
  CHECK(result_of(w, {x}, y, {image}).to<float>() == std::vector<float>{5, 5, 7, 7});
}

TEST_CASE("TFLite's BATCH_MATMUL transposes the operand that each option names") {
  const auto multiplied = [](std::int32_t adj_x, std::int32_t adj_y) {
    TfliteWriter w;
    const auto x = w.tensor(f32, {2, 2});
    const auto y = w.tensor(f32, {2, 2});
    const auto right = w.constant(Tensor({2, 2}, std::vector<float>{1, 10, 0, 100}));
    w.add(batch_matmul_code, {x, right}, {y}, {{0, adj_x}, {1, adj_y}});
    return result_of(w, {x}, y, {Tensor({2, 2}, std::vector<float>{1, 2, 3, 4})}).to<float>();
  };
  CHECK(multiplied(1, 0) == std::vector<float>{1, 310, 2, 420});
  CHECK(multiplied(0, 1) == std::vector<float>{21, 200, 43, 400});
}
