#pragma once

// What the tests of the TFLite reader share: the schema's codes, and a way to run a file.

#include <string>
#include <vector>

#include "readers/common.hpp"
#include "readers/tflite_writer.hpp"

namespace nnrt::test::tflite {

enum Code {
  add_code = 0,
  conv_code = 3,
  dequantize_code = 6,
  embedding_code = 7,
  fully_connected_code = 9,
  l2_norm_code = 11,
  max_pool_code = 17,
  relu_code = 19,
  rnn_code = 24,
  softmax_code = 25,
  svdf_code = 27,
  custom_code = 32,
  gather_code = 36,
  strided_slice_code = 45,
  cast_code = 53,
  less_code = 58,
  neg_code = 59,
  equal_code = 71,
  range_code = 96,
  resize_nearest_code = 97,
  gather_nd_code = 107,
  quantize_code = 114,
  branch_code = 118,
  while_code = 119,
  scatter_nd_code = 122,
  densify_code = 124,
  batch_matmul_code = 126,
  call_once_code = 129,
  rfft2d_code = 131,
  hashtable_code = 136,
  var_handle_code = 142,
  read_code = 143,
  assign_code = 144,
};

inline Model tflite_model(const std::string& file, const TfliteOptions& options = {}) {
  return read_tflite(bytes_of(seed("tflite", file)), options);
}

/// A vector of the type `dtype`.
inline Tensor integers_of(DType dtype, const std::vector<std::int64_t>& values) {
  return Tensor({std::ssize(values)}, values).cast(dtype);
}

/// Ends the file with these inputs and the one output `y`, and runs it.
inline Tensor result_of(TfliteWriter& w, const TfliteWriter::Indices& inputs, std::int32_t y,
                        const std::vector<Tensor>& values) {
  return run(tflite_model(w.finish(inputs, {y})), values).at(0);
}

}  // namespace nnrt::test::tflite
