#pragma once

// Reaches the instructions of NVIDIA's Hopper GPUs, which the driver's OpenCL C compiler does not offer.
//
// That compiler targets sm_90, and `wgmma` needs sm_90a. But the driver gives a program's binary as PTX text, and
// takes such text back. So cl/hopper.cl writes those instructions as comments, and such a program is built twice:
//
//     OpenCL C --build--> PTX for sm_90 --uncover--> PTX for sm_90a --build as a binary--> the program
//
// This is how the driver behaves, and not a promise, so `Context::runs_wgmma` tries it on a small program first.

#include <string>
#include <string_view>

namespace nnrt::detail::opencl {

/// Whether a program's source includes cl/hopper.cl.
inline bool has_covered_lines(std::string_view source) { return source.find("\"//@ ") != std::string_view::npos; }

/// Rewrites the PTX of a program with one covered kernel. Returns nothing if the binary is not such PTX for sm_90.
///
///     //@ TEXT                  becomes TEXT
///     //@ entry DIRECTIVE       moves to the kernel's heading
///     exit; // while covered    is removed
inline std::string uncover(std::string ptx) {
  constexpr auto none = std::string::npos;
  const auto replace = [&](std::string_view old, std::string_view with) {
    int count = 0;
    for (std::size_t at = 0; (at = ptx.find(old, at)) != none; at += with.size(), ++count)
      ptx.replace(at, old.size(), with);
    return count;
  };
  constexpr std::string_view marker = "//@ entry ";
  constexpr std::string_view early_exit = "exit; // while covered";
  std::string directives;
  for (std::size_t at = 0; (at = ptx.find(marker, at)) != none;) {
    const std::size_t length = ptx.find('\n', at) - at;
    directives += "\n" + ptx.substr(at, length).substr(marker.size());
    ptx.erase(at, length);
  }
  const std::size_t body = ptx.find("\n{", ptx.rfind(".entry ", ptx.find(early_exit)));
  if (body == none) return {};
  ptx.insert(body, directives);
  replace("//@ ", "");
  const bool known = replace(".target sm_90", ".target sm_90a") == 1 && replace(early_exit, "") == 1;
  return known ? ptx : std::string();
}

}  // namespace nnrt::detail::opencl
