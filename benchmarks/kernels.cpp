// Microbenchmarks of the OpenCL backend, each beside the ceiling that the same device is measured to have.
// Every time is that of several runs enqueued in a row and the wait for them, divided by their number.

#ifdef NNRT_WITH_CLBLAST
#define CL_TARGET_OPENCL_VERSION 300
#include <clblast.h>
#endif

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <random>
#include <vector>

#include "backends.hpp"
#include "nnrt/graph/layers.hpp"
#include "nnrt/model/network.hpp"

namespace {

using namespace nnrt;

/// The median wall-clock time of `f` in milliseconds, over about a third of a second, after one call to warm up.
template <class F>
double median_ms(F f) {
  using Clock = std::chrono::steady_clock;
  f();
  std::vector<double> times;
  for (const auto start = Clock::now(); times.size() < 3 || Clock::now() - start < std::chrono::milliseconds(300);) {
    const auto before = Clock::now();
    f();
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - before).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

Tensor noise(const Shape& shape) {
  std::minstd_rand random(1);
  Tensor tensor(f32, shape);
  for (float& value : tensor.values<float>()) value = std::uniform_real_distribution<float>(-1, 1)(random);
  return tensor;
}

class Bench {
 public:
  Bench() {
    std::printf("%s\n", device_.name().c_str());
    measure_ceilings();
  }

  /// Prints the time of a layer, and its share of whichever ceiling it is nearer to.
  void layer(const std::string& title, DType dtype, const std::function<Value(Network&)>& build) const {
    Network network;
    network.graph.output("y", build(network));
    tools::AnyExecutor net = loaded(network);
    const double ms = time_of([&] { net.enqueue(); });
    double operations = 0;
    double bytes = 0;
    for (const StepInfo& step : net.steps()) {
      operations += step.operations;
      bytes += step.bytes;
    }
    const double share = std::max(operations / gflops_, bytes / gbps_) / ms / 1e6;
    std::printf("%-36s %s %9.1f us %8.0f GFLOP/s %6.0f GB/s %4.0f%% of the fp32 ceiling\n", title.c_str(),
                name_of(dtype).data(), 1000 * ms, operations / ms / 1e6, bytes / ms / 1e6, 100 * share);
  }

  void product_by_clblast([[maybe_unused]] std::int64_t size) const {
#ifdef NNRT_WITH_CLBLAST
    const Tensor values = noise({size, size});
    const Address<OpenCl> a{device_.allocate(values.type().bytes())};
    const cl::Buffer c = device_.allocate(values.type().bytes());
    device_.write(a, values.bytes());
    cl_command_queue queue = device_.queue()();
    const auto n = static_cast<std::size_t>(size);
    const double ms = time_of([&] {
      const auto status = clblast::Gemm(clblast::Layout::kRowMajor, clblast::Transpose::kNo, clblast::Transpose::kNo, n,
                                        n, n, 1.0F, a.buffer(), 0, n, a.buffer(), 0, n, 0.0F, c(), 0, n, &queue);
      if (status != clblast::StatusCode::kSuccess)
        throw Error(ErrorCode::device, "CLBlast failed with ", static_cast<int>(status));
    });
    std::printf("%-36s f32 %9.1f us %8.0f GFLOP/s\n", "  the same by CLBlast", 1000 * ms, 2.0 * n * n * n / ms / 1e6);
#endif
  }

  /// A chain of tiny steps that cannot fuse: what a launch costs, and what planning one costs.
  void launches_and_planning() const {
    constexpr int steps = 1000;
    Graph g;
    Value x = g.input("x", f32, {4, 4});
    for (int step = 0; step < steps; ++step) x = softmax(x);
    g.output("y", x);
    tools::AnyExecutor net = loaded(g);
    std::printf("%-40s %9.2f us a step\n", "launch", median_ms([&] { net.run(); }) * 1000 / steps);
    std::printf("%-40s %9.2f us a step\n", "load, with its programs built",
                median_ms([&] { runtime_.load(g); }) * 1000 / steps);
  }

  bool on_gpu() const { return device_.info().gpu; }

 private:
  template <class F>
  double time_of(F enqueue) const {
    const int count = on_gpu() ? 20 : 1;
    const auto batch = [&] {
      for (int i = 0; i < count; ++i) enqueue();
      device_.finish();
    };
    return median_ms(batch) / count;
  }

  tools::AnyExecutor loaded(const Model& model) const {
    tools::AnyExecutor net = runtime_.load(model);
    for (tools::AnyHandle input : net.inputs()) input.write(noise(input.shape()).cast(input.dtype()));
    return net;
  }

  void measure_ceilings() {
    const std::int64_t bytes =
        std::min<std::int64_t>(device_.max_allocation(), std::int64_t{1} << (on_gpu() ? 30 : 27));
    const Address<OpenCl> from{device_.allocate(bytes)};
    const Address<OpenCl> to{device_.allocate(bytes)};
    device_.write(from, Tensor(u8, {bytes}).bytes());
    gbps_ = 2 * static_cast<double>(bytes) / time_of([&] { device_.copy(from, to, bytes); }) / 1e6;

    constexpr double operations_per_item = 2.0 * 2048 * 8 * 16;
    runtime_.device<OpenCl>().define("multiply_add", {"multiply_add",
                                                      R"(
      void multiply_add(global const float* x, global float* y, int count, float8 attributes) {
        float16 sums[8];
        for (int j = 0; j < 8; ++j) sums[j] = vload16(j, x) + (float)get_global_id(0);
        _Pragma("unroll 4") for (int i = 0; i < 2048; ++i) {
          _Pragma("unroll") for (int j = 0; j < 8; ++j) sums[j] = sums[j] * attributes.s0 + attributes.s1;
        }
        for (int j = 1; j < 8; ++j) sums[0] += sums[j];
        const float8 half_way = sums[0].lo + sums[0].hi;
        y[get_global_id(0)] = dot(half_way.lo, half_way.hi);
      })",
                                                      {},
                                                      on_gpu() ? 128 : 1});
    const std::int64_t items = device_.info().compute_units * (on_gpu() ? 3072 : 256);
    Graph g;
    g.output("y", custom("multiply_add", {g.input("x", f32, {128})}, {f32, {items}}, {0.5F, 0.25F}));
    tools::AnyExecutor net = loaded(g);
    gflops_ = operations_per_item * static_cast<double>(items) / time_of([&] { net.enqueue(); }) / 1e6;
    std::printf("ceilings: %.0f GFLOP/s of fp32 multiply-add, %.0f GB/s of copy\n", gflops_, gbps_);
  }

  tools::AnyRuntime runtime_ = tools::AllBackends::runtime({"opencl"});
  OpenCl::Device device_ = runtime_.device<OpenCl>();
  double gflops_ = 0;
  double gbps_ = 0;
};

}  // namespace

int main() try {
  const Bench bench;
  const std::int64_t batch = bench.on_gpu() ? 32 : 1;
  for (const DType dtype : {f32, f16}) {
    if (dtype == f16 && !bench.on_gpu()) break;
    const auto input = [&](Network& net, const Shape& shape) {
      return net.graph.input(detail::text("x", net.graph.size()), dtype, shape);
    };
    const auto weights = [&](Network& net, const Shape& shape) { return net.constant(noise(shape).cast(dtype)); };
    for (const std::int64_t n : {512, 1024, 4096}) {
      if (n > 1024 && !bench.on_gpu()) break;
      bench.layer(detail::text("product ", n, " cubed"), dtype, [&](Network& net) {
        return matmul(input(net, {n, n}), weights(net, {n, n}));
      });
      if (dtype == f32) bench.product_by_clblast(n);
    }
    bench.layer("convolution 3x3, 28x28x128", dtype, [&](Network& net) {
      return conv2d(input(net, {batch, 28, 28, 128}), weights(net, {128, 3, 3, 128}), {.padding = 1});
    });
    bench.layer("depthwise 3x3, 56x56x144", dtype, [&](Network& net) {
      return depthwise_conv(input(net, {batch, 56, 56, 144}), weights(net, {144, 3, 3, 1}), {.padding = 1});
    });
    bench.layer("attention, 512 tokens, 12 heads of 64", dtype, [&](Network& net) {
      const Shape heads{batch, 512, 12, 64};
      return attention(input(net, heads), input(net, heads), input(net, heads), 0.125F);
    });
    bench.layer("softmax, rows of 1024", dtype, [&](Network& net) {
      return softmax(input(net, {batch * 1024, 1024}));
    });
    bench.layer("elementwise a * b + 1", dtype,
                [&](Network& net) { return input(net, {batch << 20}) * input(net, {batch << 20}) + 1; });
  }
  bench.launches_and_planning();
} catch (const std::exception& error) {
  std::fprintf(stderr, "kernels: %s\n", error.what());
  return 1;
}
