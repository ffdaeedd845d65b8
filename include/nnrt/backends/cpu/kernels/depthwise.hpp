#pragma once

// Depthwise convolution, in which each channel has one filter of its own.
//
// A vector holds neighbouring channels of one pixel. The kernel keeps the sums of a strip of 8 output pixels in
// registers, and goes through the input lines under them. Neighbouring windows overlap, so for a width of 3 each input
// pixel is loaded once and added to up to three sums:
//
//     input pixels   0 1 2 3 4 ...
//     sum 0          a b c            a, b and c are the taps
//     sum 1            a b c
//     sum 2              a b c
//
// Pixels in the padding are skipped, so the image is never copied.

#include <algorithm>
#include <string>

#include "nnrt/backends/cpu/kernels/packing.hpp"
#include "nnrt/backends/cpu/kernels/product_base.hpp"
#include "nnrt/backends/cpu/kernels/sliding.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

class Depthwise : public ProductBase {
 public:
  static bool suits(const op::Conv& op, const Task& task) {
    const Shape& filter = task.inputs[1].shape;
    return op.groups > 1 && filter[0] == op.groups && filter[-1] == 1 &&
           (is_float(task.inputs[0].dtype) || multiplies_bytes(op, task));
  }

  Depthwise(Preparation<Cpu>& preparation, const op::Conv& op, const Task& task)
      : ProductBase(split_epilogue(preparation, task)),
        sliding_(op.window, task.inputs[0], task.output.shape),
        filters_{task.inputs[1].dtype, op.groups, op.window.taps(), op.weight_zero},
        input_zero_(op.input_zero),
        kernel_(task.inputs[0].dtype == f32  ? kernel_for<float>(op.window)
                : task.inputs[0].dtype == i8 ? kernel_for<std::int8_t>(op.window)
                                             : kernel_for<std::uint8_t>(op.window)) {
    prepare_weights(preparation, task, op.name, filters_);
  }

  KernelInfo describe() const { return {text("depthwise ", filters_.dtype, " ", strip, "x", lanes)}; }

  void enqueue(Cpu::Device& device) const {
    const std::byte* filters = weights(device.team(), filters_);
    const Index width = sliding_.out[2];
    const Index channels = filters_.channels;
    const Index depth = panel_width(channels, spare_elements / strip);
    const Index span = spare_elements / depth / strip * strip;
    const Index cycles = width * ceil_div(channels, lanes) * (filters_.taps + 4 * epilogue().cycles());
    device.team().split(sliding_.lines(), cycles, [&](Index first, Index last, int) {
      alignas(64) std::byte sums[spare_elements * 4];
      for (Index index = first; index < last; ++index) {
        const Sliding::Line line = sliding_.line(index);
        for (Index x = 0; x < width; x += span) {
          for (Index channel = 0; channel < channels; channel += depth) {
            const Tile tile{index * width + x, channel, std::min(span, width - x), std::min(depth, channels - channel)};
            const Matrix spare = OutputStage::spare(sums, compute_type(filters_.dtype), tile.columns);
            (this->*kernel_)(line, x, tile, filters, sink(tile.row, channel, spare));
            finish(tile, spare);
          }
        }
      }
    });
  }

 private:
  static constexpr int strip = 8;
  static constexpr Index spare_elements = 2048;

  /// The packed weights, [vectors of channels, taps, lanes]. Integers have their zero point subtracted.
  struct Filters {
    DType dtype;
    Index channels, taps, zero;

    Index bytes() const { return round_up(channels, lanes) * taps * 4; }
    std::string form() const { return text("depthwise ", zero); }

    void pack(Team&, const std::byte* from, std::byte* to) const {
      std::fill_n(to, bytes(), std::byte{});
      for (Index i = 0; i < channels * taps; ++i) {
        const Index channel = i / taps;
        store(to + ((channel / lanes * taps + i % taps) * lanes + channel % lanes) * 4,
              dtype == f32 ? load_as<std::int32_t>(from + i * 4)
                           : short_factor(static_cast<std::int32_t>(integer_at(from, dtype, i) - zero)));
      }
    }
  };

  static NNRT_INLINE Floats accumulate(Floats sum, Floats x, Floats w) { return multiply_add(x, w, sum); }
  static NNRT_INLINE Ints accumulate(Ints sum, Ints x, Ints w) { return add_short_product(sum, x, w); }

  /// Sums one tile, which is part of an output line from pixel `first_x` on. It handles `Taps` neighbouring taps at a
  /// time. If `Taps` is 1, it ignores `Stride` and works for any window.
  template <class T, int Taps, int Stride>
  void convolve(const Sliding::Line& line, Index first_x, Tile tile, const std::byte* filters, Sink sink) const {
    using V = VectorOf<T>;
    constexpr int loads = (strip - 1) * Stride + Taps;
    const op::Window& window = sliding_.window;
    const Index width = sliding_.in[2];
    const Index pitch = sliding_.pitch;
    const Index spacing = Taps == 1 ? window.stride[2] : 1;
    const Ints zero = splat(input_zero_);
    for (Index x = 0; x < tile.rows; x += strip) {
      const Index origin = (first_x + x) * window.stride[2] - window.before[2];
      for (Index c = 0; c < tile.columns; c += lanes) {
        const Index count = lanes_for(tile.columns - c);
        const T* image = input<T>(0) + tile.column + c;
        const std::byte* filter = filters + (tile.column + c) * filters_.taps * 4;
        V start = {};
        if constexpr (std::same_as<T, float>) start = sink.start(c, count);
        V sums[strip];
        NNRT_UNROLL for (V& sum : sums) sum = start;

        sliding_.for_each_input_line(
            line, [&](Index offset, Index first_tap) __attribute__((always_inline)) {
              for (Index tap = 0; tap < (Taps == 1 ? window.size[2] : Taps); tap += Taps) {
                V w[Taps];
                NNRT_UNROLL for (int k = 0; k < Taps; ++k) w[k] =
                    load_as<V>(filter + (first_tap + tap + k) * vector_bytes);
                Index at = origin + tap * window.dilation[2];
                Index element = offset + at * pitch;
                NNRT_UNROLL for (int i = 0; i < loads; ++i, at += spacing, element += spacing * pitch) {
                  if (static_cast<std::uint64_t>(at) >= static_cast<std::uint64_t>(width)) [[unlikely]]
                    continue;
                  if (sizeof(T) == 4 && Stride == 2) prefetch(image, element + 2 * strip * pitch);
                  V value = load(image + element, count);
                  if constexpr (!std::same_as<T, float>) value -= zero;
                  NNRT_UNROLL for (int k = 0; k < Taps; ++k) {
                    const int pixel = (i - k) / Stride;
                    if (i >= k && (i - k) % Stride == 0 && pixel < strip)
                      sums[pixel] = accumulate(sums[pixel], value, w[k]);
                  }
                }
              }
            });
        NNRT_UNROLL for (int pixel = 0; pixel < strip; ++pixel) {
          if (x + pixel < tile.rows) sink.put(x + pixel, c, sums[pixel], count);
        }
      }
    }
  }
  using Kernel = void (Depthwise::*)(const Sliding::Line&, Index, Tile, const std::byte*, Sink) const;

  template <class T>
  static Kernel kernel_for(const op::Window& window) {
    const auto is = [&](Index size, Index stride) {
      return window.size[2] == size && window.stride[2] == stride && window.dilation[2] == 1;
    };
    return is(3, 1)   ? &Depthwise::convolve<T, 3, 1>
           : is(3, 2) ? &Depthwise::convolve<T, 3, 2>
                      : &Depthwise::convolve<T, 1, 1>;
  }

  Sliding sliding_;
  Filters filters_;
  std::int32_t input_zero_;
  Kernel kernel_;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
