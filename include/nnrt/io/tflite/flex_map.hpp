#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

#include "nnrt/core/error.hpp"

namespace nnrt::detail::tflite {

/// The numbers in a FlexBuffer whose root is a map: the options of a custom operator. FlatBuffers' own accessors for
/// these need its compiled library, which the rest of the reader does without.
class FlexMap {
 public:
  explicit FlexMap(std::string_view bytes) : bytes_(bytes) {
    const std::uint64_t root_width = read(bytes.size() - 1, 1);
    const std::uint64_t root_type = read(bytes.size() - 2, 1);
    check(root_type >> 2 == map_type);
    width_ = std::uint64_t{1} << (root_type & 3);
    values_ = follow(bytes.size() - 2 - root_width, root_width);
  }

  /// The values follow the place of the keys, their width and their number, and are followed by their types.
  std::optional<double> number(std::string_view key) const {
    const std::uint64_t count = read(values_ - width_, width_);
    const std::uint64_t key_width = read(values_ - 2 * width_, width_);
    const std::uint64_t keys = follow(values_ - 3 * width_, width_);
    for (std::uint64_t i = 0; i < count; ++i) {
      const std::string_view name = bytes_.substr(follow(keys + i * key_width, key_width));
      if (!name.starts_with(key) || !name.substr(key.size()).starts_with('\0')) continue;
      const std::uint64_t bits = read(values_ + i * width_, width_);
      const std::uint64_t type = read(values_ + count * width_ + i, 1) >> 2;
      const std::uint64_t unused = 64 - 8 * width_;
      if (type == int_type) return static_cast<double>(static_cast<std::int64_t>(bits << unused) >> unused);
      if (type == uint_type || type == bool_type) return static_cast<double>(bits);
      check(type == float_type && width_ >= 4);
      return width_ == 4 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits)) : std::bit_cast<double>(bits);
    }
    return std::nullopt;
  }

 private:
  enum Type : std::uint8_t { int_type = 1, uint_type = 2, float_type = 3, map_type = 9, bool_type = 26 };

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
