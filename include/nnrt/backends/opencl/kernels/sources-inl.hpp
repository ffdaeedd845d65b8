#pragma once

// Embeds each file of cl/ as a string, with no build step.
//
// A kernel file opens and closes a C++ raw string, each inside an `#ifndef` block that OpenCL C skips, so it is valid
// in both languages. The string therefore starts with a stray `#endif` and ends with an open `#ifndef`. The "#if 1" and
// "#endif" round each include balance those.

#include "nnrt/backends/opencl/kernels/sources.hpp"
#include "nnrt/core/build.hpp"

namespace nnrt::detail::opencl::source {

// clang-format off
NNRT_FUNC constexpr std::string_view common = "#if 1\n"
#include "nnrt/cl/common.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view ptx = "#if 1\n"
#include "nnrt/cl/ptx.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view elementwise = "#if 1\n"
#include "nnrt/cl/elementwise.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view pack = "#if 1\n"
#include "nnrt/cl/pack.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view product = "#if 1\n"
#include "nnrt/cl/product.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view product_blocked = "#if 1\n"
#include "nnrt/cl/product_blocked.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view product_tiled = "#if 1\n"
#include "nnrt/cl/product_tiled.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view dot = "#if 1\n"
#include "nnrt/cl/dot.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view sub_groups = "#if 1\n"
#include "nnrt/cl/sub_groups.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view product_row = "#if 1\n"
#include "nnrt/cl/product_row.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view nvidia = "#if 1\n"
#include "nnrt/cl/nvidia.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view product_mma = "#if 1\n"
#include "nnrt/cl/product_mma.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view hopper = "#if 1\n"
#include "nnrt/cl/hopper.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view product_wgmma = "#if 1\n"
#include "nnrt/cl/product_wgmma.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view depthwise = "#if 1\n"
#include "nnrt/cl/depthwise.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view winograd = "#if 1\n"
#include "nnrt/cl/winograd.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view attention = "#if 1\n"
#include "nnrt/cl/attention.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view attention_single = "#if 1\n"
#include "nnrt/cl/attention_single.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view attention_tiled = "#if 1\n"
#include "nnrt/cl/attention_tiled.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view attention_cached = "#if 1\n"
#include "nnrt/cl/attention_cached.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view attention_token = "#if 1\n"
#include "nnrt/cl/attention_token.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view attention_mma = "#if 1\n"
#include "nnrt/cl/attention_mma.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view attention_wgmma = "#if 1\n"
#include "nnrt/cl/attention_wgmma.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view lines = "#if 1\n"
#include "nnrt/cl/lines.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view group_norm = "#if 1\n"
#include "nnrt/cl/group_norm.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view image = "#if 1\n"
#include "nnrt/cl/image.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view movement = "#if 1\n"
#include "nnrt/cl/movement.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view product_packed = "#if 1\n"
#include "nnrt/cl/product_packed.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view ranking = "#if 1\n"
#include "nnrt/cl/ranking.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view recurrent_cells = "#if 1\n"
#include "nnrt/cl/recurrent_cells.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view recurrent = "#if 1\n"
#include "nnrt/cl/recurrent.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view recurrent_resident = "#if 1\n"
#include "nnrt/cl/recurrent_resident.cl"
    "#endif\n";
NNRT_FUNC constexpr std::string_view delay = "#if 1\n"
#include "nnrt/cl/delay.cl"
    "#endif\n";
// clang-format on

}  // namespace nnrt::detail::opencl::source
