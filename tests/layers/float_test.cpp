// What the builder's layers mean, by values worked out by hand or by an identity between layers. The readers' tests
// check many more through the operators that lower to them.

#include <cmath>
#include <numeric>

#include "support/check.hpp"

using namespace nnrt;
using namespace nnrt::test;

namespace {

using Reals = std::vector<float>;

struct Constants : Network {
  unsigned seed = 0;

  Value given(const Shape& shape, const Reals& values) { return constant(Tensor(shape, values)); }
  Value counting(const Shape& shape) { return reshape(iota(graph, shape.elements(), f32), shape); }
  Value random(const Shape& shape) { return constant(random_tensor({f32, shape}, ++seed)); }
  Reals values(Value x) { return evaluate(x).to<float>(); }
  bool agree(Value a, Value b) { return difference(evaluate(a), evaluate(b)) < 2e-6; }
};

constexpr Shape shape_at_compile_time() {
  Graph graph;
  const Value x = resize(depth_to_space(graph.input("x", f32, {1, 2, 2, 4}), 2), 3, 5);
  const Value rows = einsum("nhwc->nhw", {group_norm(x, 1)});
  const Value steps = lstm(rows, {graph.parameter("w", f32, {8, 5}), graph.parameter("r", f32, {8, 2})}).sequence;
  const quantized::Operand bytes = quantized::quantize(steps, {i8, 0.01F, 3});
  return top_k(quantized::softmax(quantized::add(bytes, bytes, {i8, 0.02F}), {u8, 1.0F / 256}).value, 1)
      .indices.shape();
}
static_assert(shape_at_compile_time() == Shape{1, 3, 1});

}  // namespace

TEST_CASE_METHOD(Constants, "slices, tiles and stacks") {
  const Value x = counting({3, 4});
  CHECK(values(strided_slice(x, {{.start = -1, .drop = true}, {.step = -2}})) == Reals{11, 9});
  CHECK(values(strided_slice(x, {{1, 99}, {-99, 1}})) == Reals{4, 8});
  CHECK(strided_slice(x, {{2, 1}}).shape() == Shape{0, 4});
  CHECK(values(tile(counting({2, 1}), {2, 2})) == Reals{0, 0, 1, 1, 0, 0, 1, 1});
  CHECK(values(stack({counting({2}), -counting({2})}, -1)) == Reals{0, 0, 1, -1});
  CHECK(values(channel_shuffle(counting({1, 6}), 2)) == Reals{0, 3, 1, 4, 2, 5});
  CHECK(values(shape_of(x)) == Reals{3, 4});
  CHECK(values(rank_of(x)) == Reals{2});
  CHECK(permute(counting({2, 3, 4}), {1, 2, 0}).shape() == Shape{4, 2, 3});
  CHECK_REFUSED("step 0", strided_slice(x, {{.step = 0}}));
  CHECK_REFUSED("3 does not divide 4", channel_shuffle(x, 3));
}

TEST_CASE_METHOD(Constants, "blocks move between space, depth and batch") {
  CHECK(values(depth_to_space(counting({1, 1, 2, 4}), 2)) == Reals{0, 1, 4, 5, 2, 3, 6, 7});
  CHECK(values(space_to_batch(counting({1, 3, 1}) + 1, {2}, {1}, {0})) == Reals{0, 2, 1, 3});
  const Value x = random({2, 6, 4, 3});
  CHECK(agree(depth_to_space(space_to_depth(x, 2), 2), x));
  CHECK(agree(batch_to_space(space_to_batch(x, {2, 3}, {1, 0}, {1, 2}), {2, 3}, {1, 0}, {1, 2}), x));
}

TEST_CASE_METHOD(Constants, "an index out of range is clamped by a gather and skipped by a scatter") {
  const Value x = counting({2, 3});
  const Value places = cast(given({4, 2}, {0, -1, 0, 3, 5, 0, -3, 1}), i32);
  CHECK(values(gather_nd(x, places)) == Reals{2, 5, 5, 5});
  CHECK(values(scatter_nd(x, places, given({4}, {9, 9, 9, 9}))) == Reals{0, 1, 9, 3, 4, 5});
  CHECK(values(scatter_elements(x, cast(given({2, 1}, {3, -3}), i64), given({2, 1}, {9, 9}), 1)) ==
        Reals{0, 1, 2, 9, 4, 5});
  CHECK(values(one_hot(cast(given({3}, {1, -1, 2}), i32), 2)) == Reals{0, 1, 0, 0, 0, 0});
}

TEST_CASE_METHOD(Constants, "resizing") {
  using enum Interpolation;
  const auto row = [&](const Reals& pixels, std::int64_t width, const ResizeOptions& options, DType dtype = f32) {
    return values(resize(cast(given({1, 1, std::ssize(pixels), 1}, pixels), dtype), 1, width, options));
  };
  CHECK(row({0, 8}, 4, {Interpolation::linear}) == Reals{0, 2, 6, 8});
  CHECK(row({0, 8}, 5, {Interpolation::linear, Alignment::corners}) == Reals{0, 2, 4, 6, 8});
  CHECK(row({0, 8}, 4, {Interpolation::linear, Alignment::origin}) == Reals{0, 4, 8, 8});
  CHECK(row({0, 1, 2, 3}, 2, {nearest}) == Reals{1, 3});
  CHECK(row({0, 1, 2, 3}, 3, {nearest, Alignment::corners}) == Reals{0, 2, 3});
  CHECK(row({0, 3, 9}, 2, {area}, u8) == Reals{1, 7});
  CHECK(row({0, 8}, 3, {area}) == Reals{0, 4, 8});
  CHECK(row({-128, 127}, 3, {Interpolation::linear}, i8) == Reals{-128, -1, 127});
  CHECK(row({0, 0, 255, 255}, 8, {cubic}, u8) == Reals{0, 0, 0, 58, 197, 255, 255, 255});
  const Value x = random({2, 6, 9, 3});
  CHECK(agree(resize(x, 2, 3, {area}), average_pool(x, {.size = 3, .stride = 3})));
}

TEST_CASE_METHOD(Constants, "crop and resize") {
  const Value x = counting({1, 3, 3, 1});
  const Value boxes = given({2, 4}, {0, 0.25F, 1, 0.75F, 0.5F, 0.5F, 1.5F, 0});
  CHECK(values(crop_and_resize(x, boxes, 2, 2, {.outside = -1})) == Reals{0.5F, 1.5F, 6.5F, 7.5F, 4, 3, -1, -1});
  const Value images = random({2, 5, 7, 3});
  const Value whole = crop_and_resize(images, given({1, 4}, {0, 0, 1, 1}), 9, 4, {.images = graph.fill(i32, {1}, 1)});
  CHECK(agree(whole, resize(slice(images, 0, 1, 1), 9, 4, {.alignment = Alignment::corners})));
}

TEST_CASE_METHOD(Constants, "normalisations") {
  const Value x = random({2, 3, 5, 4});
  const Value centered = x - mean(x, {1, 2}, true);
  CHECK(agree(instance_norm(x), centered * rsqrt(mean(square(centered), {1, 2}, true) + 1e-5F)));
  CHECK(agree(group_norm(x, 4), instance_norm(x)));
  CHECK(agree(group_norm(x, 1), layer_norm(x, {}, {}, 1e-5F, 1)));
  CHECK(values(l2_normalize(given({2, 2}, {3, 4, 0, 0}))) == Reals{0.6F, 0.8F, 0, 0});
  const Reals line{1, 1, 2};
  const Value wanted = given({3}, {1.0F / 3, 1.0F / 7, 2.0F / 6});
  CHECK(agree(reshape(local_response_norm(given({1, 1, 1, 3}, line), {3, 1, 1, 1}), {3}), wanted));
  CHECK(agree(reshape(local_response_norm(given({1, 3, 1, 1}, line), {3, 1, 1, 1, false}), {3}), wanted));
  CHECK(values(normalize_planes(counting({2, 2}), given({2}, {1, 2}), given({2}, {2, 4}), 0)) ==
        Reals{-0.5F, 0, 0, 0.25F});
}

TEST_CASE_METHOD(Constants, "einsum") {
  const Value a = random({2, 3, 4});
  const Value b = random({4, 5});
  const Value c = random({2, 5, 3});
  CHECK(agree(einsum("...ij, jk", {a, b}), matmul(a, b)));
  CHECK(agree(einsum("bij,jk,bkl->bli", {a, b, c}), transpose(matmul(matmul(a, b), c), {0, 2, 1})));
  CHECK(agree(einsum("bij,bij->b", {a, slice(a, 1, 0, 1)}), sum(a * slice(a, 1, 0, 1), {1, 2})));
  CHECK(values(einsum("ii", {counting({3, 3})})) == Reals{12});
  CHECK(values(einsum("i,j", {counting({2}), counting({2})})) == Reals{0, 0, 0, 1});
  for (const char* equation : {"ij", "ij,jk", "ij,ik->q", "ijk,jk", "ij,ik->jj"})
    CHECK_REFUSED("equation", einsum(equation, {b, b}));
}

TEST_CASE_METHOD(Constants, "an LSTM step, and sequences of them") {
  const auto gate = [](float x) { return 1 / (1 + std::exp(-x)); };
  const float cell = gate(1.5F) * 2 + gate(1) * std::tanh(2.0F);
  const RecurrentState next =
      lstm_step(given({1, 1}, {0.5F}), {given({4, 1}, {1, 2, 3, 4}), graph.fill(f32, {4, 1}, 1)},
                {given({1, 1}, {0.5F}), given({1, 1}, {2})});
  CHECK(agree(next.cell, given({1, 1}, {cell})));
  CHECK(agree(next.output, given({1, 1}, {gate(2.5F) * std::tanh(cell)})));

  const RecurrentWeights weights{random({15, 4}), random({15, 3}), random({15}),  {},
                                 random({10}),    random({15}),    random({3, 5})};
  const RecurrentOptions options{.cell_clip = 0.5F, .projection_clip = 0.3F, .coupled = true};
  const Value x = random({2, 3, 4});
  RecurrentState state;
  for (int time = 2; time >= 0; --time) state = lstm_step(select(x, 1, time), weights, state, options);
  CHECK(agree(slice(select(bidirectional_lstm(x, weights, weights, options), 1, 0), 1, 3, 3), state.output));
}

TEST_CASE_METHOD(Constants, "detections are decoded, suppressed and counted") {
  const Value anchors = given({3, 4}, {1, 1, 2, 2, 1, 1, 2, 2, 5, 5, 2, 2});
  const Value encoded = given({1, 3, 4}, {0, 0, 0, 0, 0, 0, 0, 0, 5, 0, 0, 0});
  const Value scores = given({1, 3, 3}, {1, 0.75F, 0, 1, 0, 0.5F, 1, 0, 0.25F});
  DetectionOptions options{.classes = 2, .max_detections = 3, .min_score = 0.25F};
  const Detections best = detection_post_process(encoded, scores, anchors, options);
  CHECK(values(best.boxes) == Reals{0, 0, 2, 2, 5, 4, 7, 6, 0, 0, 0, 0});
  CHECK(values(best.classes) == Reals{0, 1, 0});
  CHECK(values(best.count) == Reals{2});
  options.per_class = true;
  CHECK(values(detection_post_process(encoded, scores, anchors, options).scores) == Reals{0.75F, 0.5F, 0.25F});
}

TEST_CASE_METHOD(Constants, "seeded dropout") {
  const Value ones = graph.fill(f32, {100, 100}, 1);
  const auto [kept, mask] = dropout(ones, 0.75F, 1);
  CHECK(dropout(ones) == ones);
  CHECK(agree(kept, cast(mask, f32) * 4));
  CHECK(std::abs(values(mean(kept, {0, 1}))[0] - 1) < 0.06F);
  CHECK(evaluate(mask) == evaluate(dropout(ones, 0.75F, 1).mask));
  CHECK(evaluate(mask) != evaluate(dropout(ones, 0.75F, 2).mask));
}
