#pragma once

// A depthwise convolution and the 1 x 1 (pointwise) convolution that follows it, a band of lines at a time:
//
//     x --Depthwise--> band --Gemm--> output
//
// Each thread has one band, which it fills and then multiplies. The image between the two layers is never stored whole,
// and the band is small enough to stay in the cache.

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "nnrt/backends/cpu/kernels/depthwise.hpp"
#include "nnrt/backends/cpu/kernels/gemm.hpp"
#include "nnrt/runtime/separable_parts.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

class Separable {
 public:
  /// Each band reads all the pointwise filters, so joining the layers pays only if those stay in the cache, the image
  /// is large, and it has a band for every thread.
  static Message refuses(const Cpu::Device& device, const op::Separable& op, const Task& task) {
    const SeparablePart depthwise = SeparableParts(op, task).depthwise;
    const View& image = depthwise.task.output;
    const bool pays = task.inputs[1].type().bytes() <= most_filter_bytes && image.type().bytes() >= band_bytes &&
                      lines_of(image) >= line_multiple * device.threads();
    return pays && Depthwise::suits(op.depthwise, depthwise.task) ? Message{}
                                                                  : Message::of("its layers are quicker apart");
  }

  Separable(Preparation<Cpu>& preparation, const op::Separable& op, const Task& task)
      : Separable(preparation, SeparableParts(op, task)) {}

  Index scratch_bytes() const { return bands_offset() + bands_bytes_; }

  KernelInfo describe() const {
    return {text(depthwise_.describe().kernel, ", then ", pointwise_.describe().kernel, ", in bands of ", band_lines_)};
  }

  void bind(const Bindings<Cpu>& bindings) {
    // A run may bind again, and must not allocate.
    std::array<Address<Cpu>, op::Conv::max_inputs + max_side_operands> chosen;
    const auto operands = [&](const std::vector<std::size_t>& indices, const Address<Cpu>& input) {
      chosen[0] = input;
      for (std::size_t i = 1; i < indices.size(); ++i) chosen[i] = bindings.operands[indices[i]];
      return std::span(chosen).first(indices.size());
    };
    const Address<Cpu> bands = bindings.scratch + bands_offset();
    depthwise_.bind({operands(depthwise_operands_, bindings.operands[0]), bands, bindings.scratch});
    pointwise_.bind(
        {operands(pointwise_operands_, bands), bindings.output, bindings.scratch + depthwise_.scratch_bytes()});
  }

  void enqueue(Cpu::Device& device) const {
    Team& team = device.team();
    const Index cycles = band_lines_ * (depthwise_.line_cycles() + width_ * pointwise_.row_cycles());
    team.split(ceil_div(lines_, band_lines_), cycles, [&](Index first, Index last, int thread) {
      const Index band_row = thread * band_lines_ * width_;
      for (Index line = first * band_lines_; line < std::min(last * band_lines_, lines_); line += band_lines_) {
        const Index count = std::min(band_lines_, lines_ - line);
        depthwise_.filter_lines(line, count, band_row, thread);
        pointwise_.multiply_rows(band_row, count * width_, line * width_, thread);
      }
    });
  }

 private:
  static constexpr Index most_filter_bytes = 192 * 1024;
  static constexpr Index band_bytes = 48 * 1024;
  static constexpr Index line_multiple = 3;  ///< gives whole tiles of rows if the width is even

  static Index lines_of(const View& image) { return image.shape[0] * image.shape[1]; }

  Separable(Preparation<Cpu>& preparation, const SeparableParts& parts)
      : depthwise_(make<Depthwise>(preparation, parts.depthwise)),
        pointwise_(make<Gemm>(preparation, parts.pointwise)),
        depthwise_operands_(parts.depthwise.operands),
        pointwise_operands_(parts.pointwise.operands) {
    const View& image = parts.depthwise.task.output;
    width_ = image.shape[2];
    lines_ = lines_of(image);
    const Index threads = preparation.device().threads();
    const Index line_bytes = width_ * image.columns() * size_of(image.dtype);
    // Every thread gets the same number of bands.
    const Index bands = round_up(ceil_div(lines_ * line_bytes, band_bytes), threads);
    band_lines_ = round_up(ceil_div(lines_, bands), line_multiple);
    bands_bytes_ = threads * band_lines_ * line_bytes;
  }

  template <class Method>
  static Method make(const Preparation<Cpu>& whole, const SeparablePart& part) {
    Preparation<Cpu> preparation = whole.on_operands(part.operands);
    return Method(preparation, part.conv, part.task);
  }

  Index bands_offset() const { return depthwise_.scratch_bytes() + pointwise_.scratch_bytes(); }

  // Both take the bands, one after another, for the image between them.
  Depthwise depthwise_;
  Gemm pointwise_;
  std::vector<std::size_t> depthwise_operands_;
  std::vector<std::size_t> pointwise_operands_;
  Index width_ = 0;
  Index lines_ = 0;
  Index band_lines_ = 0;
  Index bands_bytes_ = 0;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
