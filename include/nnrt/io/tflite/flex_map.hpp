#pragma once

// Reads the options of a custom operator, which are usually a FlexBuffer: FlatBuffers' format that needs no schema.

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <vector>

#include "nnrt/core/error.hpp"

namespace nnrt::detail::tflite {

/// A FlexBuffer that maps names to numbers and to lists of numbers. FlatBuffers' own accessors for these need its
/// compiled library, which the rest of the reader does without.
class FlexMap {
 public:
  explicit FlexMap(std::string_view bytes) : bytes_(bytes) {
    const std::uint64_t root_width = read(bytes.size() - 1, 1);
    const std::uint64_t root_type = read(bytes.size() - 2, 1);
    check(root_type >> 2 == map_type);
    width_ = std::uint64_t{1} << (root_type & 3);
    values_ = follow(bytes.size() - 2 - root_width, root_width);
  }

  std::optional<double> number(std::string_view key) const {
    const std::optional<Entry> entry = find(key);
    return entry ? std::optional(scalar(entry->at, width_, entry->type)) : std::nullopt;
  }

  /// A list of numbers; empty if the key is absent. Its length is stored in front of its elements. A typed vector has
  /// one type for all of them, and any other vector is followed by a type for each.
  std::vector<double> numbers(std::string_view key) const {
    const std::optional<Entry> entry = find(key);
    if (!entry) return {};
    check(entry->type >= vector_type && entry->type <= vector_type + float_type);
    const std::uint64_t first = follow(entry->at, width_);
    const std::uint64_t count = read(first - entry->width, entry->width);
    std::vector<double> values;
    for (std::uint64_t i = 0; i < count; ++i) {
      const bool typed = entry->type != vector_type;
      const std::uint64_t type = typed ? entry->type - vector_type : read(first + count * entry->width + i, 1) >> 2;
      values.push_back(scalar(first + i * entry->width, entry->width, type));
    }
    return values;
  }

 private:
  /// The code of a typed vector is `vector_type` plus the code of its elements.
  enum Type : std::uint8_t {
    int_type = 1,
    uint_type = 2,
    float_type = 3,
    map_type = 9,
    vector_type = 10,
    bool_type = 26
  };

  struct Entry {
    std::uint64_t at;
    std::uint64_t type;
    std::uint64_t width;  ///< for a vector, the bytes in each of its elements
  };

  /// A map is laid out like this, and `values_` points at its first value:
  ///
  ///     offset of the keys | width of a key | count | values... | one byte of type for each value...
  std::optional<Entry> find(std::string_view key) const {
    const std::uint64_t count = read(values_ - width_, width_);
    const std::uint64_t key_width = read(values_ - 2 * width_, width_);
    const std::uint64_t keys = follow(values_ - 3 * width_, width_);
    for (std::uint64_t i = 0; i < count; ++i) {
      const std::string_view name = bytes_.substr(follow(keys + i * key_width, key_width));
      if (!name.starts_with(key) || !name.substr(key.size()).starts_with('\0')) continue;
      const std::uint64_t packed = read(values_ + count * width_ + i, 1);
      return Entry{values_ + i * width_, packed >> 2, std::uint64_t{1} << (packed & 3)};
    }
    return std::nullopt;
  }

  double scalar(std::uint64_t at, std::uint64_t width, std::uint64_t type) const {
    const std::uint64_t bits = read(at, width);
    const std::uint64_t unused = 64 - 8 * width;
    if (type == int_type) return static_cast<double>(static_cast<std::int64_t>(bits << unused) >> unused);
    if (type == uint_type || type == bool_type) return static_cast<double>(bits);
    check(type == float_type && width >= 4);
    return width == 4 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits)) : std::bit_cast<double>(bits);
  }

  static void check(bool sound) {
    if (!sound) throw Error(ErrorCode::invalid_model, "the options of a custom operator are not a map of numbers");
  }

  std::uint64_t read(std::uint64_t at, std::uint64_t width) const {
    check(width >= 1 && width <= 8 && at < bytes_.size() && width <= bytes_.size() - at);
    std::uint64_t value = 0;
    std::memcpy(&value, bytes_.data() + at, width);
    return value;
  }

  /// Offsets point backwards.
  std::uint64_t follow(std::uint64_t at, std::uint64_t width) const {
    check(read(at, width) <= at);
    return at - read(at, width);
  }

  std::string_view bytes_;
  std::uint64_t width_ = 1;
  std::uint64_t values_ = 0;
};

}  // namespace nnrt::detail::tflite
