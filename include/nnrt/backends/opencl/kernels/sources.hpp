#pragma once

// Declares the text of each file of cl/. The definitions are in sources-inl.hpp, which the compiled library builds on
// its own, so that a change to a kernel recompiles nothing else. A new kernel file needs an entry in both headers.

#include <string_view>

namespace nnrt::detail::opencl::source {

extern const std::string_view common, ptx, elementwise, pack, product, product_blocked, product_tiled, nvidia,
    product_mma, hopper, product_wgmma, depthwise, winograd, attention, attention_single, attention_tiled,
    attention_cached, attention_token, attention_mma, attention_wgmma, lines, group_norm, image, movement,
    product_packed, ranking, recurrent_cells, recurrent, recurrent_resident, delay;
// These need an extension, or use one where the device has it.
extern const std::string_view dot, sub_groups, product_row;

}  // namespace nnrt::detail::opencl::source

#ifndef NNRT_COMPILED
#include "nnrt/backends/opencl/kernels/sources-inl.hpp"
#endif
