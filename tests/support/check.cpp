#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <map>

#include "nnrt/runtime/residence.hpp"
#include "support/faults.hpp"
#include "support/guarded.hpp"

namespace nnrt::test {

namespace {

constexpr std::int64_t guard_bytes = 256;
constexpr std::byte poison{0xff};  // NaN as a float, so that reading what was never written shows too

/// A poisoned buffer in which only some ranges may be written.
template <class B>
struct Guarded {
  typename B::Device device;
  Address<B> start;
  std::vector<bool> writable;

  Guarded(typename B::Device on, std::int64_t bytes) : device(on), start{on.allocate(bytes)}, writable(bytes) {
    device.write(start, std::vector(writable.size(), poison));
  }
  void allow(std::int64_t offset, std::int64_t bytes) { std::fill_n(writable.begin() + offset, bytes, true); }

  bool intact() {
    std::vector<std::byte> now(writable.size());
    device.read(start, now);
    for (std::size_t i = 0; i < now.size(); ++i) {
      if (!writable[i] && now[i] != poison) return false;
    }
    return true;
  }
};

/// One buffer, with a gap before and after every block.
MemoryPlan plan_with_gaps(std::span<const Block> blocks, std::int64_t) {
  MemoryPlan plan{{}, {guard_bytes}};
  for (const Block& block : blocks) {
    plan.placements.push_back({0, plan.buffers[0]});
    plan.buffers[0] += block.bytes + guard_bytes;
  }
  return plan;
}

Network network_of(const Build& build) {
  Network network;
  if (const Value result = build(network)) network.graph.output("result", result);
  return network;
}

bool involves_halves(const Graph& graph) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].type.dtype == f16) return true;
  }
  return false;
}

/// Whether the gles backend must take a graph: it has these primitives on floats, and expressions on floats and masks.
bool is_promised_on_gles(const Graph& graph) {
  constexpr std::string_view on_floats[] = {"conv", "matmul", "pool", "resample", "reduce", "softmax", "normalize"};
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto& node = graph[id];
    if (node.type.dtype == f64) return false;
    if (!detail::is_computed(node)) continue;
    const auto real = [&](NodeId value) { return is_float(graph[value].type.dtype); };
    const auto real_or_mask = [&](NodeId value) { return real(value) || graph[value].type.dtype == boolean; };
    const bool promised = std::holds_alternative<op::Elementwise>(node.op)
                              ? real_or_mask(id) && std::ranges::all_of(graph.operands(id), real_or_mask)
                              : real(id) && std::ranges::count(on_floats, name_of(node.op)) > 0;
    if (!promised) return false;
  }
  return true;
}

template <class B>
void check_guarded(const tools::AnyRuntime& runtime, const Network& network, const CheckOptions& options) {
  const typename B::Device device = runtime.device<B>();
  std::vector<Guarded<B>> buffers;
  std::vector<Block> blocks;
  const auto planner = [&](std::span<const Block> given, std::int64_t most) {
    blocks.assign(given.begin(), given.end());
    return plan_with_gaps(given, most);
  };
  const MemoryManager<B> arena(device,
                               [&](std::int64_t bytes) { return buffers.emplace_back(device, bytes).start.buffer; });
  const int rejected = rejected_programs;
  tools::AnyExecutor executor =
      runtime.load(network, {.precision = options.precision, .passes = options.passes, .planner = planner}, arena);
  CHECK(rejected_programs == rejected);
  const MemoryPlan plan = plan_with_gaps(blocks, 0);
  for (std::size_t i = 0; i < blocks.size(); ++i) buffers.front().allow(plan.placements[i].offset, blocks[i].bytes);

  for (const auto* ports : {&executor.inputs(), &executor.outputs()}) {
    for (tools::AnyHandle port : *ports) {
      const std::int64_t bytes = TensorType{port.dtype(), port.shape()}.bytes();
      buffers.emplace_back(device, bytes + 2 * guard_bytes).allow(guard_bytes, bytes);
      port.import(buffers.back().start + guard_bytes);
    }
  }
  const Weights inputs = inputs_for(network, options.inputs);
  for (tools::AnyHandle input : executor.inputs()) input.write(inputs.at(input.name()));
  executor.run();

  std::string steps;
  for (const StepInfo& step : executor.steps()) {
    steps += detail::text("\n  ", step.op, " ", step.fused, " -> ", step.output, " ", step.kernel.kernel);
  }
  INFO("on " << B::name << steps);
  const bool halves = options.precision == Precision::fp16 || involves_halves(network.graph);
  const double tolerance = options.tolerance > 0 ? options.tolerance : halves ? 4e-3 : 2e-5;
  const std::vector<Tensor> wanted = options.wanted.empty() ? reference(network, inputs) : options.wanted;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    INFO("output " << executor.output(i).name());
    const Tensor got = executor.output(i).read();
    CHECK(difference(got, wanted[i]) <= tolerance);
    if (options.each_element) CHECK(element_difference(got, wanted[i]) <= tolerance);
  }
  const auto kept = [&](const tools::AnyHandle& input) { return input.read() == inputs.at(input.name()); };
  CHECK(std::ranges::all_of(executor.inputs(), kept));
  CHECK(std::ranges::all_of(buffers, &Guarded<B>::intact));
}

/// The default options, but for the instruction set that the variable NNRT_TEST_INSTRUCTION_SET may name.
tools::AllBackends::Options chosen_options() {
  tools::AllBackends::Options options;
  if (const char* set = std::getenv("NNRT_TEST_INSTRUCTION_SET")) {
    std::get<Cpu::Options>(options).instruction_set = set;
    const std::string refusal = error_of([&] { const Cpu::Device device(std::get<Cpu::Options>(options)); });
    if (!refusal.empty()) skip_program(refusal);
  }
  return options;
}

}  // namespace

void skip_program(std::string_view reason) {
  constexpr int skipped = 77;  // as Meson and Automake read an exit status
  std::cout << "skipped: " << reason << std::endl;
  std::_Exit(skipped);
}

Weights inputs_for(const Network& network, Weights given) {
  for (const auto& [name, node] : network.graph.inputs()) {
    given.emplace(network.graph.text(name), random_tensor(network.graph[node].type, 1000 + node));
  }
  return given;
}

const tools::AnyRuntime& runtime_of(std::string_view backend) {
  // Never destroyed: a driver may be gone before static destructors run.
  static auto* const runtimes = new std::map<std::string, tools::AnyRuntime>();
  const std::string name(backend);
  if (!runtimes->contains(name)) runtimes->emplace(name, tools::AllBackends::runtime({name}, chosen_options()));
  return runtimes->at(name);
}

void check_on(const tools::AnyRuntime& runtime, const Build& build, const CheckOptions& options) {
  tools::AllBackends::for_each([&]<class B>() {
    if (runtime.order().front() != B::name) return;
    const Network network = network_of(build);
    try {
      check_guarded<B>(runtime, network, options);
    } catch (const Error& error) {
      if (B::name != "gles" || error.code() != ErrorCode::unsupported || is_promised_on_gles(network.graph)) throw;
      INFO("skipped: " << error.what());
      CHECK(std::string_view(error.what()).find("gles: it has no ") != std::string_view::npos);
    }
  });
}

bool is_selected(std::string_view backend) {
  const char* selected = std::getenv("NNRT_TEST_BACKEND");
  return selected == nullptr || selected == backend;
}

void check(const Build& build, const CheckOptions& options) {
  tools::AllBackends::for_each([&]<class B>() {
    if (options.only.empty() ? is_selected(B::name) : options.only == B::name) {
      check_on(runtime_of(B::name), build, options);
    }
  });
}

std::vector<Tensor> outputs_of(const Build& build, const LoadOptions& options) {
  const Network network = network_of(build);
  tools::AnyExecutor executor = runtime_of("cpu").load(network, options);
  const Weights inputs = inputs_for(network);
  for (tools::AnyHandle input : executor.inputs()) input.write(inputs.at(input.name()));
  executor.run();
  std::vector<Tensor> outputs;
  for (const tools::AnyHandle& output : executor.outputs()) outputs.push_back(output.read());
  return outputs;
}

std::string steps_of(const Build& build, const Passes& passes) {
  std::string all;
  for (StepInfo& step : runtime_of("cpu").load(network_of(build), {.passes = passes}).steps()) {
    std::ranges::replace(step.fused, ' ', '+');
    all += detail::text(all.empty() ? "" : " ", step.op, step.fused.empty() ? "" : "+", step.fused);
  }
  return all;
}

}  // namespace nnrt::test
