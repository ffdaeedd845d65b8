#pragma once

// Keeps a large matrix of 8-bit weights at a byte each where the micro-kernel multiplies 16-bit integers, as it does on
// a processor with no dot product of bytes. A language model would otherwise take twice the memory of its file.
//
// The layout is that of packing.hpp, with each weight cut to a byte. A panel is widened just before it is used.

#include <algorithm>
#include <string>
#include <vector>

#include "nnrt/backends/cpu/kernels/packing.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

class BytePanels {
 public:
  /// Whether the weights fit signed bytes once their zero point is subtracted, and are too many for the cache anyway.
  static bool suit(const Arithmetic& arithmetic, const Panels& panels, DType dtype) {
    return arithmetic.input == i16 && arithmetic.weight_shift == (dtype == u8 ? 128 : 0) && panels.matrices() == 1 &&
           panels.bytes() > Panels::cache_bytes;
  }

  explicit BytePanels(const Panels& panels) : panels_(panels), depth_((panels.column_bytes() - start_bytes) / 2) {}

  Index bytes() const { return round_up(panels_.columns(), lanes) * (start_bytes + depth_); }
  Index wide_panel_bytes() const { return panels_.width() * panels_.column_bytes(); }
  std::string form() const { return "bytes of " + panels_.form(); }

  void pack(Team& team, const std::byte* from, std::byte* to) const {
    team.split(panels_.count(), wide_panel_bytes() / 8, [&](Index first, Index last, int) {
      std::vector<std::int32_t> wide(host_size(wide_panel_bytes() / 4));
      for (Index i = first; i < last; ++i) {
        panels_.pack_panel(from, i * panels_.width(), reinterpret_cast<std::byte*>(wide.data()));
        convert_panel(i, {wide.data(), i16, 0}, {to + offset_of(i), i8, 0});
      }
    });
  }

  /// Writes one panel to `to` as the micro-kernel reads it, and returns that.
  const std::byte* widened(const std::byte* packed, Index panel, std::byte* to) const {
    convert_panel(panel, {packed + offset_of(panel), i8, 0}, {to, i16, 0});
    return to;
  }

  /// Where a panel starts in the packed weights.
  Index offset_of(Index panel) const { return panel * panels_.width() * (start_bytes + depth_); }

 private:
  static constexpr Index start_bytes = 4;  ///< of a column's initial sum

  void convert_panel(Index panel, const Matrix& from, const Matrix& to) const {
    const Index width = std::min(panels_.width(), round_up(panels_.columns(), lanes) - panel * panels_.width());
    const Index starts = width * start_bytes;
    std::copy_n(from.data, starts, to.data);
    copy({from.data + starts, from.dtype, 0}, {to.data + starts, to.dtype, 0}, 1, width * depth_);
  }

  Panels panels_;
  Index depth_;  ///< the weights in a column, with its padding
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
