// Runs any decoder just as its file says: each call has the shapes of the tokens so far, and the cache's outputs are
// copied to its inputs through the host. That plans every token anew, so it is only for the models that in_place.hpp
// cannot take.

#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "nnrt/generation/decoder.hpp"

namespace nnrt::detail {

class ReplanningDecoder final : public Decoder {
 public:
  ReplanningDecoder(AnyRuntime runtime, DecoderPorts ports, GeneratorOptions options)
      : runtime_(std::move(runtime)), ports_(std::move(ports)), options_(std::move(options)) {
    const Shape declared = ports_.model().outputs()[ports_.logits()].shape.value_or(Shape{});
    vocabulary_ = declared.empty() ? 0 : std::max<std::int64_t>(declared[-1], 0);
  }

  void start(const Weights& given) override {
    for (const auto& [name, value] : given) inputs_[name] = value.copy();
  }

  std::span<const float> read(std::span<const std::int64_t> tokens, std::int64_t cached) override {
    // A cache may be a recurrent state, which cannot be cut short. So after a rewind all tokens are read again.
    std::int64_t past = std::exchange(length_, 0) == cached && ports_.has(DecoderPorts::cache) ? cached : 0;
    const auto& declared = ports_.model().inputs()[ports_.input_for(DecoderPorts::tokens)].shape;
    const std::int64_t count = declared && (*declared)[1] == 1 ? 1 : std::ssize(tokens) - past;
    for (; past < std::ssize(tokens); past += count) run(tokens.subspan(host_size(past), host_size(count)), past);
    length_ = past;
    return logits_.values<float>().last(host_size(vocabulary_));
  }

  std::int64_t context() const override { return options_.context; }
  std::int64_t vocabulary() const override { return vocabulary_; }
  std::vector<StepInfo> profile(int runs) override {
    return executor_ ? executor_->profile(runs) : std::vector<StepInfo>();
  }

 private:
  void run(std::span<const std::int64_t> tokens, std::int64_t past) {
    const std::vector<TensorInfo>& infos = ports_.model().inputs();
    InputShapes shapes;
    for (std::size_t i = 0; i < infos.size(); ++i) {
      const DecoderPorts::Role role = ports_.role(i);
      Tensor& value = inputs_[infos[i].name];
      if (role == DecoderPorts::tokens) {
        value = Tensor({1, std::ssize(tokens)}, tokens).cast(infos[i].dtype);
      } else if (role != DecoderPorts::given && (role != DecoderPorts::cache || past == 0)) {
        value = ports_.standard_value(i, past, std::ssize(tokens));
      }
      shapes.shapes[infos[i].name] = value.shape();
    }
    if (executor_) {
      executor_->reshape(shapes);
    } else {
      executor_ = runtime_.load(ports_.model(),
                                {.shapes = shapes.shapes, .precision = options_.precision, .passes = options_.passes});
    }

    for (std::size_t i = 0; i < infos.size(); ++i) executor_->write(i, inputs_[infos[i].name]);
    executor_->enqueue();
    for (std::size_t i = 0; i < infos.size(); ++i) {
      Tensor next;
      if (ports_.role(i) == DecoderPorts::cache) executor_->read(ports_.next_value(i), next);
      if (next.elements() > 0) inputs_[infos[i].name] = next;  // an encoder's part is only given the first time
    }
    executor_->read(ports_.logits(), logits_);
    if (logits_.shape().empty() || logits_.elements() == 0)
      throw Error(ErrorCode::invalid_model, "the decoder gave ", logits_.type(), " for its logits");
    logits_ = logits_.cast(f32);
    vocabulary_ = logits_.shape()[-1];
  }

  AnyRuntime runtime_;
  DecoderPorts ports_;
  GeneratorOptions options_;
  std::unique_ptr<AnyExecutor> executor_;
  Weights inputs_;
  std::int64_t length_ = 0;  ///< the tokens that the cache holds
  Tensor logits_;
  std::int64_t vocabulary_ = 0;
};

}  // namespace nnrt::detail
