#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

// The attributes that a lowering may leave unread. The reader refuses a node that has any other unread attribute, so an
// attribute that a later opset adds can never be ignored in silence.

namespace nnrt::detail::onnx {

inline bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

/// Whether the attribute `name` cannot change what the operator `type` gives in nnrt.
inline bool is_harmless(std::string_view type, std::string_view name) {
  // Notes that converters leave, and opset 1's hint for reusing memory.
  if (name.starts_with('_') || name == "consumed_inputs") return true;
  // Before opset 7 it permitted broadcasting, which is now always permitted.
  if (name == "broadcast") return true;
  // These repeat what the shapes of the weights, or the list of outputs, already say.
  if (name == "kernel_shape")
    return is_one_of(type, {"Conv", "ConvInteger", "ConvTranspose", "DeformConv", "FusedConv", "QLinearConv"});
  if (name == "hidden_size" || name == "output_sequence")
    return is_one_of(type, {"DynamicQuantizeLSTM", "GRU", "LSTM", "RNN"});
  if (name == "spatial") return type == "BatchNormalization";
  // These matter only in training. A node that is in training mode is refused for that.
  if (name == "momentum") return type == "BatchNormalization";
  if (name == "is_test") return is_one_of(type, {"BatchNormalization", "Dropout"});
  if (name == "ratio" || name == "seed") return type == "Dropout";
  // These matter only for 8-bit floats, which are refused by their type.
  if (name == "saturate" || name == "round_mode") return is_one_of(type, {"Cast", "CastLike", "QuantizeLinear"});
  // These name the precision of inner steps, which nnrt always computes in f32.
  if (name == "stash_type") return type.ends_with("Normalization") || type == "Range";
  if (name == "softmax_precision") return type == "Attention";
  // These allow less precision, or suggest a way of computing.
  if (name == "accuracy_level") return type == "MatMulNBits";
  if (name == "chunk_size") return type == "LinearAttention";
  if (name == "mask_index_type") return type == "EmbedLayerNormalization";

  // A sorted result also serves where any order would do.
  if (name == "sorted") return type == "TopK";
  // These give the type of a container that has no element.
  if (name == "type" || name == "dtype") return type == "Optional" || type == "SequenceEmpty";

  // One of the two is the branch that is not taken.
  return (name == "then_branch" || name == "else_branch") && type == "If";
}

}  // namespace nnrt::detail::onnx
