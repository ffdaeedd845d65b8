#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "nnrt/core/view.hpp"

// nnrt's types, loads and stores, spelt in OpenCL C.

namespace nnrt::detail::opencl {

inline std::string lanes_suffix(int lanes) { return lanes == 1 ? "" : text(lanes); }

/// How `dtype` is stored. Halves are ushort, and doubles ulong.
inline std::string stored_type(DType dtype, int lanes = 1) {
  return text(traits_of(dtype).opencl, lanes_suffix(lanes));
}

inline std::string number_type(DType dtype, int lanes = 1) { return stored_type(compute_type(dtype), lanes); }

/// A stored value as a number, and back.
inline std::string to_number(DType dtype, int lanes, std::string_view stored) {
  if (dtype == f64) return text("from_double", lanes_suffix(lanes), "(", stored, ")");
  return text(dtype == f16 ? "widen" + lanes_suffix(lanes) : "convert_" + number_type(dtype, lanes), "(", stored, ")");
}
inline std::string to_stored(DType dtype, int lanes, std::string_view number) {
  if (dtype == f64) return text("to_double", lanes_suffix(lanes), "(", number, ")");
  return text(dtype == f16 ? "narrow" + lanes_suffix(lanes) : "convert_" + stored_type(dtype, lanes), "(", number, ")");
}

/// Whether one work-item adds so many floats that it must do so in blocks: see LONG_SUM in common.cl.
inline bool is_long_sum(DType dtype, std::int64_t terms) { return is_float(dtype) && terms > 512; }

/// The most elements that one aligned access moves.
inline int widest(DType dtype) { return static_cast<int>(16 / size_of(dtype)); }

/// Whether every vector of `lanes` that starts on a multiple of `lanes` along the last axis is aligned.
inline bool is_aligned(const View& view, int lanes) {
  const int unit = std::min(lanes, widest(view.dtype));
  for (int axis = 0; axis < view.shape.rank() - 1; ++axis) {
    if (view.shape[axis] != 1 && view.strides[axis] % unit != 0) return false;
  }
  return view.offset % unit == 0;
}

/// The numbers at `pointer`. Only a cast tells a GPU's compiler that one access will do; vloadn promises no alignment.
inline std::string load(DType dtype, int lanes, bool aligned, std::string_view pointer) {
  if (lanes > 1 && !aligned) return to_number(dtype, lanes, text("vload", lanes, "(0, ", pointer, ")"));
  if (lanes <= widest(dtype))
    return to_number(dtype, lanes, text("*(global const ", stored_type(dtype, lanes), "*)(", pointer, ")"));
  return text("(", number_type(dtype, lanes), ")(", load(dtype, lanes / 2, true, pointer), ", ",
              load(dtype, lanes / 2, true, text(pointer, " + ", lanes / 2)), ")");
}

inline std::string store(DType dtype, int lanes, bool aligned, std::string_view pointer, std::string_view number) {
  const std::string value = to_stored(dtype, lanes, number);
  if (lanes > 1 && !aligned) return text("vstore", lanes, "(", value, ", 0, ", pointer, ");");
  if (lanes <= widest(dtype)) return text("*(global ", stored_type(dtype, lanes), "*)(", pointer, ") = ", value, ";");
  return text(store(dtype, lanes / 2, true, pointer, text(number, ".lo")), " ",
              store(dtype, lanes / 2, true, text(pointer, " + ", lanes / 2), text(number, ".hi")));
}

inline std::string lane_of(std::string_view vector, int lanes, int lane) {
  return lanes == 1 ? std::string(vector) : text(vector, ".s", std::string_view(&"0123456789abcdef"[lane], 1));
}

}  // namespace nnrt::detail::opencl
