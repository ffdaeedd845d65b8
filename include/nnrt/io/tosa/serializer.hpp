#pragma once

#include <flatbuffers/flatbuffers.h>

#include <set>
#include <span>
#include <string>
#include <vector>

#include "nnrt/io/tosa/program.hpp"

namespace nnrt::detail::tosa {

/// Writes a program as a `TosaGraph` with one region and one block, both named "main".
class Serializer {
 public:
  explicit Serializer(const TosaGraph& program) : program_(program), names_(program.operators.size()) {}

  std::vector<std::byte> finish() {
    const Offsets inputs = name_ports(program_.inputs);
    const Offsets outputs = name_ports(program_.outputs);
    const std::vector<bool> needed = program_.needed();
    for (std::size_t id = 0; id < needed.size(); ++id) {
      if (needed[id]) write(id, program_.operators[id]);
    }
    const Offset main = string("main");
    const Offset block = table({main, list(operators_), list(tensors_), list(inputs), list(outputs), list(shapes_)});
    const Offset region = table({main, list({block})});
    const Offset version = table({1, 0, 0, false});
    builder_.Finish(table({version, list({region})}), "TOSA");
    const auto* first = reinterpret_cast<const std::byte*>(builder_.GetBufferPointer());
    return {first, first + builder_.GetSize()};
  }

 private:
  using Offset = flatbuffers::Offset<void>;
  using Offsets = std::vector<Offset>;
  using Slot = std::variant<Offset, std::int32_t, bool, Code>;

  void write(std::size_t id, const Operator& op) {
    if (names_[id].IsNull()) names_[id] = unique_name(text("t", id));
    if (op.code == Code::const_shape) {
      shapes_.push_back(table({names_[id], static_cast<std::int32_t>(op.data.elements()), slot(op.data)}));
    } else {
      const Slot data = op.code == Code::constant ? slot(op.data) : Offset{};
      tensors_.push_back(table({names_[id], slot(op.type.shape), type_code(op.type.dtype), data}));
    }
    if (op.code == Code::input) return;
    std::vector<Slot> fields;
    for (const Field& field : op.fields) fields.push_back(std::visit([&](const auto& f) { return slot(f); }, field));
    Offsets inputs;
    for (const Wire input : op.inputs) inputs.push_back(names_[input.id]);
    const auto code = static_cast<std::int32_t>(op.code);
    operators_.push_back(table({code, op.code, table(fields), list(inputs), list({names_[id]})}));
  }

  Offsets name_ports(const std::vector<Wire>& ports) {
    Offsets names;
    for (const Wire port : ports) names.push_back(names_[port.id] = unique_name(port->text));
    return names;
  }

  Offset unique_name(std::string name) {
    while (name.empty() || !taken_.insert(name).second) name += '_';
    return string(name);
  }

  Offset string(const std::string& text) { return builder_.CreateString(text).Union(); }
  Offset list(const Offsets& entries) { return builder_.CreateVector(entries).Union(); }

  static Slot slot(std::int32_t value) { return value; }
  static Slot slot(bool value) { return value; }
  Slot slot(const Dims& values) {
    if (std::ranges::any_of(values, [](std::int64_t value) { return value > highest(i32).integer; })) {
      throw Error(ErrorCode::limit_exceeded, "the sizes ", values, " are past TOSA's 32 bits");
    }
    return builder_.CreateVector(std::vector<std::int32_t>(values.begin(), values.end())).Union();
  }
  Slot slot(const Tensor& tensor) {
    constexpr std::size_t most = std::size_t{2000} << 20;  // leaves room for the tables that follow
    const std::span<const std::byte> bytes = tensor.bytes();
    if (builder_.GetSize() + bytes.size() > most) {
      throw Error(ErrorCode::limit_exceeded, "the weights are past the 2 GB that a FlatBuffer holds");
    }
    builder_.ForceVectorAlignment(bytes.size(), 1, 8);
    std::uint8_t* to = nullptr;
    const Offset vector = builder_.CreateUninitializedVector(bytes.size(), 1, &to);
    const std::byte flip{tensor.dtype() == u8 ? std::uint8_t{128} : std::uint8_t{0}};
    for (const std::byte byte : bytes) *to++ = static_cast<std::uint8_t>(byte ^ flip);
    return vector;
  }

  /// A table from its leading fields. A `Code` is the one-byte tag of a union.
  Offset table(const std::vector<Slot>& slots) {
    builder_.ForceDefaults(true);
    const flatbuffers::uoffset_t start = builder_.StartTable();
    flatbuffers::voffset_t index = 0;
    for (const Slot& entry : slots) {
      const flatbuffers::voffset_t field = flatbuffers::FieldIndexToOffset(index++);
      const auto add = [&]<class T>(T value) {
        if constexpr (std::same_as<T, Offset>) {
          builder_.AddOffset(field, value);
        } else {
          using Stored = std::conditional_t<sizeof(T) == 1, std::uint8_t, T>;
          builder_.AddElement<Stored>(field, static_cast<Stored>(value), 0);
        }
      };
      std::visit(add, entry);
    }
    return {builder_.EndTable(start)};
  }

  const TosaGraph& program_;
  flatbuffers::FlatBufferBuilder builder_;
  Offsets names_;
  std::set<std::string> taken_;
  Offsets operators_;
  Offsets tensors_;
  Offsets shapes_;
};

}  // namespace nnrt::detail::tosa
