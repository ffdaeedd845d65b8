#pragma once

// Turns a tensor that a TFLite file stores in its sparse format into a dense one.

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "nnrt/core/tensor.hpp"
#include "nnrt/core/view.hpp"
#include "nnrt/io/tflite/table.hpp"

namespace nnrt::detail::tflite {

/// Expands a sparse tensor. Its axes, some of them split into blocks, are stored as nested levels; a level is dense, or
/// lists the entries that it has under each entry of the level above.
class Densifier {
 public:
  Densifier(const Table& sparsity, const TensorType& type, std::string_view values)
      : dense_(type.dtype, type.shape), values_(values) {
    const std::vector<std::int32_t> order = sparsity.list<std::int32_t>(traversal_order);
    const std::vector<std::int32_t> blocked = sparsity.list<std::int32_t>(block_map);
    const auto rank = static_cast<std::size_t>(type.shape.rank());
    check(blocked.size() <= rank && order.size() == rank + blocked.size() &&
          sparsity.count(dim_metadata) == order.size());
    const Dims strides = View::dense(type).strides;
    Dims block = Dims::filled(type.shape.rank(), 1);
    levels_.resize(order.size());
    for (std::size_t i = order.size(); i-- > 0;) {
      const Table stored = sparsity.at(dim_metadata, i);
      Level& level = levels_[i];
      level = {stored.byte(format) == 0, stored.integer(dense_size), 0, numbers(stored, array_segments_type),
               numbers(stored, array_indices_type)};
      const auto entry = static_cast<std::size_t>(order[i]);
      check(entry < order.size() && (entry < rank) == (i < rank));
      const auto axis = entry < rank ? order[i] : blocked[entry - rank];
      check(axis >= 0 && axis < type.shape.rank());
      const std::int64_t room = type.shape[axis] / block[axis];
      if (entry < rank && !level.dense) level.size = room;
      check(level.size > 0 && level.size <= room);
      level.stride = strides[axis] * block[axis];
      block[axis] *= level.size;
    }
    walk(0, 0, 0);
  }

  const Tensor& result() const { return dense_; }

 private:
  // The numbers of the fields in the schema's tables `SparsityParameters` and `DimensionMetadata`.
  enum { traversal_order, block_map, dim_metadata };
  enum { format, dense_size, array_segments_type, array_indices_type = 4 };

  struct Level {
    bool dense = true;
    std::int64_t size = 0;
    std::int64_t stride = 0;
    std::vector<std::int32_t> segments;
    std::vector<std::int32_t> indices;
  };

  static void check(bool sound) {
    if (!sound) throw Error(ErrorCode::invalid_model, "the indices of a sparse tensor do not suit its shape or data");
  }

  /// Reads a union of vectors. `field` holds its tag (1 for i32, 2 for u16, 3 for u8), and the next field the vector.
  static std::vector<std::int32_t> numbers(const Table& level, int field) {
    const Table vector = level.table(field + 1);
    const auto widen = [](const auto& narrow) { return std::vector<std::int32_t>(narrow.begin(), narrow.end()); };
    if (level.byte(field) == 1) return vector.list<std::int32_t>(0);
    return level.byte(field) == 2 ? widen(vector.list<std::uint16_t>(0)) : widen(vector.list<std::uint8_t>(0));
  }

  /// `entry` counts the entries of the level above, and `position` is where that one starts in the dense tensor.
  void walk(std::size_t depth, std::int64_t entry, std::int64_t position) {
    if (depth == levels_.size()) {
      const std::int64_t size = size_of(dense_.dtype());
      check(entry < std::ssize(values_) / size);
      std::copy_n(values_.data() + entry * size, size, reinterpret_cast<char*>(dense_.data().get()) + position * size);
      return;
    }
    const Level& level = levels_[depth];
    if (level.dense) {
      for (std::int64_t i = 0; i < level.size; ++i)
        walk(depth + 1, entry * level.size + i, position + i * level.stride);
      return;
    }
    check(entry + 1 < std::ssize(level.segments));
    const std::int64_t first = level.segments[entry];
    const std::int64_t last = level.segments[entry + 1];
    check(first >= 0 && first <= last && last <= std::ssize(level.indices) && last - first <= level.size);
    for (std::int64_t i = first; i < last; ++i) {
      check(level.indices[i] >= 0 && level.indices[i] < level.size);
      walk(depth + 1, i, position + level.indices[i] * level.stride);
    }
  }

  Tensor dense_;
  std::string_view values_;
  std::vector<Level> levels_;
};

}  // namespace nnrt::detail::tflite
