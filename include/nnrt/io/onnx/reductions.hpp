#pragma once

#include <limits>

#include "nnrt/graph/layers/indexing.hpp"
#include "nnrt/graph/layers/normalization.hpp"
#include "nnrt/io/onnx/call.hpp"

// Reductions, and the normalisations that are made of them.

namespace nnrt::detail::onnx {

inline Value reduce_as_asked(const Call& n, Value x, Reduction kind, bool keep) {
  const Dims axes = n.dims(1, "axes");
  if (axes.empty() && n.flag("noop_with_empty_axes")) return x;
  return reduce(x, kind, axes.empty() ? Dims::iota(x.rank()) : axes, keep);
}

template <Reduction kind>
Value reduction(const Call& n) {
  return cast(reduce_as_asked(n, n[0], kind, n.flag("keepdims", true)), n[0].dtype());
}

inline Value sum_as_asked(const Call& n, Value x) {
  return reduce_as_asked(n, x, Reduction::sum, n.flag("keepdims", true));
}

inline Value lower_log_sum_exp(const Call& n) {
  const Value x = cast(n[0], f32);
  const Value top = reduce_as_asked(n, x, Reduction::max, true);
  const Value shift = where(less(abs(top), infinity), top, 0);
  const Value total = sum_as_asked(n, exp(x - shift));
  return cast(log(total) + reshape(shift, total.shape()), n[0].dtype());
}

template <Reduction kind>
Value arg_reduction(const Call& n) {
  const int axis = n.axis(0);
  const bool last = n.flag("select_last_index");
  const Value index = reduce(last ? reverse(n[0], axis) : n[0], kind, {axis}, n.flag("keepdims", true));
  return last ? n[0].dim(axis) - 1 - index : index;
}

/// Before opset 13, the softmax family works on all the axes from its own to the last.
inline Value along_axis(const Call& n, Value (*layer)(Value, int)) {
  const int axis = n.axis(n.opset() < 13 ? 1 : -1);
  const Shape shape = n[0].shape();
  if (n.opset() >= 13 || shape.product(axis + 1, shape.rank()) == 1) return layer(n[0], axis);
  return reshape(layer(flatten(n[0], axis), 1), shape);
}

inline Value hardmax(Value x, int axis) { return cast(one_hot(arg_max(x, axis), x.dim(axis), 1, 0, axis), x.dtype()); }

inline Results lower_batch_norm(const Call& n) {
  if (n.flag("training_mode")) n.unsupported("training mode");
  const float epsilon = n.real("epsilon", 1e-5F);
  if (n[0].rank() < 2 || n[1].rank() > 1) return {batch_norm(n[0], n[1], n[2], n[3], n[4], epsilon)};
  return {to_channels_first(batch_norm(to_channels_last(n[0]), n[1], n[2], n[3], n[4], epsilon))};
}

inline Results lower_layer_norm(const Call& n) {
  const int axis = n.axis(-1);
  const float epsilon = n.real("epsilon", 1e-5F);
  const Value y = layer_norm(n[0], n[1], n.optional_input(2), epsilon, axis);
  if (!n.has_output(1) && !n.has_output(2)) return {y};
  const Dims axes = Dims::iota(y.rank()).slice(axis);
  const Value x = cast(n[0], f32);
  const Value center = mean(x, axes, true);
  return {y, center, rsqrt(mean(square(x - center), axes, true) + epsilon)};
}

inline Value lower_rms_norm(const Call& n) {
  return cast(rms_norm(n[0], {}, n.real("epsilon", 1e-5F), n.axis(-1)), n[1].dtype()) * n[1];
}

inline Value lower_group_norm(const Call& n) {
  const std::int64_t groups = n.integer("num_groups");
  const std::int64_t channels = n[0].dim(1);
  const auto by_channel = [&](Value factors) {  // opset 18 has one for each group
    if (factors.dim(0) == channels) return factors;
    return reshape(broadcast_to(unsqueeze(factors, 1), {groups, divide(n[0], channels, groups)}), {channels});
  };
  return to_channels_first(
      group_norm(to_channels_last(n[0]), groups, by_channel(n[1]), by_channel(n[2]), n.real("epsilon", 1e-5F)));
}

inline Value lower_lp_norm(const Call& n) {
  constexpr float least = std::numeric_limits<float>::min();
  if (n.integer("p", 2) == 2) return l2_normalize(n[0], n.axis(-1), least);
  if (n.integer("p") != 1) n.fail("p is neither 1 nor 2");
  const Value x = cast(n[0], f32);
  return cast(x / maximum(sum(abs(x), {n.axis(-1)}, true), least), n[0].dtype());
}

inline Value lower_mean_variance_norm(const Call& n) {
  const Dims axes = n.has("axes") ? Dims(n.integers("axes")) : Dims{0, 2, 3};
  const Value centered = cast(n[0], f32) - mean(cast(n[0], f32), axes, true);
  return cast(centered / (sqrt(mean(square(centered), axes, true)) + 1e-9F), n[0].dtype());
}

inline Value lower_lrn(const Call& n) {
  const std::int64_t size = n.integer("size");
  const LocalResponseOptions options{size, n.real("alpha", 1e-4F) / static_cast<float>(size), n.real("beta", 0.75F),
                                     n.real("bias", 1)};
  return to_channels_first(local_response_norm(to_channels_last(n[0]), options));
}

inline constexpr Operator reduction_operators[] = {
    {"ArgMax", arg_reduction<Reduction::arg_max>},
    {"ArgMin", arg_reduction<Reduction::arg_min>},
    {"BatchNormalization", lower_batch_norm, "not in training mode"},
    {"GroupNormalization", lower_group_norm},
    {"Hardmax", [](const Call& n) { return along_axis(n, hardmax); }},
    {"InstanceNormalization",
     [](const Call& n) {
       return to_channels_first(instance_norm(to_channels_last(n[0]), n[1], n[2], n.real("epsilon", 1e-5F)));
     }},
    {"LayerNormalization", lower_layer_norm},
    {"LogSoftmax", [](const Call& n) { return along_axis(n, [](Value x, int axis) { return log_softmax(x, axis); }); }},
    {"LpNormalization", lower_lp_norm},
    {"LRN", lower_lrn},
    {"MeanVarianceNormalization", lower_mean_variance_norm},
    {"ReduceL1", [](const Call& n) { return cast(sum_as_asked(n, abs(n[0])), n[0].dtype()); }},
    {"ReduceL2", [](const Call& n) { return cast(sqrt(sum_as_asked(n, square(cast(n[0], f32)))), n[0].dtype()); }},
    {"ReduceLogSum", [](const Call& n) { return cast(log(sum_as_asked(n, cast(n[0], f32))), n[0].dtype()); }},
    {"ReduceLogSumExp", lower_log_sum_exp},
    {"ReduceMax", reduction<Reduction::max>},
    {"ReduceMean", reduction<Reduction::mean>},
    {"ReduceMin", reduction<Reduction::min>},
    {"ReduceProd", reduction<Reduction::product>},
    {"ReduceSum", reduction<Reduction::sum>},
    {"ReduceSumSquare", [](const Call& n) { return cast(sum_as_asked(n, square(n[0])), n[0].dtype()); }},
    {"RMSNormalization", lower_rms_norm},
    {"SimplifiedLayerNormalization", lower_rms_norm},
    {"Softmax", [](const Call& n) { return along_axis(n, [](Value x, int axis) { return softmax(x, axis); }); }},
};

}  // namespace nnrt::detail::onnx
