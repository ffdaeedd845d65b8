#pragma once

#include <string>

#include "nnrt/graph/layers.hpp"
#include "nnrt/model/network.hpp"

/// ResNet-50 v1.5, on the weights of a Hugging Face checkpoint.
class ResNet50 {
 public:
  explicit ResNet50(nnrt::Network& network) : network_(network) {}

  /// Normalised images [N, 224, 224, 3] to logits [N, 1000].
  nnrt::Value operator()(nnrt::Value x) const {
    constexpr int depths[] = {3, 4, 6, 3};
    x = max_pool(relu(conv_norm(x, "resnet.embedder.embedder", 2)), {.size = 3, .stride = 2, .padding = 1});
    for (int stage = 0; stage < 4; ++stage) {
      for (int block = 0; block < depths[stage]; ++block) {
        const std::string name = "resnet.encoder.stages." + std::to_string(stage) + ".layers." + std::to_string(block);
        x = bottleneck(x, name, stage > 0 && block == 0 ? 2 : 1, block == 0);
      }
    }
    return dense(flatten(global_average_pool(x)), weight("classifier.1.weight"), weight("classifier.1.bias"));
  }

 private:
  nnrt::Value weight(const std::string& name) const {
    const auto found = network_.weights.find(name);
    if (found == network_.weights.end()) return network_.graph.fail("the checkpoint has no tensor ", name);
    return network_.graph.parameter(name, nnrt::f32, found->second.shape());
  }

  nnrt::Value conv_norm(nnrt::Value x, const std::string& name, int stride) const {
    network_.graph.label(name);
    const nnrt::Value filter = to_channels_last(weight(name + ".convolution.weight"));
    const auto norm = [&](const char* part) { return weight(name + ".normalization." + part); };
    x = conv2d(x, filter, {.stride = stride, .padding = filter.dim(1) / 2});
    return batch_norm(x, norm("weight"), norm("bias"), norm("running_mean"), norm("running_var"));
  }

  nnrt::Value bottleneck(nnrt::Value x, const std::string& name, int stride, bool projects) const {
    nnrt::Value y = relu(conv_norm(x, name + ".layer.0", 1));
    y = relu(conv_norm(y, name + ".layer.1", stride));
    y = conv_norm(y, name + ".layer.2", 1);
    return relu(y + (projects ? conv_norm(x, name + ".shortcut", stride) : x));
  }

  nnrt::Network& network_;
};
