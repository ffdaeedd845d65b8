#include <malloc.h>

#include <filesystem>
#include <new>

#include "runtime/fixtures.hpp"
#include "support/faults.hpp"
#include "support/files.hpp"

namespace nnrt::test {
namespace {

/// A model with an input, and the answer of the plain loops.
struct Trial {
  Trial(Model given, const Shape& shape)
      : model(std::move(given)),
        x(random_tensor({f32, shape}, 1)),
        wanted(reference(model.build({{{"x", shape}}}), {{"x", x}})[0]) {}

  Tensor answer_of(const tools::AnyRuntime& runtime) const {
    auto net = runtime.load(model, {.shapes = {{"x", x.shape()}}});
    net.input(0).write(x);
    net.run();
    return net.output(0).read();
  }

  Model model;
  Tensor x;
  Tensor wanted;
};

/// Calls `attempt` again and again, and each time fails one later call of the kind that `counter` watches. It must
/// throw a `Failure` or get by with the right answer, and keep nothing. The last attempt, which meets no fault, shows
/// that all the others left things usable.
template <class Failure, class Counter, class Attempt>
void fail_each_call(Counter& counter, const Tensor& wanted, Attempt attempt) {
  int failures = 0;
  for (std::int64_t failing = 0;; ++failing) {
    Calls calls{.failing = failing};
    Tensor answer(wanted.dtype(), wanted.shape());
    bool failed = false;
    try {
      const auto stop = [&](Calls*) { counter = nullptr; };
      const std::unique_ptr<Calls, decltype(stop)> counting(counter = &calls, stop);
      try {
        const Tensor got = attempt();
        std::ranges::copy(got.bytes(), answer.bytes().begin());
      } catch (const Failure&) {
        failed = true;
      }
    } catch (const std::exception& other) {
      FAIL("call " << failing << " failed as: " << other.what());
    }
    INFO("call " << failing);
    REQUIRE(calls.held == 0);
    REQUIRE((failed ? calls.made > failing : difference(answer, wanted) < 1e-5));
    failures += failed ? 1 : 0;
    if (calls.made <= failing) break;
  }
  CHECK(failures > 10);
}

TEST_CASE("a load and a run survive the failure of any allocation", "[faults]") {
  const Trial trial(small_cnn(), {1, 6, 5, 8});
  on_each_backend([&]<class B>(const tools::AnyRuntime& runtime) {
    if (B::name == "gles") return;  // its driver allocates on this thread, and would meet the faults
    trial.answer_of(runtime);       // the runtime keeps the programs
    fail_each_call<std::bad_alloc>(allocations, trial.wanted, [&] { return trial.answer_of(runtime); });
  });
}

TEST_CASE("a run in stages survives the failure of any allocation, and can be tried again", "[faults]") {
  const auto body = [](Network& net, std::span<const Value> x) {
    return std::vector{-slice(x[0], 0, 0, net.evaluate(arg_max(x[0], 0)).to<int>()[0])};
  };
  const Model model({{"x", f32, Shape{4}}}, {{"y"}}, body);
  const Tensor x({4}, Floats{1, 2, 9, 3});
  for (std::int64_t failing = 0;; ++failing) {
    auto net = runtime_of("cpu").load(model);
    net.input(0).write(x);
    Calls calls{.failing = failing};
    allocations = &calls;
    try {
      net.run();
      allocations = nullptr;
    } catch (const std::bad_alloc&) {
      allocations = nullptr;
      net.run();
    }
    REQUIRE(net.output(0).read().to<float>() == Floats{-1, -2});
    if (calls.made <= failing) break;
  }
}

#ifdef NNRT_WITH_OPENCL
TEST_CASE("a load and a run survive the failure of any OpenCL call", "[faults]") {
  const Trial trial(small_cnn(), {1, 6, 5, 8});
  trial.answer_of(runtime_of("opencl"));
  fail_each_call<Error>(opencl_calls, trial.wanted, [&] { return trial.answer_of(runtime_of("opencl")); });
}

TEST_CASE("building, storing and finding a program survive the failure of any OpenCL call", "[faults]") {
  const Trial trial(affine({4}), {4});
  const TemporaryFolder folder;
  const OpenCl::Options options{.queue = runtime_of("opencl").device<OpenCl>().queue(), .cache_dir = folder / "cache"};
  for (const bool cold : {true, false}) {
    fail_each_call<Error>(opencl_calls, trial.wanted, [&] {
      if (cold) std::filesystem::remove_all(folder / "cache");
      const auto runtime = runtime_with<OpenCl>(options);
      try {
        return trial.answer_of(runtime);
      } catch (const Error&) {
        CHECK(difference(trial.answer_of(runtime), trial.wanted) < 1e-5);
        throw;
      }
    });
  }
}
#endif

/// By how many bytes `times` calls of `f` grow the heap, the drivers' part included, once it has settled. A driver's
/// threads allocate now and then by themselves, while a leak shows in every round, so it takes the least of three.
template <class F>
std::int64_t growth_over(int times, F f) {
  const auto heap_after = [&](int calls) {
    for (int call = 0; call < calls; ++call) f();
    const auto heap = mallinfo2();
    return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
  };
  std::int64_t before = heap_after(times / 10);
  std::int64_t least = INT64_MAX;
  for (int round = 0; round < 3 && least > 4096; ++round) {
    const std::int64_t after = heap_after(times);
    least = std::min(least, after - std::exchange(before, after));
  }
  return least;
}

TEST_CASE("neither running nor loading and dropping makes memory grow", "[growth]") {
  constexpr int least_block = 32;  // what even one byte takes of the heap
  const Trial trial(small_cnn(), {1, 6, 5, 8});
  on_each_backend([&]<class B>(const tools::AnyRuntime& runtime) {
    auto net = runtime.load(affine({4}));
    CHECK(growth_over(100'000, [&] { net.run(); }) < 1000 * least_block);
    CHECK(growth_over(1000, [&] { trial.answer_of(runtime); }) < 1000 * least_block / 2);
  });
}

}  // namespace
}  // namespace nnrt::test
