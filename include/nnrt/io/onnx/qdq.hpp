#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "nnrt/io/onnx/quantized.hpp"

// QuantizeLinear looks back for this pattern, and computes it on the integers. The float layers then have no user.
//
//   DequantizeLinear -+
//                     +-> operator -> Relu or Clip, if any -> QuantizeLinear
//   DequantizeLinear -+

namespace nnrt::detail::onnx {

inline bool is_one_of(std::string_view type, std::initializer_list<std::string_view> types) {
  return std::ranges::find(types, type) != types.end();
}

/// Whether the scales and zero points of a QuantizeLinear or DequantizeLinear are plain constants.
inline bool has_fixed_scales(const Call& n) {
  return n[1].is_constant() && n[1].rank() <= 1 && !n.flag("block_size") &&
         (!n.optional_input(2) || n[2].is_constant());
}

/// The 8-bit integers behind an input. `channels` is the axis along which its scales may vary.
inline std::optional<Operand> integers_behind(const Call& n, std::size_t index, std::optional<int> channels = {}) {
  const std::optional<Call> source = n.producer(index);
  if (!source || source->type() != "DequantizeLinear" || !has_fixed_scales(*source)) return std::nullopt;
  const Value x = source->input(0);
  if (x.dtype() != i8 && x.dtype() != u8) return std::nullopt;
  Operand found = operand(*source, 0);
  if (!std::ranges::all_of(found.quantization.scales, [](float scale) { return scale > 0; })) return std::nullopt;
  if (found.quantization.scales.size() == 1) return found;
  found.quantization.axis = source->axis(1);
  if (!channels || resolve_axis(x, *channels) != found.quantization.axis) return std::nullopt;
  return found;
}

/// These give an empty value where the pattern does not hold.
inline Value fold_product(const Call& n, const Operand& x, const Output& output) {
  const bool transposed_conv = n.type() == "ConvTranspose";
  const int channels = n.type() == "Conv" || n.flag("transB") ? 0 : transposed_conv ? 1 : -1;
  const std::optional<Operand> weights = integers_behind(n, 1, channels);
  if (!weights || n.real("alpha", 1) != 1 || n.real("beta", 1) != 1) return {};
  if (n.optional_input(2) && !n[2].is_constant()) return {};
  if (transposed_conv && n.integer("group", 1) != 1 && weights->quantization.scales.size() > 1) return {};
  const Value bias = quantize_bias(n.optional_input(2), x, *weights);
  if (n.type() == "Conv") return convolve(n, x, *weights, bias, output);
  if (transposed_conv) {
    Operand filter = weights->with(transposed_filter(weights->value, n.integer("group", 1)));
    filter.quantization.axis = 0;
    const Operand image = channels_last(x);
    return to_channels_first(
        detail::convolve(transposed_conv_of(n, image.value, filter.value), image, filter, bias, output).value);
  }
  return quantized::matmul(n.flag("transA") ? transposed(x) : x, n.flag("transB") ? transposed(*weights) : *weights,
                           output, bias)
      .value;
}

inline Value fold_combination(const Call& n, const Output& output) {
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

inline Value fold_operator(const Call& n, const Output& output) {
  const std::optional<Operand> x = integers_behind(n, 0);
  const std::string_view type = n.type();
  if (!x) return {};
  if (is_one_of(type, {"Conv", "ConvTranspose", "Gemm", "MatMul"})) return fold_product(n, *x, output);
  if (is_one_of(type, {"Add", "Concat", "Mul", "Sub"})) return fold_combination(n, output);
  if (type == "AveragePool") return to_channels_first(average(n, channels_last(*x), output).value);
  if (type == "GlobalAveragePool") return to_channels_first(global_average(n, channels_last(*x), output).value);
  if (type == "Softmax") return softmax_quantized(n, n.opset(), *x, output);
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

/// The first input of `n` as `output`, without floats.
inline Value fold(const Call& n, Output output) {
  if (const std::optional<Operand> x = integers_behind(n, 0)) return quantized::requantize(*x, output).value;
  const std::optional<Call> source = n.producer(0);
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

/// A scale or a zero point, spread so that it broadcasts to the first input.
inline Value spread(const Call& n, Value parameter) {
  if (parameter.shape().elements() == 1) return reshape(parameter, {});
  const int axis = n.axis(1);
  if (!n.flag("block_size")) return reshape(parameter, Shape::filled(n[0].rank(), 1).with(axis, n[0].dim(axis)));
  return gather(parameter, iota(n.graph(), n[0].dim(axis), i64) / n.integer("block_size"), axis);
}

inline Value lower_quantize(const Call& n) {
  const DType dtype = n.optional_input(2) ? n[2].dtype() : n.flag("output_dtype") ? n.dtype("output_dtype") : u8;
  if (has_fixed_scales(n) && n[1].shape().elements() == 1 && size_of(dtype) == 1 && n.number(1).real > 0) {
    if (const Value folded = fold(n, output(n, 1, dtype))) return folded;
  }
  const Value steps = round(cast(n[0], f32) / cast(spread(n, n[1]), f32));
  return cast(saturate(n.optional_input(2) ? steps + cast(spread(n, n[2]), f32) : steps, dtype), dtype);
}

inline Value lower_dequantize(const Call& n) {
  const Value steps = n.optional_input(2) ? cast(n[0], i32) - cast(spread(n, n[2]), i32) : n[0];
  return cast(cast(steps, f32) * cast(spread(n, n[1]), f32),
              n.flag("output_dtype") ? n.dtype("output_dtype") : n[1].dtype());
}

inline constexpr Operator qdq_operators[] = {
    {"DequantizeLinear", lower_dequantize},
    {"QuantizeLinear", lower_quantize},
    {"com.microsoft.DequantizeLinear", lower_dequantize},
    {"com.microsoft.QuantizeLinear", lower_quantize},
};

}  // namespace nnrt::detail::onnx
