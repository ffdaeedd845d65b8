#pragma once

#include <protozero/pbf_reader.hpp>

#include <cstdint>
#include <string_view>
#include <vector>

#include "nnrt/core/error.hpp"

// Reads protobuf's wire format, in which a message is a list of numbered fields.

namespace nnrt::detail::onnx {

/// The fields of one protobuf message. protozero only asserts a field's wire type, so each read checks it first.
class Fields {
 public:
  explicit Fields(std::string_view message) : reader_(message.data(), message.size()) {}

  /// Moves to the next field and gives its number, or 0 at the end. The field must then be read or skipped.
  std::uint32_t next() { return reader_.next() ? reader_.tag() : 0; }
  void skip() { reader_.skip(); }

  std::int64_t integer() { return expect(Wire::varint).get_int64(); }
  std::string_view bytes() {
    const protozero::data_view view = expect(Wire::length_delimited).get_view();
    return {view.data(), view.size()};
  }

  /// Repeated numbers come packed, or one to a field.
  void append(std::vector<std::int64_t>& values) {
    if (!packed()) return values.push_back(integer());
    for (const std::int64_t value : reader_.get_packed_int64()) values.push_back(value);
  }
  void append(std::vector<float>& values) {
    if (!packed()) return values.push_back(expect(Wire::fixed32).get_float());
    for (const float value : reader_.get_packed_float()) values.push_back(value);
  }
  void append(std::vector<double>& values) {
    if (!packed()) return values.push_back(expect(Wire::fixed64).get_double());
    for (const double value : reader_.get_packed_double()) values.push_back(value);
  }

 private:
  using Wire = protozero::pbf_wire_type;

  bool packed() const { return reader_.wire_type() == Wire::length_delimited; }
  protozero::pbf_reader& expect(Wire type) {
    if (reader_.wire_type() == type) return reader_;
    throw Error(ErrorCode::invalid_model, "the file is damaged or is not ONNX: field ", reader_.tag(),
                " has the wrong wire type");
  }

  protozero::pbf_reader reader_;
};

}  // namespace nnrt::detail::onnx
