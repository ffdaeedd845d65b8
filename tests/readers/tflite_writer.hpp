#pragma once

// Builds small TFLite files for the tests of the reader.

#include <flatbuffers/flatbuffers.h>

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "nnrt/core/tensor.hpp"

namespace nnrt::test {

/// Writes a TFLite file from tables whose fields are given by their numbers in the schema.
class TfliteWriter {
 public:
  using Offset = flatbuffers::Offset<void>;
  using Fields = std::map<int, std::variant<std::int32_t, Offset>>;  // a byte is the first of an integer's four
  using Indices = std::vector<std::int32_t>;

  Offset table(const Fields& fields) {
    const auto start = builder_.StartTable();
    for (const auto& [number, value] : fields) {
      const auto slot = static_cast<flatbuffers::voffset_t>(4 + 2 * number);
      if (value.index() == 0) builder_.AddElement(slot, std::get<0>(value));
      if (value.index() == 1) builder_.AddOffset(slot, std::get<1>(value));
    }
    return builder_.EndTable(start);
  }
  template <class T = std::int32_t>
  Offset list(const std::vector<T>& values) {
    return builder_.CreateVector(values).Union();
  }
  Offset text(const std::string& value) { return builder_.CreateString(value).Union(); }

  /// Fields of a tensor.
  Fields::value_type data(const Tensor& values) {
    buffers_.push_back(table({{0, text({reinterpret_cast<const char*>(values.data().get()), values.bytes().size()})}}));
    return {2, static_cast<std::int32_t>(buffers_.size()) - 1};
  }
  Fields::value_type scale(float step, std::int64_t zero_point) {
    return {4, table({{2, list<float>({step})}, {3, list<std::int64_t>({zero_point})}})};
  }

  std::int32_t tensor(DType dtype, const Indices& shape, Fields fields = {}) {
    constexpr std::int32_t codes[] = {0, 1, 9, 3, 7, 2, 4, 6, 16, 15, 10};  // in the order of `DType`
    fields.insert({{0, list(shape)}, {1, codes[static_cast<int>(dtype)]}});
    tensors_.push_back(table(fields));
    return static_cast<std::int32_t>(tensors_.size()) - 1;
  }
  std::int32_t constant(const Tensor& values, Fields fields = {}) {
    fields.insert(data(values));
    return tensor(values.dtype(), Indices(values.shape().begin(), values.shape().end()), fields);
  }

  void add(std::int32_t code, const Indices& inputs, const Indices& outputs, const Fields& options = {},
           const std::string& custom = {}, Fields fields = {}) {
    fields.insert(
        {{0, static_cast<std::int32_t>(codes_.size())}, {1, list(inputs)}, {2, list(outputs)}, {4, table(options)}});
    operators_.push_back(table(fields));
    codes_.push_back(table({{1, text(custom)}, {3, code}}));
  }

  void add_custom(const std::string& name, const Indices& inputs, const Indices& outputs, const std::string& options) {
    add(32, inputs, outputs, {}, name, {{5, text(options)}});
  }

  /// Ends a subgraph; the first is the model's.
  void end_subgraph(const Indices& inputs, const Indices& outputs) {
    subgraphs_.push_back(table({{0, list(tensors_)}, {1, list(inputs)}, {2, list(outputs)}, {3, list(operators_)}}));
    tensors_.clear();
    operators_.clear();
  }

  /// A signature for the subgraph that ends next, with one input "in" and one output "out".
  void signature(const std::string& key, std::int32_t input, std::int32_t output) {
    const auto port = [&](const char* name, std::int32_t index) {
      return list<Offset>({table({{0, text(name)}, {1, index}})});
    };
    const auto subgraph = static_cast<std::int32_t>(subgraphs_.size());
    signatures_.push_back(table({{0, port("in", input)}, {1, port("out", output)}, {2, text(key)}, {4, subgraph}}));
  }

  std::string finish(const Indices& inputs, const Indices& outputs) {
    end_subgraph(inputs, outputs);
    builder_.Finish(
        table({{0, 3}, {1, list(codes_)}, {2, list(subgraphs_)}, {4, list(buffers_)}, {7, list(signatures_)}}), "TFL3");
    return {reinterpret_cast<const char*>(builder_.GetBufferPointer()), builder_.GetSize()};
  }

 private:
  flatbuffers::FlatBufferBuilder builder_;
  std::vector<Offset> buffers_{table({})};
  std::vector<Offset> codes_;
  std::vector<Offset> tensors_;
  std::vector<Offset> operators_;
  std::vector<Offset> subgraphs_;
  std::vector<Offset> signatures_;
};

}  // namespace nnrt::test
