#pragma once

// Lowers TFLite's reductions and normalisations, and the operators that pick the best entries or boxes.

#include <cstdint>

#include "nnrt/graph/layers/detection.hpp"
#include "nnrt/graph/layers/normalization.hpp"
#include "nnrt/graph/layers/quantized/reductions.hpp"
#include "nnrt/io/tflite/arithmetic.hpp"
#include "nnrt/io/tflite/flex_map.hpp"

namespace nnrt::detail::tflite {

template <Reduction kind>
Value reduction(const TfliteCall& n) {
  const Dims axes = n.dims(1);
  const bool keep = n.options().flag("keep_dims");
  if (!n.is_quantized() || kind >= Reduction::max) return cast(reduce(n[0], kind, axes, keep), n[0].dtype());
  const auto layer = kind == Reduction::sum    ? quantized::sum
                     : kind == Reduction::mean ? quantized::mean
                                               : quantized::product;
  return layer(n.operand(0), axes, n.output(), keep).value;
}

template <Reduction kind>
Value arg_reduction(const TfliteCall& n) {
  return cast(reduce(n[0], kind, {n.number(1).integer}), n.result().dtype());
}

inline Value lower_softmax(const TfliteCall& n) {
  const auto beta = n.options().real("beta");
  return n.is_quantized() ? quantized::softmax(n.operand(0), n.output(), -1, beta).value : softmax(n[0], -1, beta);
}

inline Value lower_lrn(const TfliteCall& n) {
  const BuiltinOptions& options = n.options();
  const std::int64_t size = 2 * std::int64_t{options.integer("radius")} + 1;
  return local_response_norm(n[0], {size, options.real("alpha"), options.real("beta"), options.real("bias")});
}

inline Results lower_top_k(const TfliteCall& n) {
  const auto [values, indices] = top_k(n[0], n.number(1).integer);
  return {values, cast(indices, n.result(1).dtype())};
}

/// Non-maximum suppression. Version 5 also gives the scores, and has a sixth input that asks for soft suppression.
inline Results lower_suppression(const TfliteCall& n) {
  if (n.optional(5) && n.number(5).real != 0) n.unsupported("soft suppression");
  const op::Suppress op{{}, n.number(2).integer, n.number(3).as<float>(), n.number(4).as<float>()};
  const Value kept = reshape(n.graph().add(op, {unsqueeze(n[0], 0), reshape(n[1], {1, 1, -1})}), {op.limit});
  const Value found = greater_equal(kept, 0);
  const Value count = sum(cast(found, i32), {0});
  if (!n.optional(5)) return {maximum(kept, 0), count};
  return {maximum(kept, 0), where(found, gather(n[1], kept), 0), count};
}

inline Results lower_detection(const TfliteCall& n) {
  const FlexMap map(n.custom_options());
  const auto number = [&](const char* key, double absent = 0) { return map.number(key).value_or(absent); };
  const auto real = [&](const char* key) { return static_cast<float>(number(key)); };
  const auto count = [&](const char* key, double absent = 0) { return convert<std::int32_t>(number(key, absent)); };
  const DetectionOptions options{.classes = count("num_classes"),
                                 .max_detections = count("max_detections"),
                                 .min_score = real("nms_score_threshold"),
                                 .max_overlap = real("nms_iou_threshold"),
                                 .scales = {real("y_scale"), real("x_scale"), real("h_scale"), real("w_scale")},
                                 .per_class = number("use_regular_nms") != 0,
                                 .detections_per_class = count("detections_per_class", 100),
                                 .classes_per_detection = count("max_classes_per_detection", 1)};
  const auto [boxes, classes, scores, found] = detection_post_process(n.real(0), n.real(1), n.real(2), options);
  // The outputs have room for `max_classes_per_detection`, however many are used.
  const std::int64_t spare = options.max_detections * options.classes_per_detection - scores.dim(1);
  return {pad(boxes, {0, 0, 0}, {0, spare, 0}), pad(classes, {0, 0}, {0, spare}), pad(scores, {0, 0}, {0, spare}),
          found};
}

inline constexpr OperatorRow reduction_operators[] = {
    {"ARG_MAX", kept, arg_reduction<Reduction::arg_max>},
    {"ARG_MIN", kept, arg_reduction<Reduction::arg_min>},
    {"CUMSUM", refused,
     [](const TfliteCall& n) {
       return cumulative_sum(n[0], resolve_axis(n[0], n.number(1).integer),
                             {n.options().flag("exclusive"), n.options().flag("reverse")});
     }},
    {"L2_NORMALIZATION", computed,
     [](const TfliteCall& n) {
       return n.is_quantized() ? quantized::l2_normalize(n.operand(0)).value : l2_normalize(n[0]);
     }},
    {"LOCAL_RESPONSE_NORMALIZATION", refused, lower_lrn},
    {"LOG_SOFTMAX", computed,
     [](const TfliteCall& n) {
       return n.is_quantized() ? quantized::log_softmax(n.operand(0), n.output()).value : log_softmax(n[0]);
     }},
    {"MEAN", computed, reduction<Reduction::mean>},
    {"NON_MAX_SUPPRESSION_V4", refused, lower_suppression},
    {"NON_MAX_SUPPRESSION_V5", refused, lower_suppression, "not soft"},
    {"REDUCE_ALL", refused, reduction<Reduction::min>},
    {"REDUCE_ANY", refused, reduction<Reduction::max>},
    {"REDUCE_MAX", kept, reduction<Reduction::max>},
    {"REDUCE_MIN", kept, reduction<Reduction::min>},
    {"REDUCE_PROD", computed, reduction<Reduction::product>},
    {"SOFTMAX", computed, lower_softmax},
    {"SUM", computed, reduction<Reduction::sum>},
    {"TFLite_Detection_PostProcess", computed, lower_detection, "a custom operator; its arithmetic is in floats"},
    {"TOPK_V2", kept, lower_top_k},
};

}  // namespace nnrt::detail::tflite
