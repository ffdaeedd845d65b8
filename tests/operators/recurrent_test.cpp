#include "operators/recurrent_cases.hpp"

namespace nnrt::test {
namespace {

TEST_CASE("a sequence gives what its steps give one by one") {
  Dice dice(16);
  for (int i = 0; i < 24; ++i) {
    const SequenceCase one = SequenceCase::random(dice);
    // OpenGL ES has no such primitive, and unrolls it. Each of its steps takes a shader to be built.
    for (const char* backend : {"cpu", "opencl"}) {
      if (backend == std::string("opencl") && i % 4 != 0) continue;
      one.check_with([&](const Build& build, CheckOptions options) {
        options.only = backend;
        check(build, options);
      });
    }
  }
}

TEST_CASE("both directions of an LSTM run as one primitive, or unrolled where a backend lacks that") {
  SequenceCase{.steps = 3, .both = true, .ragged = true}.check_with(check);
  SequenceCase{.steps = 2, .batch = 1, .both = true, .time_major = true}.check_with(check, Precision::fp16);
}

TEST_CASE("the steps of a long sequence add no steps to a run") {
  const auto steps = [](std::int64_t length) {
    return steps_of([=](Network& net) {
      return gru(input(net, f32, {1, length, 4}), {constant(net, f32, {24, 4}), constant(net, f32, {24, 8})}).sequence;
    });
  };
  CHECK(steps(20'000) == steps(2));
}

}  // namespace
}  // namespace nnrt::test
