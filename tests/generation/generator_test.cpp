#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "generation/decoders.hpp"
#include "nnrt/generation/generator.hpp"
#include "nnrt/generation/sampling.hpp"
#include "runtime/fixtures.hpp"
#include "support/faults.hpp"

namespace nnrt::test {
namespace {

using Tokens = std::vector<std::int64_t>;

Tensor logits_of(Generator& generator) { return {{TinyDecoder::vocabulary}, generator.logits()}; }

/// Appends, generates and rewinds at random. After each, the logits must be those of the whole sequence.
void wander(Generator& generator, const TinyDecoder& decoder, int moves, double tolerance, const Weights& inputs = {}) {
  std::mt19937 random(7);
  for (int move = 0; move < moves; ++move) {
    const std::int64_t length = std::ssize(generator.tokens());
    if (move % 4 == 3 || length + 11 > generator.context()) {
      generator.rewind(1 + static_cast<std::int64_t>(random() % length));
    } else if (move % 2 == 1) {
      generator.next();
    } else {
      Tokens more(move % 8 == 0 ? 11 : 3);
      for (std::int64_t& token : more) token = static_cast<std::int64_t>(random() % TinyDecoder::vocabulary);
      generator.append(more);
    }
    INFO("move " << move << " leaves " << generator.tokens().size() << " tokens");
    CHECK(difference(logits_of(generator), decoder.logits_after(generator.tokens(), inputs)) < tolerance);
  }
}

/// A decoder whose logits are always `logits`.
Model constant_decoder(const std::vector<float>& logits) {
  const Tensor row({std::ssize(logits)}, logits);
  return {{{"input_ids", i32, Shape{1, -1}}}, {{"logits"}}, [=](Network& net, std::span<const Value> in) {
            return std::vector{unsqueeze(cast(in[0], f32), 2) * 0 + net.constant(row)};
          }};
}

TEST_CASE("a cache that grows in place gives the logits of the whole sequence") {
  using enum TinyDecoder::Positions;
  const TinyDecoder decoder =
      GENERATE(TinyDecoder{}, TinyDecoder{.positions = learned, .cached_heads = 4, .selects = true},
               TinyDecoder{.positions = alibi, .cached_heads = 1}, TinyDecoder{.window = 5});
  Generator generator(runtime_of("cpu"), decoder.model(), {.context = 300});
  CHECK(generator.fallback_reason().empty());
  wander(generator, decoder, 24, 2e-5);
}

TEST_CASE("a prompt of several steps is read in order") {
  Generator generator(runtime_of("cpu"), TinyDecoder{}.model(), {.context = 270});
  Tokens prompt(270);
  for (std::size_t i = 0; i < prompt.size(); ++i) prompt[i] = static_cast<std::int64_t>(i * i % 19);
  generator.append(prompt);
  CHECK(difference(logits_of(generator), TinyDecoder{}.logits_after(prompt)) < 1e-4);
}

#ifdef NNRT_WITH_OPENCL
TEST_CASE("the cache stays on an OpenCL device, in either precision") {
  if (!is_selected("opencl")) return;
  const Precision precision = GENERATE(Precision::fp32, Precision::fp16);
  Generator generator(runtime_of("opencl"), TinyDecoder{}.model(), {.context = 30, .precision = precision});
  CHECK(generator.fallback_reason().empty());
  wander(generator, {}, 2, precision == Precision::fp16 ? 2e-2 : 2e-5);
}

TEST_CASE("on a GPU a token takes five steps for each layer") {
  if (!is_selected("opencl")) return;
  const TinyDecoder decoder{.depth = 32};
  Generator generator(runtime_with<OpenCl>({.family = DeviceFamily::nvidia}), decoder.model(), {.context = 30});
  generator.append(Tokens{3});
  for (int i = 0; i < 3; ++i) generator.next();
  CHECK(difference(logits_of(generator), decoder.logits_after(generator.tokens())) < 2e-5);

  std::string steps;
  for (const StepInfo& step : generator.profile(1)) steps += step.op == "gather" ? "" : " " + step.op;
  const std::string layer = " row_product token_attention matmul row_product row_product";
  CHECK_THAT(steps, Catch::Matchers::EndsWith(layer + layer + " row_product"));
}
#endif

TEST_CASE("a token takes no planning, no mask, no copy and no memory") {
  Generator generator(runtime_of("cpu"), TinyDecoder{.window = 5}.model());
  generator.append(Tokens(40, 1));
  generator.rewind(1);
  generator.next();
  Calls calls;
  allocations = &calls;
  for (int i = 0; i < 30; ++i) generator.next();
  allocations = nullptr;
  CHECK(calls.made == 0);

  generator.append(Tokens{1, 2, 3});
  generator.logits();
  const std::vector<StepInfo> steps = generator.profile(1);
  CHECK(std::ranges::count(steps, "cached_attention", &StepInfo::op) == TinyDecoder::layers);
  CHECK(std::ranges::count(steps, "copy", &StepInfo::op) == 0);
  CHECK(std::ranges::none_of(steps, [](const StepInfo& step) { return step.output.shape[-1] == 2048; }));
  CHECK(steps.back().output.shape.elements() == TinyDecoder::vocabulary);
}

TEST_CASE("a decoder that cannot grow its cache in place still gives the right logits") {
  const TinyDecoder decoder{.caps = true};
  Generator generator(runtime_of("cpu"), decoder.model(), {.context = 30});
  CHECK(generator.fallback_reason().find("mixes tokens") != std::string::npos);
  wander(generator, decoder, 12, 2e-5);
}

TEST_CASE("tokens that see later ones, or are summed, are not taken a few at a time") {
  const auto reason = [](const std::function<Value(Value)>& layer) {
    const Model model({{"input_ids", i64, Shape{1, -1}}}, {{"logits"}}, [=](Network& net, std::span<const Value> in) {
      return std::vector{flatten(layer(gather(net.constant(random_tensor({f32, {9, 1, 4}}, 1)), in[0])), 3)};
    });
    return Generator(runtime_of("cpu"), model, {.context = 8}).fallback_reason();
  };
  const auto ahead = [](std::int64_t by) {
    return [=](Value x) {
      return attention(x, x, x, 1, less_equal(iota(*x.graph, x.dim(1)), iota(*x.graph, x.dim(1), i32, 1) + by));
    };
  };
  CHECK(reason(ahead(0)).empty());
  CHECK(reason(ahead(1)).find("lets a token see later ones") != std::string::npos);
  CHECK(reason([](Value x) { return attention(x, x, x, 1); }).find("has no mask") != std::string::npos);
  CHECK(reason([](Value x) { return cumulative_sum(x, 1); }).find("mixes tokens") != std::string::npos);
  CHECK(reason([](Value x) { return reverse(x, 1); }).find("mixes tokens") != std::string::npos);
  CHECK(reason([](Value x) { return x - mean(x, {1}, true); }).find("mixes tokens") != std::string::npos);
}

TEST_CASE("a decoder's own inputs may change from one sequence to the next") {
  const TinyDecoder decoder{.caps = GENERATE(false, true), .listens = true};
  Generator generator(runtime_of("cpu"), decoder.model(), {.context = 30});
  CHECK_REFUSED("give them to start()", generator.append(Tokens{1}));
  CHECK_REFUSED("'heard' needs a value", generator.start());
  CHECK_REFUSED("'heard' must be f32", generator.start({{"heard", Tensor(f32, {1, 3})}}));
  unsigned seed = 0;
  for (const std::int64_t length : {30, 30, 4, 30}) {
    const Weights inputs{{"heard", random_tensor({f32, {1, length, decoder.width}}, ++seed)}};
    generator.start(inputs);
    CHECK(generator.fallback_reason().empty() != decoder.caps);
    wander(generator, decoder, 4, 2e-5, inputs);
  }
}

TEST_CASE("a full context, and any other misuse, is an error that leaves the sequence as it was") {
  Generator generator(runtime_of("cpu"), TinyDecoder{.positions = TinyDecoder::learned, .table_rows = 13}.model());
  CHECK(generator.context() == 13);
  CHECK_REFUSED("the sequence is empty", generator.next());
  generator.append(Tokens(12, 3));
  CHECK_REFUSED("it holds 13 tokens, not 14, since the model has no more positions", generator.append(Tokens{1, 2}));
  CHECK_REFUSED("the token 23 is not in the vocabulary of 23", generator.append(Tokens{23}));
  CHECK_REFUSED("the token -1", generator.append(Tokens{-1}));
  CHECK_REFUSED("cannot rewind 12 tokens to 13", generator.rewind(13));
  CHECK_REFUSED("temperature", generator.next({.temperature = NAN}));
  CHECK_REFUSED("top_p", generator.next({.temperature = 1, .top_p = 0}));
  CHECK(generator.tokens() == Tokens(12, 3));
  generator.next();
  CHECK_REFUSED("the context is full", generator.next());

  CHECK_REFUSED("no input 'input_ids'; it has 'x'", Generator(runtime_of("cpu"), affine({4})));
  CHECK_REFUSED("as integers [1, n]", Generator(runtime_of("cpu"), affine({4}), {.names = {.tokens = "x"}}));
  CHECK_REFUSED("the context must be", Generator(runtime_of("cpu"), TinyDecoder{}.model(), {.context = 0}));
}

TEST_CASE("ports with unusual names can be told") {
  const Model usual = TinyDecoder{}.model();
  std::vector<TensorInfo> inputs = usual.inputs();
  std::vector<TensorInfo> outputs = usual.outputs();
  for (auto* ports : {&inputs, &outputs}) {
    for (TensorInfo& port : *ports) port.name.insert(0, "my ");
  }
  DecoderNames names{.tokens = "my input_ids", .logits = "my logits", .positions = "my position_ids"};
  for (int i = 0; i < 4; ++i) names.cache[detail::text("my past_", i)] = detail::text("my present_", i);
  const Model renamed(inputs, outputs, [=](Network& net, std::span<const Value> in) { return usual.call(net, in); });
  Generator generator(runtime_of("cpu"), renamed, {.context = 30, .names = names});
  wander(generator, {}, 3, 2e-5);
}

TEST_CASE("the likeliest token is the first of the highest logits, wherever it lies, and a NaN is refused") {
  std::mt19937 random(5);
  for (int round = 0; round < 200; ++round) {
    std::vector<float> logits(1 + random() % 400);
    for (float& logit : logits) logit = static_cast<float>(random() % 300) - 400;
    CHECK(detail::likeliest(logits) == std::ranges::max_element(logits) - logits.begin());
    logits[random() % logits.size()] = NAN;
    CHECK_REFUSED("is NaN", detail::likeliest(logits));
  }
}

TEST_CASE("sampled tokens come as often as their probabilities say, within the limits") {
  constexpr int draws = 3000;
  Generator generator(runtime_of("cpu"),
                      constant_decoder({std::log(0.1F), std::log(0.4F), std::log(0.2F), std::log(0.3F)}),
                      {.context = draws + 1});
  const auto drawn = [&](const Sampling& sampling, int count) {
    generator.start();
    generator.append(Tokens{0});
    for (int i = 0; i < count; ++i) generator.next(sampling);
    return Tokens(generator.tokens().begin() + 1, generator.tokens().end());
  };
  const auto check_shares = [&](const Sampling& sampling, const std::vector<double>& weights) {
    const Tokens tokens = drawn(sampling, draws);
    for (std::int64_t token = 0; token < 4; ++token) {
      const double share = weights[token] / std::accumulate(weights.begin(), weights.end(), 0.0);
      const auto count = static_cast<double>(std::ranges::count(tokens, token));
      CHECK(std::abs(count - share * draws) <= 4 * std::sqrt(draws * share * (1 - share)));
    }
  };
  check_shares({.temperature = 1}, {1, 4, 2, 3});
  check_shares({.temperature = 0.5F, .top_k = 3}, {0, 16, 4, 9});
  check_shares({.temperature = 1, .top_p = 0.65F}, {0, 4, 0, 3});
  CHECK(drawn({}, 5) == Tokens(5, 1));
  CHECK(drawn({.temperature = 1, .top_k = 2, .top_p = 0.55F}, 20) == Tokens(20, 1));  // 4 of 7 is enough
  CHECK(drawn({.temperature = 1, .seed = 5}, 20) == drawn({.temperature = 1, .seed = 5}, 20));
  CHECK(drawn({.temperature = 1, .seed = 5}, 20) != drawn({.temperature = 1, .seed = 5 + (1ULL << 32)}, 20));
}

}  // namespace
}  // namespace nnrt::test
