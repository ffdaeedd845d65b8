#pragma once

// Writes nnrt's types, conversions, loads and stores as OpenCL C text, for generated code and macros.
//
// Each `DType` has a stored type, as it lies in memory, and a number type, in which kernels compute with it. An f16 is
// stored as ushort and computed as float, for example. `lanes` is the width of a vector, and 1 for a scalar.

#include <algorithm>
#include <string>
#include <string_view>

#include "nnrt/core/view.hpp"

namespace nnrt::detail::opencl {

inline std::string lanes_suffix(int lanes) { return lanes == 1 ? "" : text(lanes); }

/// The stored type. Halves are ushort and doubles are ulong, so that neither needs an extension.
inline std::string stored_type(DType dtype, int lanes = 1) {
  return text(traits_of(dtype).opencl, lanes_suffix(lanes));
}

inline std::string number_type(DType dtype, int lanes = 1) { return stored_type(compute_type(dtype), lanes); }

/// Text that converts a value of the stored type to the number type. `to_stored` does the reverse.
inline std::string to_number(DType dtype, int lanes, std::string_view stored) {
  if (dtype == f64) return text("from_double", lanes_suffix(lanes), "(", stored, ")");
  return text(dtype == f16 ? "widen" + lanes_suffix(lanes) : "convert_" + number_type(dtype, lanes), "(", stored, ")");
}
inline std::string to_stored(DType dtype, int lanes, std::string_view number) {
  if (dtype == f64) return text("to_double", lanes_suffix(lanes), "(", number, ")");
  return text(dtype == f16 ? "narrow" + lanes_suffix(lanes) : "convert_" + stored_type(dtype, lanes), "(", number, ")");
}

/// Whether a work-item that adds `terms` values must do so in blocks to stay accurate: see LONG_SUM in common.cl.
inline bool is_long_sum(DType dtype, std::int64_t terms) { return is_float(dtype) && terms > 512; }

/// The elements in 16 bytes, which is the most that one aligned access moves.
inline int widest(DType dtype) { return static_cast<int>(16 / size_of(dtype)); }

/// Whether every vector of `lanes` that starts on a multiple of `lanes` along the last axis is aligned.
inline bool is_aligned(const View& view, int lanes) {
  const int unit = std::min(lanes, widest(view.dtype));
  for (int axis = 0; axis < view.shape.rank() - 1; ++axis) {
    if (view.shape[axis] != 1 && view.strides[axis] % unit != 0) return false;
  }
  return view.offset % unit == 0;
}

/// Text that loads `lanes` elements from `pointer` as numbers. An aligned load uses a pointer cast, which tells a GPU's
/// compiler that one wide access will do; vloadn promises no such alignment. One of over 16 bytes is split in halves.
inline std::string load(DType dtype, int lanes, bool aligned, std::string_view pointer) {
  if (lanes > 1 && !aligned) return to_number(dtype, lanes, text("vload", lanes, "(0, ", pointer, ")"));
  if (lanes <= widest(dtype))
    return to_number(dtype, lanes, text("*(global const ", stored_type(dtype, lanes), "*)(", pointer, ")"));
  return text("(", number_type(dtype, lanes), ")(", load(dtype, lanes / 2, true, pointer), ", ",
              load(dtype, lanes / 2, true, text(pointer, " + ", lanes / 2)), ")");
}

/// Statements that convert `number` and store it at `pointer`, in the same ways.
inline std::string store(DType dtype, int lanes, bool aligned, std::string_view pointer, std::string_view number) {
  const std::string value = to_stored(dtype, lanes, number);
  if (lanes > 1 && !aligned) return text("vstore", lanes, "(", value, ", 0, ", pointer, ");");
  if (lanes <= widest(dtype)) return text("*(global ", stored_type(dtype, lanes), "*)(", pointer, ") = ", value, ";");
  return text(store(dtype, lanes / 2, true, pointer, text(number, ".lo")), " ",
              store(dtype, lanes / 2, true, text(pointer, " + ", lanes / 2), text(number, ".hi")));
}

/// Text for one component of a vector, such as "result.s2".
inline std::string lane_of(std::string_view vector, int lanes, int lane) {
  return lanes == 1 ? std::string(vector) : text(vector, ".s", std::string_view(&"0123456789abcdef"[lane], 1));
}

}  // namespace nnrt::detail::opencl
