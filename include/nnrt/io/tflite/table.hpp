#pragma once

// Reads the FlatBuffers tables that a TFLite file is made of. It needs no header generated from the schema, which
// would tie nnrt to one version of FlatBuffers.

#include <flatbuffers/flatbuffers.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "nnrt/core/error.hpp"

namespace nnrt::detail::tflite {

/// A FlatBuffers table that verifies each field as it is read, by its number in the schema. An absent table has only
/// absent fields.
class Table {
 public:
  Table() = default;

  static Table root(std::string_view file) {
    Table start;
    start.file_ = file.substr(0, FLATBUFFERS_MAX_BUFFER_SIZE - 1);  // weights may follow the tables
    return start.follow(start.begin());
  }

  explicit operator bool() const { return table_ != nullptr; }

  /// Whether the file stores a value for the field.
  bool has(int field) const { return table_ != nullptr && table_->CheckField(slot(field)); }
  /// No field with this number or a higher one is stored.
  int field_count() const {
    return table_ == nullptr ? 0 : (flatbuffers::ReadScalar<flatbuffers::voffset_t>(table_->GetVTable()) - slot(0)) / 2;
  }

  template <class T>
  T get(int field, T absent = 0) const {
    if (!has(field)) return absent;
    check(table_->VerifyField<T>(verifier(), slot(field), sizeof(T)));
    return table_->GetField<T>(slot(field), absent);
  }
  int integer(int field, int absent = 0) const { return get<std::int32_t>(field, absent); }
  /// An enumeration or a union's tag.
  int byte(int field) const { return get<std::int8_t>(field); }
  bool flag(int field) const { return get<std::uint8_t>(field) != 0; }

  Table table(int field) const { return has(field) ? follow(table_->GetAddressOf(slot(field))) : Table(); }

  /// The contents of a string, or of a vector with elements of `size` bytes.
  std::string_view bytes(int field, std::size_t size = 1) const {
    if (!has(field)) return {};
    const std::uint8_t* vector = target(table_->GetAddressOf(slot(field)));
    check(verifier().VerifyVectorOrString(vector, size));
    return {reinterpret_cast<const char*>(vector) + offset_size, flatbuffers::ReadScalar<std::uint32_t>(vector) * size};
  }

  /// Vectors are copied, since writers do not always align them.
  template <class T>
  std::vector<T> list(int field) const {
    const std::string_view stored = bytes(field, sizeof(T));
    std::vector<T> values(stored.size() / sizeof(T));
    std::ranges::copy(stored, reinterpret_cast<char*>(values.data()));
    return values;
  }

  /// A vector of tables.
  std::size_t count(int field) const { return bytes(field, offset_size).size() / offset_size; }
  Table at(int field, std::size_t index, std::string_view what = "table") const {
    const std::string_view offsets = bytes(field, offset_size);
    if (index >= offsets.size() / offset_size) {
      throw Error(ErrorCode::invalid_model, "the ", what, " index ", index, " is out of range");
    }
    return follow(reinterpret_cast<const std::uint8_t*>(offsets.data()) + index * offset_size);
  }

 private:
  static constexpr std::size_t offset_size = sizeof(flatbuffers::uoffset_t);

  static void check(bool sound) {
    if (!sound) throw Error(ErrorCode::invalid_model, "the TFLite file is truncated or damaged");
  }
  static flatbuffers::voffset_t slot(int field) { return static_cast<flatbuffers::voffset_t>(4 + 2 * field); }

  const std::uint8_t* begin() const { return reinterpret_cast<const std::uint8_t*>(file_.data()); }
  flatbuffers::Verifier verifier() const { return {begin(), file_.size()}; }

  const std::uint8_t* target(const std::uint8_t* offset) const {
    const auto distance = verifier().VerifyOffset(static_cast<std::size_t>(offset - begin()));
    check(distance != 0);
    return offset + distance;
  }
  Table follow(const std::uint8_t* offset) const {
    Table next = *this;
    next.table_ = reinterpret_cast<const flatbuffers::Table*>(target(offset));
    flatbuffers::Verifier checker = verifier();
    check(next.table_->VerifyTableStart(checker));
    return next;
  }

  std::string_view file_;
  const flatbuffers::Table* table_ = nullptr;
};

}  // namespace nnrt::detail::tflite
