#pragma once

#include <algorithm>
#include <bit>
#include <limits>

#include "nnrt/graph/layers/indexing.hpp"
#include "nnrt/graph/layers/reductions.hpp"

// The layers at the end of an object detector: decoding boxes, and dropping those that overlap.

namespace nnrt {

/// Greedy non-maximum suppression of boxes [B, n, 4], given by opposite corners, under scores [B, classes, n]. Gives
/// i32 [B, classes, limit]: the boxes that score at least `min_score` and are kept, best first, and then -1.
constexpr Value non_max_suppression(Value boxes, Value scores, std::int64_t limit, float max_overlap,
                                    float min_score = -detail::infinity) {
  // The primitive wants a score above its bound, so the bound is the float just below.
  const auto bits = std::bit_cast<std::uint32_t>(min_score);
  const float below = min_score == -detail::infinity ? min_score
                      : min_score == 0               ? -std::numeric_limits<float>::min()
                                                     : std::bit_cast<float>(min_score > 0 ? bits - 1 : bits + 1);
  return detail::graph_of(boxes).add(op::Suppress{{}, limit, max_overlap, below}, {boxes, scores});
}

/// For `detection_post_process`.
struct DetectionOptions {
  std::int64_t classes = 1;  ///< the scores' last columns; one before them is the background
  std::int64_t max_detections = 10;
  float min_score = 0;
  float max_overlap = 0.5F;
  float scales[4] = {10, 10, 5, 5};  ///< divide the encoded y, x, height and width
  bool per_class = false;            ///< suppress within each class, not by each box's best class
  std::int64_t detections_per_class = 100;
  std::int64_t classes_per_detection = 1;  ///< without `per_class`
};

/// All f32, best first, and zero from `count` on.
struct Detections {
  Value boxes;    ///< [B, n, 4]: top, left, bottom, right
  Value classes;  ///< [B, n]
  Value scores;   ///< [B, n]
  Value count;    ///< [B]
};

namespace detail {

constexpr Value decode_boxes(Value encoded, Value anchors, const DetectionOptions& options) {
  const Value offsets = slice(encoded, -1, 0, 4) / encoded.graph->literal({4}, options.scales);
  const Value sizes = slice(anchors, -1, 2, 2);
  const Value centers = slice(offsets, -1, 0, 2) * sizes + slice(anchors, -1, 0, 2);
  const Value reach = exp(slice(offsets, -1, 2, 2)) * sizes * 0.5F;
  return concat({centers - reach, centers + reach}, -1);
}

/// The detections among candidates [B, n], skipping those that have a negative index.
constexpr Detections collect_detections(Value boxes, Value indices, Value classes, Value scores, std::int64_t repeats) {
  const Value found = greater_equal(indices, 0);
  return {where(unsqueeze(found, 2), gather(boxes, indices, 1, 1), 0), where(found, cast(classes, f32), 0),
          where(found, scores, 0), cast(sum(cast(found, i32), {1}) / repeats, f32)};
}

}  // namespace detail

/// The last stage of an SSD, as in TFLite: decodes boxes [B, n, 4 or more] against anchors [n, 4] (centre y and x,
/// height, width), and keeps the best by scores [B, n, classes].
constexpr Detections detection_post_process(Value encoded, Value scores, Value anchors,
                                            const DetectionOptions& options) {
  const Value boxes = detail::decode_boxes(cast(detail::require_float(encoded), f32), cast(anchors, f32), options);
  scores = cast(slice(detail::require_rank(scores, 3), 2, scores.dim(2) - options.classes, options.classes), f32);
  const std::int64_t batch = scores.dim(0);
  if (options.per_class) {
    const Value by_class = transpose(scores, {0, 2, 1});
    const std::int64_t limit = std::min(options.detections_per_class, scores.dim(1));
    const Value kept = non_max_suppression(boxes, by_class, limit, options.max_overlap, options.min_score);
    const Dims spare{0, options.max_detections};
    const Value all = flatten(where(less(kept, 0), -detail::infinity, gather(by_class, kept, 2, 2)));
    const TopK best = top_k(pad(all, {0, 0}, spare, PadMode::constant, -detail::infinity), options.max_detections);
    const Value indices = gather(pad(flatten(kept), {0, 0}, spare, PadMode::constant, -1), best.indices, 1, 1);
    return detail::collect_detections(boxes, indices, best.indices / limit, best.values, 1);
  }
  const std::int64_t repeats = std::min(options.classes_per_detection, options.classes);
  const Value top = unsqueeze(reduce(scores, Reduction::max, {2}), 1);
  const Value kept =
      flatten(non_max_suppression(boxes, top, options.max_detections, options.max_overlap, options.min_score));
  const TopK best = top_k(gather(scores, kept, 1, 1), repeats);
  const Value indices = flatten(broadcast_to(unsqueeze(kept, 2), {batch, options.max_detections, repeats}));
  return detail::collect_detections(boxes, indices, flatten(best.indices), flatten(best.values), repeats);
}

}  // namespace nnrt
