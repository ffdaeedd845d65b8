// Runs a decoder with its cache on the device, where it grows in place. A token takes one small write, one run of a
// plan that is there already, and one read of the logits. sequence_graph.hpp and step.hpp make that plan's graph.

#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <numeric>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "nnrt/generation/step.hpp"

namespace nnrt::detail {

class InPlaceDecoder final : public Decoder {
 public:
  InPlaceDecoder(AnyRuntime runtime, DecoderPorts ports, GeneratorOptions options)
      : runtime_(std::move(runtime)), ports_(std::move(ports)), options_(std::move(options)) {}

  void start(const Weights& given) override {
    std::vector<TensorType> types;
    for (const auto& entry : given) types.push_back(entry.second.type());
    if (!sequence_ || types != given_types_) prepare(given);
    given_types_ = std::move(types);
    if (!preamble_) return;

    std::size_t index = 0;
    for (const auto& entry : given) preamble_->write(index++, entry.second);
    preamble_->enqueue();
    Tensor value;
    for (std::size_t i = 0, output = 0; i < inputs_.size(); ++i) {
      if (!inputs_[i].source) continue;
      preamble_->read(output++, value);
      step_->write(1 + i, value);
    }
  }

  std::span<const float> read(std::span<const std::int64_t> tokens, std::int64_t cached) override {
    constexpr std::int64_t longest_step = 256;  // longer ones are no faster, and take more memory
    for (std::int64_t first = cached; first < std::ssize(tokens); first += longest_step) {
      const std::int64_t count = std::min(longest_step, std::ssize(tokens) - first);
      if (batch_.shape()[-1] != count) {
        step_->reshape({.shapes = {{batch_name, {2, count}}}});
        batch_ = Tensor::uninitialized({i32, {2, count}});
      }
      std::int32_t* const entries = batch_.values<std::int32_t>().data();
      std::transform(tokens.begin() + first, tokens.begin() + first + count, entries,
                     convert<std::int32_t, std::int64_t>);
      std::iota(entries + count, entries + 2 * count, static_cast<std::int32_t>(first));
      step_->write(0, batch_);
      step_->enqueue();
    }
    step_->read(0, logits_);
    return logits_.values<float>();
  }

  std::int64_t context() const override { return std::min(options_.context, sequence_->length()); }
  std::int64_t vocabulary() const override { return sequence_->logits().dim(-1); }
  std::vector<StepInfo> profile(int runs) override {
    return logits_.elements() > 0 ? step_->profile(runs) : std::vector<StepInfo>();
  }

 private:
  static constexpr const char* batch_name = "tokens and positions";

  /// A model with a table of positions does not trace past its end, so then this searches for the longest that does.
  Network trace_longest(const Weights& given) const {
    std::int64_t good = 2;  // an axis of one would broadcast
    std::int64_t bad = std::max(sequence_ ? sequence_->length() : options_.context, good);
    try {
      return SequenceGraph::trace(ports_, given, bad);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_model) throw;
    }
    Network longest = SequenceGraph::trace(ports_, given, good);
    while (bad - good > 1) {
      const std::int64_t length = std::midpoint(good, bad);
      try {
        longest = SequenceGraph::trace(ports_, given, length);
        good = length;
      } catch (const Error&) {
        bad = length;
      }
    }
    return longest;
  }

  /// Traces the model, and plans a step of one token. For other shapes of the given inputs the executors are kept where
  /// they can be, and with them the weights on the device.
  void prepare(const Weights& given) {
    given_types_.clear();
    sequence_ = std::make_unique<SequenceGraph>(trace_longest(given), ports_, options_.passes);
    const std::vector<StepInput> before = std::exchange(inputs_, {});
    Network dry(Graph(sequence_->network.graph.limits()), {});
    trace_of(dry).defers = true;
    build_step(dry, dry.graph.input(batch_name, i32, {2, 1}), [&](const StepInput& input) {
      inputs_.push_back(input);
      return dry.graph.input("", input.type.dtype, input.type.shape);
    });
    const auto alike = [](const StepInput& a, const StepInput& b) {
      return a.type.dtype == b.type.dtype && !a.source == !b.source;
    };
    if (!std::ranges::equal(before, inputs_, alike)) {
      step_.reset();
      preamble_.reset();
    }

    std::vector<std::pair<std::string, TensorType>> step_inputs{{batch_name, {i32, {2, 1}}}};
    std::vector<TensorInfo> computed_once;
    for (const StepInput& input : inputs_) {
      step_inputs.emplace_back(text(input.source ? "given " : "cache ", step_inputs.size()), input.type);
      if (input.source) computed_once.push_back({step_inputs.back().first, input.type.dtype});
    }
    batch_ = logits_ = {};
    load(step_, step_inputs, {{"logits"}}, [this](Network& network, std::span<const Value> arguments) {
      std::size_t next = 0;
      return std::vector{build_step(network, arguments[0], [&](const StepInput&) { return arguments[++next]; })};
    });

    if (computed_once.empty()) return;
    std::vector<std::pair<std::string, TensorType>> own_inputs;
    for (const auto& [name, value] : given) own_inputs.emplace_back(name, value.type());
    load(preamble_, own_inputs, computed_once,
         [this](Network& network, std::span<const Value>) { return build_preamble(network); });
  }

  void load(std::unique_ptr<AnyExecutor>& executor, const std::vector<std::pair<std::string, TensorType>>& inputs,
            std::vector<TensorInfo> outputs, Model::Body body) const {
    LoadOptions options{.precision = options_.precision, .passes = options_.passes};
    std::vector<TensorInfo> open;
    for (const auto& [name, type] : inputs) {
      open.push_back({name, type.dtype});
      options.shapes[name] = type.shape;
    }
    if (executor) return executor->reshape({options.shapes});
    executor = runtime_.load({open, std::move(outputs), std::move(body), limits_of(ports_.model())}, options);
  }

  Value build_step(Network& network, Value batch, std::function<Value(const StepInput&)> input) const {
    const bool halves = options_.precision == Precision::fp16 || sequence_->logits().dtype() == f16;
    return StepBuilder(*sequence_, network, batch, halves && runtime_.half_storage, std::move(input)).build();
  }

  /// What follows from the given inputs alone, such as the keys and values of an encoder's output.
  std::vector<Value> build_preamble(Network& network) const {
    const auto copy_of_input = [&](Value value) -> Value {
      for (const auto& [name, node] : network.graph.inputs()) {
        if (is<op::Source>(value) && network.graph.text(name) == value.graph->text(node_of(value).label))
          return {&network.graph, node};
      }
      return {};
    };
    Excerpt excerpt(sequence_->network, sequence_->same, network, copy_of_input);
    std::vector<Value> results;
    for (const StepInput& input : inputs_) {
      if (!input.source) continue;
      const Value whole = excerpt.whole(input.source);
      results.push_back(input.by_head ? swap_tokens_and_heads(whole) : whole);
    }
    return results;
  }

  AnyRuntime runtime_;
  DecoderPorts ports_;
  GeneratorOptions options_;
  std::vector<TensorType> given_types_;
  std::unique_ptr<SequenceGraph> sequence_;
  std::vector<StepInput> inputs_;
  std::unique_ptr<AnyExecutor> preamble_;  ///< null if the model has no given inputs
  std::unique_ptr<AnyExecutor> step_;
  Tensor batch_;
  Tensor logits_;
};

}  // namespace nnrt::detail
