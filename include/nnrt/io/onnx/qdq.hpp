#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "nnrt/io/onnx/quantized.hpp"

// Lowers QuantizeLinear and DequantizeLinear, and computes the operators between them on integers. Each QuantizeLinear
// looks back for this pattern, which is called a QDQ group:
//
//   DequantizeLinear -+
//                     +-> operator -> Relu or Clip, if any -> QuantizeLinear
//   DequantizeLinear -+
//
// By then the group has already been lowered in floats. If integers can give the same answer to within one step, the
// group is "folded": it is lowered again on the integers, and the float layers are dropped since nothing uses them.
// Each `fold` function gives an empty value where that is not so, and the floats stay.

namespace nnrt::detail::onnx {

/// Zero, negative, subnormal and infinite scales are left to the floats.
inline bool is_ordinary_scale(float scale) { return scale > 0 && std::isnormal(scale); }

/// Whether the scales and zero points of a QuantizeLinear or DequantizeLinear are plain constants.
inline bool has_fixed_scales(const NodeLowering& n) {
  return n[1].is_constant() && n[1].rank() <= 1 && !n.flag("block_size") &&
         (!n.optional_input(2) || n[2].is_constant());
}

/// The 8-bit integers behind an input. `channels` is the axis along which its scales may vary.
inline std::optional<Operand> integers_behind(const NodeLowering& n, std::size_t index,
                                              std::optional<int> channels = {}) {
  const std::optional<NodeLowering> source = n.producer(index);
  if (!source || source->type() != "DequantizeLinear" || !has_fixed_scales(*source)) return std::nullopt;
  const Value x = source->input(0);
  if (x.dtype() != i8 && x.dtype() != u8) return std::nullopt;
  Operand found = operand(*source, 0);
  if (!std::ranges::all_of(found.quantization.scales, is_ordinary_scale)) return std::nullopt;
  if (found.quantization.scales.size() == 1) return found;
  found.quantization.axis = source->axis(1);
  if (!channels || resolve_axis(x, *channels) != found.quantization.axis) return std::nullopt;
  return found;
}

/// A constant float bias as a count of the unit of a product's sums. It is empty if that count does not fit i32, or if
/// rounding it would move a result by more than an eighth of a step.
inline Value bias_in_sums(const NodeLowering& n, Value bias, const Operand& x, const Operand& weights,
                          const Output& output) {
  const std::vector<float>& scales = weights.quantization.scales;
  const Value units = n.graph().literal({std::ssize(scales)}, scales) * x.scale();
  const Value exact = cast(bias, f32) / units;
  const Value counts = round(exact);
  const Value fits = logical_and(less(abs(counts), 0x1p31F), less_equal(abs(counts - exact) * units, output.scale / 8));
  const Tensor verdicts = n.network().evaluate(fits);
  return std::ranges::count(verdicts.values<bool>(), false) == 0 ? cast(counts, i32) : Value{};
}

inline Value fold_product(const NodeLowering& n, const Operand& x, const Output& output) {
  const bool transposed_conv = n.type() == "ConvTranspose";
  const int channels = n.type() == "Conv" || n.flag("transB") ? 0 : transposed_conv ? 1 : -1;
  const std::optional<Operand> weights = integers_behind(n, 1, channels);
  if (!weights || n.real("alpha", 1) != 1 || n.real("beta", 1) != 1) return {};
  if (n.optional_input(2) && !n[2].is_constant()) return {};
  if (transposed_conv && n.integer("group", 1) != 1 && weights->quantization.scales.size() > 1) return {};
  // The one axis of a vector is summed over, so scales along it are not those of output channels.
  if (weights->value.rank() == 1 && weights->quantization.scales.size() > 1) return {};
  const Value bias = n.optional_input(2) ? bias_in_sums(n, n[2], x, *weights, output) : Value{};
  if (n.optional_input(2) && !bias) return {};
  if (n.type() == "Conv") return convolve(n, x, *weights, bias, output);
  if (transposed_conv) {
    Operand filter = weights->with(transposed_filter(weights->value, n.integer("group", 1)));
    filter.quantization.axis = 0;
    const Operand image = channels_last(x);
    const op::ConvTranspose op = transposed_conv_of(n, image.value, filter.value);
    return to_channels_first(detail::convolve(op, image, filter, bias_with_room(n, bias, x, filter, 0), output).value);
  }
  return multiply_matrices(n, x, *weights, bias, output);
}

inline Value fold_combination(const NodeLowering& n, const Output& output) {
  std::vector<Operand> operands;
  for (std::size_t i = 0; i < n.inputs().size(); ++i) {
    const std::optional<Operand> found = integers_behind(n, i);
    if (!found) return {};
    operands.push_back(*found);
  }
  if (n.type() == "Concat") return quantized::concat(operands, n.axis({}), output).value;
  const auto layer = n.type() == "Add" ? quantized::add : n.type() == "Sub" ? quantized::subtract : quantized::multiply;
  return layer(operands[0], operands.back(), output).value;
}

inline Value fold_operator(const NodeLowering& n, const Output& output) {
  const std::optional<Operand> x = integers_behind(n, 0);
  const std::string_view type = n.type();
  if (!x) return {};
  if (is_one_of(type, {"Conv", "ConvTranspose", "Gemm", "MatMul"})) return fold_product(n, *x, output);
  if (is_one_of(type, {"Add", "Concat", "Mul", "Sub"})) return fold_combination(n, output);
  if (type == "AveragePool") return to_channels_first(average(n, channels_last(*x), output).value);
  if (type == "GlobalAveragePool") return to_channels_first(global_average(n, channels_last(*x), output).value);
  if (type == "Softmax" && output.scale >= 0x1p-16F) {  // The integer softmax resolves 2^-24.
    return softmax_quantized(*x, n.axis(n.opset() < 13 ? 1 : -1), n.opset(), output);
  }
  if (type == "ReduceMean" && !n.dims(1, "axes").empty()) {
    return quantized::mean(*x, n.dims(1, "axes"), output, n.flag("keepdims", true)).value;
  }
  if (is_one_of(type, {"Elu", "Erf", "Exp", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Log", "Mish", "Sigmoid",
                       "Softplus", "Sqrt", "Tanh"})) {
    return quantized::map(*x, output, [&](Value all) { return n.lower_on(all); }).value;
  }
  const bool only_picks = is_one_of(type, {"DepthToSpace", "Expand", "Flatten", "Gather", "GlobalMaxPool", "Identity",
                                           "MaxPool", "ReduceMax", "ReduceMin", "Reshape", "Slice", "SpaceToDepth",
                                           "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"}) ||
                          (type == "Resize" && n.text("mode", "nearest") == "nearest" &&
                           n.text("coordinate_transformation_mode", "") != "tf_crop_and_resize");
  return only_picks ? quantized::requantize(x->with(n.lower_on(x->value)), output).value : Value{};
}

/// Computes the first input of `n` on integers, quantised as `output` says.
inline Value fold(const NodeLowering& n, Output output) {
  if (const std::optional<Operand> x = integers_behind(n, 0)) return quantized::requantize(*x, output).value;
  const std::optional<NodeLowering> source = n.producer(0);
  if (!source) return {};
  if (!is_one_of(source->type(), {"Relu", "Clip"})) return fold_operator(*source, output);
  if (n.type() != "QuantizeLinear") return {};
  for (const Value bound : source->inputs().subspan(1)) {
    if (bound && !bound.is_constant()) return {};
  }
  const auto on_grid = [&](float bound) { return std::rint(bound / output.scale) * output.scale; };
  output.low = source->type() == "Relu" ? 0 : on_grid(source->number(1, source->real("min", -infinity)).as<float>());
  output.high = on_grid(source->number(2, source->real("max", infinity)).as<float>());
  return fold(*source, output);
}

/// The scale and the zero point of a QuantizeLinear or DequantizeLinear, shaped to broadcast to its first input.
struct Grid {
  Value scale;
  Value zero_point;  ///< may be absent

  explicit Grid(const NodeLowering& n) {
    const std::int64_t given_axis = n.integer("axis", 1);
    const std::int64_t block = n.integer("block_size", 0);
    const auto spread = [&](Value parameter) {
      if (parameter.shape().elements() == 1) return reshape(parameter, {});
      const int axis = resolve_axis(n[0], given_axis);
      if (block == 0) return reshape(parameter, Shape::filled(n[0].rank(), 1).with(axis, n[0].dim(axis)));
      if (block < 0 || parameter.dim(axis) != ceil_div(n[0].dim(axis), block))
        n.fail("the block_size does not suit the scales");
      return gather(parameter, iota(n.graph(), n[0].dim(axis), i64) / block, axis);
    };
    scale = spread(n[1]);
    if (n.optional_input(2)) zero_point = spread(n[2]);
  }
};

inline Value lower_quantize(const NodeLowering& n) {
  if (n.bits_of(2) == 4) n.unsupported("the element type INT4 or UINT4 of a result");
  const DType asked = n.flag("output_dtype") ? n.dtype("output_dtype") : u8;
  const DType dtype = n.optional_input(2) ? n[2].dtype() : asked;
  const Grid grid(n);
  // From opset 23 the division has a stated precision, which is by default that of the scale.
  const bool in_halves = n.flag("precision") ? n.dtype("precision") == f16 : n.opset() >= 23 && n[1].dtype() == f16;
  if (has_fixed_scales(n) && n[1].shape().elements() == 1 && size_of(dtype) == 1 &&
      is_ordinary_scale(n.number(1).as<float>())) {
    if (const Value folded = fold(n, output(n, 1, dtype))) return folded;
  }
  const auto rounded = [&](Value x) { return cast(in_halves ? cast(x, f16) : x, f32); };
  const Value steps = round(rounded(rounded(n[0]) / rounded(grid.scale)));
  return cast(saturate(grid.zero_point ? steps + cast(grid.zero_point, f32) : steps, dtype), dtype);
}

inline Value lower_dequantize(const NodeLowering& n) {
  const Grid grid(n);
  const DType wide = size_of(n[0].dtype()) < 4 ? i32 : i64;
  const Value steps = grid.zero_point ? cast(n[0], wide) - cast(grid.zero_point, wide) : n[0];
  return cast(cast(steps, f32) * cast(grid.scale, f32),
              n.flag("output_dtype") ? n.dtype("output_dtype") : n[1].dtype());
}

inline constexpr Operator qdq_operators[] = {
    {"DequantizeLinear", lower_dequantize},
    {"QuantizeLinear", lower_quantize},
    {"com.microsoft.DequantizeLinear", lower_dequantize},
    {"com.microsoft.QuantizeLinear", lower_quantize},
};

}  // namespace nnrt::detail::onnx
