#pragma once

// Embeds each file of glsl/ as a string, with no build step.
//
// A shader file opens and closes a C++ raw string, each inside an `#ifndef` block that GLSL skips, so it is valid in
// both languages. The string therefore starts with a stray `#endif` and ends with an open `#ifndef`. The "#if 1" and
// "#endif" round each include balance those.

#include <string_view>

namespace nnrt::detail::gles::source {

// clang-format off
inline constexpr std::string_view common = "#if 1\n"
#include "nnrt/glsl/common.comp"
    "#endif\n";
inline constexpr std::string_view functions = "#if 1\n"
#include "nnrt/glsl/functions.comp"
    "#endif\n";
inline constexpr std::string_view elementwise = "#if 1\n"
#include "nnrt/glsl/elementwise.comp"
    "#endif\n";
inline constexpr std::string_view window = "#if 1\n"
#include "nnrt/glsl/window.comp"
    "#endif\n";
inline constexpr std::string_view product = "#if 1\n"
#include "nnrt/glsl/product.comp"
    "#endif\n";
inline constexpr std::string_view depthwise = "#if 1\n"
#include "nnrt/glsl/depthwise.comp"
    "#endif\n";
inline constexpr std::string_view pool = "#if 1\n"
#include "nnrt/glsl/pool.comp"
    "#endif\n";
inline constexpr std::string_view resample = "#if 1\n"
#include "nnrt/glsl/resample.comp"
    "#endif\n";
inline constexpr std::string_view lines = "#if 1\n"
#include "nnrt/glsl/lines.comp"
    "#endif\n";
// clang-format on

}  // namespace nnrt::detail::gles::source
