#include <atomic>
#include <thread>

#include "operators/random_cases.hpp"
#include "support/faults.hpp"
#include "support/guarded.hpp"

using namespace nnrt;
using namespace nnrt::test;

namespace {

/// Each kind of layer that is shared among threads, large enough that it is.
Network large_layers() {
  Network net;
  const auto layer = [&](Value x, const Shape& filter, const ConvOptions& options) {
    return relu(conv(x, constant(net, f32, filter), options));
  };
  Value x = to_channels_last(input(net, f32, {1, 3, 120, 128}));
  x = layer(x, {32, 3, 3, 3}, {.padding = 1});
  x = layer(x, {32, 3, 3, 1}, {.padding = 1, .groups = 32});
  x = layer(x, {32, 1, 1, 32}, {});
  x = layer(max_pool(x), {70, 3, 3, 32}, {.padding = 1});
  x = conv_transpose(x, constant(net, f32, {16, 2, 2, 70}), {.stride = 2});
  x = softmax(layer_norm(pad(x, {0, 1, 1, 0}, {0, 1, 1, 0}, PadMode::reflect)));
  net.graph.output("floats", to_channels_first(gather(x, input(net, i32, {300}), 2)));
  const Value sums = product(input(net, u8, {4, 300, 200}), input(net, u8, {4, 200, 100}), 3, 100);
  net.graph.output("bytes", arg_max(requantized(net, sums, u8, Fn::requantize, true, -12), 2));
  return net;
}

tools::AnyExecutor load_with_inputs(const tools::AnyRuntime& runtime, const Network& network) {
  tools::AnyExecutor executor = runtime.load(network);
  for (const auto& [name, value] : inputs_for(network)) executor.input(name).write(value);
  return executor;
}

std::vector<Tensor> results_of(tools::AnyExecutor& executor, int runs = 1) {
  for (int run = 0; run < runs; ++run) executor.run();
  std::vector<Tensor> outputs;
  for (const tools::AnyHandle& output : executor.outputs()) outputs.push_back(output.read());
  return outputs;
}

std::vector<Tensor> results_with(const Cpu::Options& options) {
  tools::AnyExecutor executor = load_with_inputs(runtime_with<Cpu>(options), large_layers());
  return results_of(executor);
}

int allocations_in_a_run(tools::AnyExecutor executor) {
  executor.run();  // binds
  const int before = allocations_of_all_threads;
  executor.run();
  return allocations_of_all_threads - before;
}

}  // namespace

TEST_CASE("results have the same bits on any number of threads") {
  const std::vector<Tensor> alone = results_with({.threads = 1});
  for (const int threads : {2, 5}) CHECK((results_with({.threads = threads}) == alone));
  CHECK_REFUSED("number of threads", runtime_with<Cpu>({.threads = -1}));
}

TEST_CASE("a run allocates nothing") {
  const tools::AnyRuntime runtime = runtime_with<Cpu>({.threads = 3});
  CHECK(allocations_in_a_run(load_with_inputs(runtime, large_layers())) == 0);
  for (const RandomKind& kind : random_kinds) {
    for (unsigned seed = 0; seed < 8; ++seed) {
      Network net;
      net.graph.output("y", kind.with_seed(seed)(net));
      INFO(kind.name << ", seed " << seed);
      CHECK(allocations_in_a_run(load_with_inputs(runtime, net)) == 0);
    }
  }
}

TEST_CASE("a user's pool may start its tasks after the runtime is gone") {
  std::vector<std::function<void()>> tasks;
  const auto postpone = [&](std::function<void()> task) { tasks.push_back(std::move(task)); };
  CHECK((results_with({.threads = 3, .pool = postpone}) == results_with({.threads = 1})));
  CHECK(tasks.size() == 2);
  for (const auto& task : tasks) task();
}

TEST_CASE("small layers stay on one thread") {
  int tasks = 0;
  const auto count = [&](const std::function<void()>& task) {
    ++tasks;
    task();
  };
  check_on(runtime_with<Cpu>({.threads = 4, .pool = count}), [](Network& net) {
    return softmax(dense(input(net, f32, {8, 64}), constant(net, f32, {100, 64})));
  });
  CHECK(tasks == 0);
}

TEST_CASE("executors of one device run at the same time") {
  const tools::AnyRuntime runtime = runtime_with<Cpu>({.threads = 2});
  tools::AnyExecutor first = load_with_inputs(runtime, large_layers());
  tools::AnyExecutor second = load_with_inputs(runtime, large_layers());
  std::vector<Tensor> elsewhere;
  std::thread other([&] { elsewhere = results_of(second, 2); });
  const std::vector<Tensor> here = results_of(first, 2);
  other.join();
  CHECK((here == elsewhere));
}

TEST_CASE("a custom operator runs the code that the device was given") {
  Network net;
  net.graph.output("y", relu(custom("scaled sum", {net.graph.input("x", f32, {3}) * 2}, {f32, {1}}, {10})));
  const tools::AnyRuntime runtime = runtime_with<Cpu>({});
  CHECK_REFUSED("'scaled sum' has no code", runtime.load(net));
  runtime.device<Cpu>().define("scaled sum",
                               [](std::span<const Tensor> in, Tensor& out, std::span<const float> attributes) {
                                 const auto x = in[0].values<float>();
                                 out.values<float>()[0] = attributes[0] * (x[0] + x[1] + x[2]);
                               });
  tools::AnyExecutor executor = runtime.load(net);
  executor.input("x").write(Tensor({3}, std::vector{1.0F, 2.0F, 4.0F}));
  CHECK(results_of(executor)[0].to<float>() == std::vector{140.0F});
}

TEST_CASE("imported memory must be large enough and aligned") {
  const Cpu::Device device({.threads = 1});
  alignas(8) std::byte memory[32] = {};
  CHECK(!device.import_refusal(HostMemory{memory + 4, 12}, 12));
  CHECK(device.import_refusal(HostMemory{memory, 8}, 12));
  CHECK(!device.import_refusal(HostMemory{memory + 4, 16}, 16));
  CHECK(device.import_refusal(Address<Cpu>{device.allocate(32), 1}, 12));
  CHECK(device.import_refusal(HostMemory{nullptr, 12}, 12));
  CHECK(device.map(device.import(HostMemory{memory, 32}), 32, Access::read) == memory);
}

TEST_CASE("padding out of all proportion is refused at load") {
  Network net;
  const ConvOptions options{.stride = 100'000, .padding = 100'000};
  net.graph.output("y", conv(input(net, f32, {1, 2, 2, 3}), constant(net, f32, {8, 1, 1, 3}), options));
  CHECK_REFUSED("working memory", runtime_of("cpu").load(net));
}
