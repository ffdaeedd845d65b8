#pragma once

// What the kernels that use cl/hopper.cl need from the host.

#include <string>

#include "nnrt/backends/opencl/kernels/launch.hpp"

namespace nnrt::detail::opencl {

/// Lets a kernel use WGMMA and WGMMA_HELD with `columns` columns. The instruction names each of a work-item's sums, and
/// numbers its other operands after them, which the preprocessor cannot spell.
inline void define_wgmma(Launch& launch, std::int64_t columns, DType sum_type = f32) {
  const std::int64_t sums = columns / 2;
  const auto list = [](std::int64_t first, std::int64_t count, std::string_view before, std::string_view after) {
    std::string all;
    for (std::int64_t i = first; i < first + count; ++i) all += text(i == first ? "" : ", ", before, i, after);
    return all;
  };
  launch
      .define(text("SUMS_", columns, "(sums)"),
              list(0, sums, is_float(sum_type) ? "\"+f\"((sums)[" : "\"+r\"((sums)[", "])"))
      .define(text("SUM_LIST_", columns), "\"{", list(0, sums, "%", ""), "}\"")
      .define(text("TILE_OPERANDS_", columns), "\"", list(sums, 2, "%", ""), "\"")
      .define(text("HELD_OPERANDS_", columns), "\"{", list(sums, 4, "%", ""), "}, %", sums + 4, "\"");
}

}  // namespace nnrt::detail::opencl
