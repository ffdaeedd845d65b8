#pragma once

// Strided matrices in memory, and the runs of evenly spaced rows in a view.

#include <algorithm>
#include <cstddef>

#include "nnrt/backends/cpu/simd/intrinsics.hpp"
#include "nnrt/core/view.hpp"
#include "nnrt/eval/expression.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// Elements in memory, by row and column. `pitch` is the distance from one row to the next, and `stride` from one
/// column to the next. Both count elements, and a distance of 0 repeats the same ones.
struct Matrix {
  std::byte* data;
  DType dtype;
  Index pitch;
  Index stride;

  Matrix(const void* first, DType type, Index row_stride, Index column_stride = 1)
      : data(static_cast<std::byte*>(const_cast<void*>(first))),
        dtype(type),
        pitch(row_stride),
        stride(column_stride) {}

  Matrix from(Index row, Index column) const {
    return {data + (row * pitch + column * stride) * size_of(dtype), dtype, pitch, stride};
  }
  Matrix transposed() const { return {data, dtype, stride, pitch}; }
  bool dense(Index rows, Index columns) const {
    return (columns == 1 || stride == 1) && (rows == 1 || pitch == columns);
  }

  template <class T>
  T* row(Index index) const {
    return reinterpret_cast<T*>(data) + index * pitch;
  }
};

/// Maps a row-major position in a view to its offset in elements. The positions fall into runs, within each of which
/// the offset grows by `stride()`, so a loop needs `offset` only once for each run.
class Runs {
 public:
  Runs() = default;
  explicit Runs(const View& view) : view_(view.collapsed()) {
    view_.offset = 0;
    if (view_.shape.empty()) view_ = {view.dtype, {1}, {0}};
  }
  /// The axes of `view` from `first` up to, not including, `last`.
  Runs(const View& view, int first, int last)
      : Runs(View{view.dtype, view.shape.slice(first, last), view.strides.slice(first, last)}) {}

  Index count() const { return view_.shape.elements(); }
  Index stride() const { return view_.strides[-1]; }
  bool single() const { return view_.shape.rank() == 1; }
  Index offset(Index index) const { return single() ? index * view_.strides[0] : view_.offset_of(index); }
  /// How many of the `most` elements from `index` on lie in one run.
  Index length(Index index, Index most) const {
    return single() ? most : std::min(most, view_.shape[-1] - index % view_.shape[-1]);
  }

  /// Calls `f(done, length, offset)` for each run of the `count` elements from `first` on, of which `done` came before.
  template <class F>
  NNRT_INLINE void for_each(Index first, Index count, F f) const {
    if (count == 0) return;
    if (single()) return f(Index{0}, count, offset(first));
    // The next run is usually one step along the last axis but one, which needs no division.
    const Index width = view_.shape[-1], height = view_.shape[-2];
    Index x = first % width, y = first / width % height, start = offset(first - x);
    for (Index done = 0; done < count; x = 0) {
      const Index length = std::min(count - done, width - x);
      f(done, length, start + x * stride());
      done += length;
      y = y + 1 < height ? y + 1 : 0;
      start = y > 0 ? start + view_.strides[-2] : offset(first + done);
    }
  }

 private:
  View view_{f32, {1}, {0}};
};

/// Calls `f` with an unsigned integer as large as an element of `type`.
template <class F>
void with_size_of(DType type, F f) {
  switch (size_of(type)) {
    case 1: return f(std::uint8_t{});
    case 2: return f(std::uint16_t{});
    case 4: return f(std::uint32_t{});
    default: return f(std::uint64_t{});
  }
}

/// One element of any integer type.
inline Index integer_at(const std::byte* data, DType type, Index index) {
  return with_element(type, [&]<class T>(T) { return convert<Index>(reinterpret_cast<const T*>(data)[index]); });
}

/// A number as one element of `type`, for use as a matrix with strides of 0.
class Repeated {
 public:
  Repeated(Scalar value, DType type) : type_(type) {
    with_element(type, [&]<class T>(T) { store(bytes_, value.as<T>()); });
  }
  operator Matrix() const { return {bytes_, type_, 0, 0}; }

 private:
  alignas(8) std::byte bytes_[8] = {};
  DType type_;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
