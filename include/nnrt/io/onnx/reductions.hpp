#pragma once

#include <limits>

#include "nnrt/graph/layers/indexing.hpp"
#include "nnrt/graph/layers/normalization.hpp"
#include "nnrt/io/onnx/call.hpp"

// Lowers ONNX's reductions, softmax and normalisations.

namespace nnrt::detail::onnx {

inline Value reduce_as_asked(const NodeLowering& n, Value x, Reduction kind, bool keep) {
  const Dims axes = n.dims(1, "axes");
  if (n.flag("noop_with_empty_axes") && axes.empty()) return x;
  return reduce(x, kind, axes.empty() ? Dims::iota(x.rank()) : axes, keep);
}

template <Reduction kind>
Value reduction(const NodeLowering& n) {
  return cast(reduce_as_asked(n, n[0], kind, n.flag("keepdims", true)), n[0].dtype());
}

inline Value sum_as_asked(const NodeLowering& n, Value x) {
  return reduce_as_asked(n, x, Reduction::sum, n.flag("keepdims", true));
}

/// The sum of large 32-bit integers can overflow when their mean does not.
inline Value lower_reduce_mean(const NodeLowering& n) {
  const Value x = n[0].dtype() == i32 ? cast(n[0], i64) : n[0];
  return cast(reduce_as_asked(n, x, Reduction::mean, n.flag("keepdims", true)), n[0].dtype());
}

inline Value sum_of_squares(const NodeLowering& n) {
  return sum_as_asked(n, square(cast(n[0], is_float(n[0].dtype()) ? f32 : i64)));
}

inline Value lower_reduce_l2(const NodeLowering& n) {
  const Value total = sum_of_squares(n);
  if (is_float(total.dtype())) return cast(sqrt(total), n[0].dtype());
  // The root in f32 has 24 bits. One step of Newton's method gives the whole part of the true root, or one more.
  const Value guess = cast(sqrt(cast(total, f32)), i64);
  const Value root = (guess + total / maximum(guess, 1)) / 2;
  return cast(where(greater(square(root), total), root - 1, root), n[0].dtype());
}

inline Value lower_log_sum_exp(const NodeLowering& n) {
  const Value x = cast(n[0], f32);
  const Value top = reduce_as_asked(n, x, Reduction::max, true);
  const Value shift = where(less(abs(top), infinity), top, 0);
  const Value total = sum_as_asked(n, exp(x - shift));
  return cast(log(total) + reshape(shift, total.shape()), n[0].dtype());
}

template <Reduction kind>
Value arg_reduction(const NodeLowering& n) {
  const int axis = n.axis(0);
  const bool last = n.flag("select_last_index");
  const Value index = reduce(last ? reverse(n[0], axis) : n[0], kind, {axis}, n.flag("keepdims", true));
  return last ? n[0].dim(axis) - 1 - index : index;
}

/// Before opset 13, the softmax family works on all the axes from its own to the last.
inline Value along_axis(const NodeLowering& n, Value (*layer)(Value, int)) {
  const int axis = n.axis(n.opset() < 13 ? 1 : -1);
  const Shape shape = n[0].shape();
  if (n.opset() >= 13 || shape.product(axis + 1, shape.rank()) == 1) return layer(n[0], axis);
  return reshape(layer(flatten(n[0], axis), 1), shape);
}

inline Value hardmax(Value x, int axis) { return cast(one_hot(arg_max(x, axis), x.dim(axis), 1, 0, axis), x.dtype()); }

inline Results lower_batch_norm(const NodeLowering& n) {
  if (n.flag("training_mode")) n.unsupported("training mode");
  const float epsilon = n.real("epsilon", 1e-5F);
  if (n[0].rank() < 2 || n[1].rank() > 1) return {batch_norm(n[0], n[1], n[2], n[3], n[4], epsilon)};
  return {to_channels_first(batch_norm(to_channels_last(n[0]), n[1], n[2], n[3], n[4], epsilon))};
}

inline Results lower_layer_norm(const NodeLowering& n) {
  const int axis = n.axis(-1);
  const float epsilon = n.real("epsilon", 1e-5F);
  const Value y = layer_norm(n[0], n[1], n.optional_input(2), epsilon, axis);
  if (!n.has_output(1) && !n.has_output(2)) return {y};
  const Dims axes = Dims::iota(y.rank()).slice(axis);
  const Value x = cast(n[0], f32);
  const Value center = mean(x, axes, true);
  return {y, center, rsqrt(mean(square(x - center), axes, true) + epsilon)};
}

inline Value lower_rms_norm(const NodeLowering& n) {
  return cast(rms_norm(n[0], {}, n.real("epsilon", 1e-5F), n.axis(-1)), n[1].dtype()) * n[1];
}

inline Value lower_group_norm(const NodeLowering& n) {
  const std::int64_t groups = n.integer("num_groups");
  const std::int64_t channels = n[0].dim(1);
  const auto by_channel = [&](Value factors) {  // opset 18 has one for each group
    if (factors.dim(0) == channels) return factors;
    return reshape(broadcast_to(unsqueeze(factors, 1), {groups, divide(n[0], channels, groups)}), {channels});
  };
  return to_channels_first(
      group_norm(to_channels_last(n[0]), groups, by_channel(n[1]), by_channel(n[2]), n.real("epsilon", 1e-5F)));
}

inline Value lower_lp_norm(const NodeLowering& n) {
  constexpr float least = std::numeric_limits<float>::min();
  if (n.integer("p", 2) == 2) return l2_normalize(n[0], n.axis(-1), least);
  if (n.integer("p") != 1) n.fail("p is neither 1 nor 2");
  const Value x = cast(n[0], f32);
  return cast(x / maximum(sum(abs(x), {n.axis(-1)}, true), least), n[0].dtype());
}

inline Value lower_mean_variance_norm(const NodeLowering& n) {
  const Dims axes = n.has("axes") ? Dims(n.integers("axes")) : Dims{0, 2, 3};
  const Value centered = cast(n[0], f32) - mean(cast(n[0], f32), axes, true);
  return cast(centered / (sqrt(mean(square(centered), axes, true)) + 1e-9F), n[0].dtype());
}

inline Value lower_lrn(const NodeLowering& n) {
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
    {"Hardmax", [](const NodeLowering& n) { return along_axis(n, hardmax); }},
    {"InstanceNormalization",
     [](const NodeLowering& n) {
       return to_channels_first(instance_norm(to_channels_last(n[0]), n[1], n[2], n.real("epsilon", 1e-5F)));
     }},
    {"LayerNormalization", lower_layer_norm},
    {"LogSoftmax",
     [](const NodeLowering& n) { return along_axis(n, [](Value x, int axis) { return log_softmax(x, axis); }); }},
    {"LpNormalization", lower_lp_norm},
    {"LRN", lower_lrn},
    {"MeanVarianceNormalization", lower_mean_variance_norm},
    {"ReduceL1", [](const NodeLowering& n) { return cast(sum_as_asked(n, abs(n[0])), n[0].dtype()); }},
    {"ReduceL2", lower_reduce_l2},
    {"ReduceLogSum", [](const NodeLowering& n) { return cast(log(sum_as_asked(n, cast(n[0], f32))), n[0].dtype()); }},
    {"ReduceLogSumExp", lower_log_sum_exp},
    {"ReduceMax", reduction<Reduction::max>},
    {"ReduceMean", lower_reduce_mean},
    {"ReduceMin", reduction<Reduction::min>},
    {"ReduceProd", reduction<Reduction::product>},
    {"ReduceSum", reduction<Reduction::sum>},
    {"ReduceSumSquare", [](const NodeLowering& n) { return cast(sum_of_squares(n), n[0].dtype()); }},
    {"RMSNormalization", lower_rms_norm},
    {"SimplifiedLayerNormalization", lower_rms_norm},
    {"Softmax",
     [](const NodeLowering& n) { return along_axis(n, [](Value x, int axis) { return softmax(x, axis); }); }},
};

}  // namespace nnrt::detail::onnx
