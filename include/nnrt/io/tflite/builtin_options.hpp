#pragma once

// The options of TFLite's builtin operators, read by the names that TFLite's schema gives them.
//
// A file stores an operator's options as a FlatBuffers table, whose fields are known only by number. `options_schemas`
// lists every field of every supported operator. `BuiltinOptions` notes which of them a lowering reads, so that the
// reader can refuse an operator that sets a field which nothing has looked at.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "nnrt/io/tflite/table.hpp"

namespace nnrt::detail::tflite {

/// One field of a table of options. Its number is its position in the table's list of fields.
struct OptionField {
  enum Kind : std::uint8_t {
    int32,
    byte,      ///< an enumeration or a flag
    real,      ///< a float
    vector,    ///< a list or a string
    harmless,  ///< nnrt's result is right whatever the field holds, so it need not be read
  };
  std::string_view name;
  Kind kind = int32;
  int absent = 0;  ///< the value of a field that the file leaves out
};

/// One table of options.
struct OptionsSchema {
  static constexpr int most_fields = 8;
  /// Tags of the union `BuiltinOptions2` are counted from here, to keep them apart from those of `BuiltinOptions`.
  static constexpr int second_union = 256;

  std::string_view operators;  ///< the names of the operators that use the table, each between two spaces
  int tag = 0;                 ///< the table's number in the schema's union of all tables
  OptionField fields[most_fields] = {};
};

namespace option_fields {

using enum OptionField::Kind;

inline constexpr OptionField activation{"fused_activation_function", byte};
inline constexpr OptionField padding{"padding", byte};
inline constexpr OptionField bias_type{"quantized_bias_type", byte};
inline constexpr OptionField cell_clip{"cell_clip", real};
inline constexpr OptionField proj_clip{"proj_clip", real};
/// Says how TFLite quantises the float input of a hybrid operator. nnrt keeps that input in floats.
inline constexpr OptionField asymmetric{"asymmetric_quantize_inputs", harmless};

// The other harmless fields repeat what the operator's tensors say, are deprecated, ask for a check, or describe a
// composite operator, which runs as its decomposition.
// clang-format off
inline constexpr OptionsSchema options_schemas[] = {
    {" ADD ", 11, {activation, {"pot_scale_int16", byte, 1}}},
    {" ARG_MAX ", 40, {{"output_type", harmless}}},
    {" ARG_MIN ", 57, {{"output_type", harmless}}},
    {" AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D ", 5,
     {padding, {"stride_w"}, {"stride_h"}, {"filter_width"}, {"filter_height"}, activation}},
    {" BATCH_MATMUL ", 101, {{"adj_x", byte}, {"adj_y", byte}, asymmetric}},
    {" BIDIRECTIONAL_SEQUENCE_LSTM ", 69,
     {activation, cell_clip, proj_clip, {"merge_outputs", byte}, {"time_major", byte, 1}, asymmetric}},
    {" BIDIRECTIONAL_SEQUENCE_RNN ", 70, {{"time_major", byte}, activation, {"merge_outputs", byte}, asymmetric}},
    {" CALL_ONCE ", 103, {{"init_subgraph_index"}}},
    {" CAST ", 37, {{"in_data_type", harmless}, {"out_data_type", harmless}}},
    {" CONCATENATION ", 10, {{"axis"}, activation}},
    {" CONV_2D ", 1,
     {padding, {"stride_w"}, {"stride_h"}, activation, {"dilation_w_factor", int32, 1},
      {"dilation_h_factor", int32, 1}, bias_type}},
    {" CONV_3D CONV_3D_TRANSPOSE ", 106,
     {padding, {"stride_d"}, {"stride_w"}, {"stride_h"}, activation, {"dilation_d_factor", int32, 1},
      {"dilation_w_factor", int32, 1}, {"dilation_h_factor", int32, 1}}},
    {" CUMSUM ", 102, {{"exclusive", byte}, {"reverse", byte}}},
    {" DEPTHWISE_CONV_2D ", 2,
     {padding, {"stride_w"}, {"stride_h"}, {"depth_multiplier", harmless}, activation,
      {"dilation_w_factor", int32, 1}, {"dilation_h_factor", int32, 1}}},
    {" DEPTH_TO_SPACE ", 94, {{"block_size"}}},
    {" DIV ", 29, {activation}},
    {" FULLY_CONNECTED ", 8,
     {activation, {"weights_format", byte}, {"keep_num_dims", byte}, asymmetric, bias_type, {"quant_spec", vector}}},
    {" GATHER ", 23, {{"axis"}, {"batch_dims"}}},
    {" GELU ", 116, {{"approximate", byte}}},
    {" IF ", 92, {{"then_subgraph_index"}, {"else_subgraph_index"}}},
    {" L2_NORMALIZATION ", 12, {activation}},
    {" LEAKY_RELU ", 75, {{"alpha", real}}},
    {" LOCAL_RESPONSE_NORMALIZATION ", 13, {{"radius"}, {"bias", real}, {"alpha", real}, {"beta", real}}},
    {" LSTM ", 14, {activation, cell_clip, proj_clip, {"kernel_type", byte}, asymmetric}},
    {" MIRROR_PAD ", 77, {{"mode", byte}}},
    {" MUL ", 21, {activation}},
    {" MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM ", 27, {{"keep_dims", byte}}},
    {" MULTINOMIAL RANDOM_STANDARD_NORMAL RANDOM_UNIFORM ", 114, {{"seed", harmless}, {"seed2", harmless}}},
    {" ONE_HOT ", 61, {{"axis"}}},
    {" PACK ", 59, {{"values_count", harmless}, {"axis"}}},
    {" RESHAPE ", 17, {{"new_shape", vector}}},
    {" RESIZE_BILINEAR ", 15,
     {{"new_height", harmless}, {"new_width", harmless}, {"align_corners", byte}, {"half_pixel_centers", byte}}},
    {" RESIZE_NEAREST_NEIGHBOR ", 74, {{"align_corners", byte}, {"half_pixel_centers", byte}}},
    {" REVERSE_SEQUENCE ", 87, {{"seq_dim"}, {"batch_dim"}}},
    {" RNN ", 7, {activation, asymmetric}},
    {" SHAPE ", 55, {{"out_type", harmless}}},
    {" SOFTMAX ", 9, {{"beta", real}}},
    {" SPACE_TO_DEPTH ", 19, {{"block_size"}}},
    {" SPARSE_TO_DENSE ", 50, {{"validate_indices", harmless}}},
    {" SPLIT ", 35, {{"num_splits", harmless}}},
    {" SPLIT_V ", 79, {{"num_splits", harmless}}},
    {" SQUEEZE ", 30, {{"squeeze_dims", vector}}},
    {" STABLEHLO_COMPOSITE ", OptionsSchema::second_union + 21,
     {{"name", harmless}, {"decomposition_subgraph_index"}, {"composite_attributes", harmless},
      {"composite_attributes_format", harmless}, {"version", harmless}}},
    {" STRIDED_SLICE ", 32,
     {{"begin_mask"}, {"end_mask"}, {"ellipsis_mask"}, {"new_axis_mask"}, {"shrink_axis_mask"}, {"offset", byte}}},
    {" SUB ", 28, {activation, {"pot_scale_int16", byte, 1}}},
    {" SVDF ", 6, {{"rank"}, activation, asymmetric}},
    {" TRANSPOSE_CONV ", 49, {padding, {"stride_w"}, {"stride_h"}, activation, bias_type}},
    {" UNIDIRECTIONAL_SEQUENCE_LSTM ", 71,
     {activation, cell_clip, proj_clip, {"time_major", byte}, asymmetric, {"diagonal_recurrent_tensors", byte}}},
    {" UNIDIRECTIONAL_SEQUENCE_RNN ", 31, {{"time_major", byte}, activation, asymmetric}},
    {" UNIQUE ", 80, {{"idx_out_type", harmless}}},
    {" UNPACK ", 64, {{"num", harmless}, {"axis"}}},
    {" VAR_HANDLE ", 111, {{"container", vector}, {"shared_name", vector}}},
    {" WHILE ", 93, {{"cond_subgraph_index"}, {"body_subgraph_index"}}},
};
// clang-format on

}  // namespace option_fields

/// The table of options of the operator called `name`. For most operators it has no fields.
inline const OptionsSchema& options_schema(std::string_view name) {
  static constexpr OptionsSchema none;
  const std::string word = text(" ", name, " ");
  for (const OptionsSchema& schema : option_fields::options_schemas) {
    if (schema.operators.find(word) != std::string_view::npos) return schema;
  }
  return none;
}

/// The options of one operator. A field that the file leaves out reads as the schema's default.
class BuiltinOptions {
 public:
  BuiltinOptions(const OptionsSchema& schema, const Table& table) : schema_(schema), table_(table) {}

  /// Whether this operator's table has such a field at all.
  bool defines(std::string_view name) const { return number_of(name) >= 0; }

  /// An integer or an enumeration.
  int integer(std::string_view name) const { return integer_at(read(name)); }
  bool flag(std::string_view name) const { return integer(name) != 0; }
  float real(std::string_view name) const { return table_.get<float>(read(name)); }
  std::string_view string(std::string_view name) const { return table_.bytes(read(name)); }
  std::vector<std::int32_t> integers(std::string_view name) const { return table_.list<std::int32_t>(read(name)); }

  /// Describes the first field that the file sets, that is not harmless, and that has not been read. The text is empty
  /// if there is no such field.
  std::string first_unread() const {
    for (int number = 0; number < table_.field_count(); ++number) {
      if (!table_.has(number)) continue;
      if (number >= OptionsSchema::most_fields || schema_.fields[number].name.empty()) {
        return text("the unknown option number ", number);
      }
      if ((read_ >> number & 1U) == 0 && matters(number)) return text("the option '", schema_.fields[number].name, "'");
    }
    return {};
  }

 private:
  int number_of(std::string_view name) const {
    for (int number = 0; number < OptionsSchema::most_fields; ++number) {
      if (schema_.fields[number].name == name) return number;
    }
    return -1;
  }

  /// Notes that a field has been read, and gives its number.
  int read(std::string_view name) const {
    const int number = number_of(name);
    if (number < 0) throw Error(ErrorCode::invalid_argument, "TFLite's schema gives this operator no option ", name);
    read_ |= 1U << number;
    return number;
  }

  int integer_at(int number) const {
    const OptionField& field = schema_.fields[number];
    if (field.kind == OptionField::byte) return table_.get<std::uint8_t>(number, field.absent);
    return table_.integer(number, field.absent);
  }

  /// Whether a field differs from its default in a way that could change the result.
  bool matters(int number) const {
    switch (schema_.fields[number].kind) {
      case OptionField::harmless: return false;
      case OptionField::real: return table_.get<float>(number) != 0;
      case OptionField::vector: return !table_.bytes(number).empty();
      default: return integer_at(number) != schema_.fields[number].absent;
    }
  }

  const OptionsSchema& schema_;
  Table table_;
  mutable unsigned read_ = 0;  ///< one bit for each field
};

}  // namespace nnrt::detail::tflite
