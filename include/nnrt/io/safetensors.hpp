#pragma once

// `read_safetensors`, which gives the weights of a Hugging Face checkpoint.

#include "nnrt/core/hide_macros.inc"

#include <cstddef>
#include <filesystem>
#include <span>

#include "nnrt/core/limits.hpp"
#include "nnrt/core/tensor.hpp"

namespace nnrt {

/// Reads every tensor of a safetensors file. bfloat16 becomes f32.
Weights read_safetensors(std::span<const std::byte> bytes, const Limits& limits = {});
Weights read_safetensors(const std::filesystem::path& path, const Limits& limits = {});

}  // namespace nnrt

#ifndef NNRT_COMPILED
#include "nnrt/io/safetensors-inl.hpp"
#endif

#include "nnrt/core/restore_macros.inc"
