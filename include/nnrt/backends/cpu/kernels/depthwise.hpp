#pragma once

// Depthwise convolution, in which each channel has one filter of its own.
//
// A vector holds neighbouring channels of one pixel. The kernel keeps the sums of a strip of 5 or 8 output pixels in
// registers, and goes through the window one run of neighbouring taps at a time. Neighbouring windows overlap, so for a
// run of 3 each input pixel is loaded once and added to up to three sums:
//
//     input pixels   0 1 2 3 4 ...
//     sum 0          a b c            a, b and c are the taps
//     sum 1            a b c
//     sum 2              a b c
//
// The kernel finds the input pixels through a table of pointers. Those in the padding point to one blank pixel, so the
// image is never copied and the kernel tests no bounds. Bytes go through the window `short_group` runs at a time, since
// one instruction multiplies that many numbers in each lane. A last run that has no partner pairs its own taps.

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
        type_(task.inputs[0].dtype),
        method_(type_ == f32  ? method_for<float>(sliding_)
                : type_ == i8 ? method_for<std::int8_t>(sliding_)
                              : method_for<std::uint8_t>(sliding_)),
        filters_{task.inputs[1].dtype, op.groups, op.window.taps(), method_.run, op.input_zero, op.weight_zero},
        blank_(blank_pixel(op.groups * size_of(type_), op.input_zero)),
        depth_(
            panel_width(op.groups, spare_elements / std::min<Index>(round_up(sliding_.out[2], strip()), 4 * strip()))),
        span_(std::min({spare_elements / depth_ / strip(), max_strips, ceil_div(sliding_.out[2], strip())}) * strip()),
        table_size_(filters_.steps() * filters_.group() * method_.loads),
        tables_(reserve(span_ / strip() * table_size_ * Index{sizeof(Pixel)}, preparation.device().threads())) {
    prepare_weights(preparation, task, op.name, filters_);
  }

  KernelInfo describe() const { return {text("depthwise ", filters_.dtype, " ", strip(), "x", lanes)}; }

  void enqueue(Cpu::Device& device) const {
    pack_varying_weights(device.team(), filters_);
    device.team().split(sliding_.lines(), line_cycles(), [&](Index first, Index last, int thread) {
      filter_lines(first, last - first, first * sliding_.out[2], thread);
    });
  }

  /// A rough cost of one line of the output.
  Index line_cycles() const {
    return sliding_.out[2] * ceil_div(filters_.channels, lanes) * (filters_.taps / 2 + 4 * epilogue().cycles());
  }

  /// Computes `count` lines from line `first` on, and stores their pixels in the output from pixel `row` on.
  void filter_lines(Index first, Index count, Index row, int thread) const {
    const Index width = sliding_.out[2];
    const Index channels = filters_.channels;
    alignas(64) std::byte sums[spare_elements * 4];
    Strip strips[max_strips];
    for (Index index = first; index < first + count; ++index, row += width) {
      const Sliding::Line line = sliding_.line(index);
      const Steps steps = steps_of(line);
      for (Index x = 0; x < width; x += span_) {
        const Index pixels = std::min(span_, width - x);
        locate(line, steps, x, pixels, scratch<Pixel>(tables_, thread), strips);
        for (Index channel = 0; channel < channels; channel += depth_) {
          const Tile tile{row + x, channel, pixels, std::min(depth_, channels - channel)};
          const Matrix spare = OutputStage::spare(sums, compute_type(type_), tile.columns);
          const Sink out = narrowing_sink(tile, spare);
          (this->*method_.kernel)(strips, steps, tile, weights(), out);
          finish(tile, spare, out);
        }
      }
    }
  }

 private:
  static constexpr Index max_strips = 32;
  static constexpr Index spare_elements = 4096;

  using Pixel = const std::byte*;

  /// The input pixels under one strip, as [runs, loads]. Each lies `shift` bytes past its pointer, so that the strips
  /// inside the image can share a table.
  struct Strip {
    const Pixel* pixels;
    Index shift;
  };

  /// The steps that a kernel takes through the window. A step is one run of floats, or `short_group` runs of bytes.
  struct Steps {
    Index first, last;
  };

  /// The packed weights: for each vector of channels, its initial sums and then [steps, taps of a run, lanes]. Integers
  /// have their zero point subtracted, and their initial sums take away what the input's zero point will add.
  struct Filters {
    DType dtype;
    Index channels, taps, run, input_zero, zero;

    Index group() const { return dtype == f32 ? 1 : short_group; }
    Index steps() const { return ceil_div(taps / run, group()); }
    /// Whether the last step is a single run of bytes, whose neighbouring taps share their lanes.
    bool ends_alone() const { return run > 1 && taps / run % group() != 0; }
    Index channel_bytes() const { return (1 + steps() * run) * 4; }
    Index bytes() const { return round_up(channels, lanes) * channel_bytes(); }
    std::string form() const { return text("depthwise ", run, " ", input_zero, " ", zero); }

    void pack(Team&, const std::byte* from, std::byte* to) const {
      using Short = std::conditional_t<short_group == 2, std::int16_t, std::int32_t>;
      std::fill_n(to, bytes(), std::byte{});
      for (Index channel = 0; channel < channels; ++channel) {
        std::byte* start = to + channel / lanes * lanes * channel_bytes() + channel % lanes * 4;
        Index sum = 0;
        for (Index tap = 0; tap < taps; ++tap) {
          const bool alone = ends_alone() && tap >= taps - run;
          const Index place = alone ? tap % run / 2 : tap % run;
          const Index half = alone ? tap % run % 2 : tap / run % group();
          std::byte* word = start + (1 + tap / run / group() * run + place) * vector_bytes;
          if (dtype == f32) {
            store(word, load_as<float>(from + (channel * taps + tap) * 4));
          } else {
            const Index weight = integer_at(from, dtype, channel * taps + tap) - zero;
            store(word + half * sizeof(Short), static_cast<Short>(weight));
            sum += weight;
          }
        }
        store(start, static_cast<std::int32_t>(-input_zero * sum));
      }
    }
  };

  /// A kernel, what fills its tables, the length of its runs, how many pixels it loads for each, and the pixels of a
  /// strip.
  struct Method {
    void (Depthwise::*kernel)(const Strip*, Steps, const Tile&, const std::byte*, const Sink&) const;
    void (Depthwise::*fill_table)(const Sliding::Line&, Index, Pixel*) const;
    Index run;
    Index loads;
    Index strip;
  };

  Index strip() const { return method_.strip; }

  template <class T, int Run, int Stride, int Pixels = 8>
  static constexpr Method method() {
    constexpr int loads = (Pixels - 1) * Stride + Run;
    return {&Depthwise::convolve<T, Run, Stride, Pixels>, &Depthwise::fill_table<Run, loads>, Run, loads, Pixels};
  }

  /// A tensor is aligned, so that no load of a whole vector from it spans two cache lines.
  static Cpu::Buffer blank_pixel(Index bytes, Index zero_point) {
    Cpu::Buffer pixel = Tensor::uninitialized({u8, {bytes}}).data();
    std::fill_n(pixel.get(), bytes, static_cast<std::byte>(zero_point));
    return pixel;
  }

  /// Runs of one tap work for any window. The commonest window also has short strips, for lines that need no more of
  /// those than of long ones.
  template <class T>
  static Method method_for(const Sliding& sliding) {
    const op::Window& window = sliding.window;
    const auto is = [&](Index size, Index stride) {
      return window.size[2] == size && window.stride[2] == stride && window.dilation[2] == 1;
    };
    if (is(3, 1) && ceil_div(sliding.out[2], 5) == ceil_div(sliding.out[2], 8)) return method<T, 3, 1, 5>();
    return is(3, 1)   ? method<T, 3, 1>()
           : is(3, 2) ? method<T, 3, 2>()
           : is(5, 1) ? method<T, 5, 1>()
                      : method<T, 1, 1>();
  }

  /// Floats skip the lines of padding at the start and the end of the window. Bytes cannot, since their initial sums
  /// count on every tap.
  Steps steps_of(const Sliding::Line& line) const {
    if (type_ != f32) return {0, filters_.steps() - (filters_.ends_alone() ? 1 : 0)};
    if (line.z.first == line.z.last || line.y.first == line.y.last) return {0, 0};
    const op::Extent& size = sliding_.window.size;
    const Index runs = method_.run == 1 ? size[2] : 1;  // in one line
    return {(line.z.first * size[1] + line.y.first) * runs, ((line.z.last - 1) * size[1] + line.y.last) * runs};
  }

  /// Fills `strips` for `count` output pixels of `line` from `first_x` on, with their tables in `memory`.
  void locate(const Sliding::Line& line, Steps steps, Index first_x, Index count, Pixel* memory, Strip* strips) const {
    const op::Window& window = sliding_.window;
    const Index advance = strip() * window.stride[2];
    const Index reach = advance - window.stride[2] + window.reach(2);
    const Index lines = (line.z.last - line.z.first) * (line.y.last - line.y.first);
    const bool blank_lines =
        lines * window.size[2] < (type_ == f32 ? (steps.last - steps.first) * method_.run : filters_.taps);
    bool shareable = false;
    Index origin = first_x * window.stride[2] - window.before[2];
    for (Index i = 0; i * strip() < count; ++i, origin += advance) {
      const bool inside = !blank_lines && origin >= 0 && origin + reach <= sliding_.in[2];
      if (inside && shareable) {
        strips[i] = {strips[i - 1].pixels, strips[i - 1].shift + advance * sliding_.pitch * size_of(type_)};
      } else {
        if (blank_lines) std::fill_n(memory, table_size_, blank_.get());
        (this->*method_.fill_table)(line, origin, memory);
        strips[i] = {memory, 0};
        memory += table_size_;
      }
      shareable = inside;
    }
  }

  /// The table of the strip whose first window starts at the input position `origin`, but for its lines of padding.
  template <int Run, int Loads>
  void fill_table(const Sliding::Line& line, Index origin, Pixel* table) const {
    const op::Window& window = sliding_.window;
    const Index spacing = Run == 1 ? window.stride[2] : 1;
    const Index size = size_of(type_);
    const Index pixel_bytes = sliding_.pitch * size;
    const auto width = static_cast<std::uint64_t>(sliding_.in[2]);
    const Pixel image = input(0);
    const Pixel blank = blank_.get();
    sliding_.for_each_input_line(
        line, [&](Index offset, Index first_tap) __attribute__((always_inline)) {
          Pixel* entries = table + first_tap / Run * Loads;
          for (Index run = 0; run < (Run == 1 ? window.size[2] : 1); ++run, entries += Loads) {
            Index at = origin + run * window.dilation[2];
            Index bytes = offset * size + at * pixel_bytes;
            NNRT_UNROLL for (int i = 0; i < Loads; ++i, at += spacing, bytes += spacing * pixel_bytes) entries[i] =
                static_cast<std::uint64_t>(at) < width ? image + bytes : blank;
          }
        });
    // A last step that lacks a tap has weights of zero for it, so any pixels will do.
    const Index filled = filters_.taps / Run * Loads;
    if (Run == 1 && filled < table_size_) std::copy_n(table + filled - Loads, Loads, table + filled);
  }

  /// Sums one tile, which is part of an output line. With a `Run` of 1 the table holds the stride, and `Stride` is 1.
  template <class T, int Run, int Stride, int Pixels>
  void convolve(const Strip* strips, Steps steps, const Tile& tile, const std::byte* filters, const Sink& sink) const {
    const Index channel_bytes = filters_.channel_bytes();
    const Index whole = tile.columns / lanes * lanes;
    [[maybe_unused]] const bool ends_alone = filters_.ends_alone();
    const auto [row, column, rows, columns] = tile;
    filters += column * channel_bytes;
    for (Index x = 0; x < rows; x += Pixels, ++strips) {
      const auto sum = [&, column = column, rows = rows ](Index c, Index count) __attribute__((always_inline)) {
        VectorOf<T> sums[Pixels][1];
        if constexpr (std::same_as<T, float>) {
          sums[0][0] = sink.start(c, count);
        } else {
          sums[0][0] = plus(load_as<Ints>(filters + c * channel_bytes), sink.integer_start(c, count));
        }
        NNRT_UNROLL for (int pixel = 1; pixel < Pixels; ++pixel) sums[pixel][0] = sums[0][0];
        const Index at = strips->shift / Index{sizeof(T)} + column + c;
        const std::byte* filter = filters + c * channel_bytes + vector_bytes;
        add_window<T, Run, Stride>(sums, strips->pixels, at, count, steps, filter);
        if constexpr (sizeof(T) == 1 && short_group == 2 && Run > 1) {
          if (ends_alone) add_lone_run<T, Run, Stride>(sums, strips->pixels, at, count, steps.last, filter);
        }
        sink.put(x, c, sums, rows - x, count);
      };
      for (Index c = 0; c < whole; c += lanes) sum(c, lanes);
      if (whole < columns) sum(whole, columns - whole);
    }
  }

  /// Adds the products for `count` channels, which lie `at` elements past each pointer.
  template <class T, int Run, int Stride, int Pixels, class V>
  static NNRT_INLINE void add_window(V (&sums)[Pixels][1], const Pixel* pixels, Index at, Index count, Steps steps,
                                     const std::byte* filter) {
    constexpr bool real = std::same_as<T, float>;
    constexpr int group = real ? 1 : short_group;
    constexpr int loads = (Pixels - 1) * Stride + Run;
    for (Index step = steps.first; step < steps.last; ++step) {
      V taps[Run];
      NNRT_UNROLL for (int k = 0; k < Run; ++k) taps[k] = load_as<V>(filter + (step * Run + k) * vector_bytes);
      NNRT_UNROLL for (int i = 0; i < loads; ++i) {
        const T* from[group];
        NNRT_UNROLL for (int g = 0; g < group; ++g) from[g] =
            reinterpret_cast<const T*>(pixels[(step * group + g) * loads + i]);
        V value;
        if constexpr (real) {
          value = load(from[0] + at, count);
        } else {
          value = load_shorts(from, at, count);
        }
        NNRT_UNROLL for (int k = 0; k < Run; ++k) {
          const int pixel = (i - k) / Stride;
          if (i >= k && (i - k) % Stride == 0 && pixel < Pixels)
            sums[pixel][0] = accumulate(sums[pixel][0], value, taps[k]);
        }
      }
    }
  }

  /// The same for a `step` that is a single run of bytes. Its last tap is paired with a weight of zero.
  template <class T, int Run, int Stride, int Pixels>
  static NNRT_INLINE void add_lone_run(Ints (&sums)[Pixels][1], const Pixel* pixels, Index at, Index count, Index step,
                                       const std::byte* filter) {
    constexpr int loads = (Pixels - 1) * Stride + Run;
    pixels += step * short_group * loads;
    filter += step * Run * vector_bytes;
    NNRT_UNROLL for (int i = 0; i < loads; i += Stride) {
      const T* from[short_group];
      NNRT_UNROLL for (int g = 0; g < short_group; ++g) from[g] =
          reinterpret_cast<const T*>(pixels[std::min(i + g, loads - 1)]);
      const Ints value = load_shorts(from, at, count);
      NNRT_UNROLL for (int k = 0; k < Run; k += 2) {
        const int pixel = (i - k) / Stride;
        if (i >= k && pixel < Pixels)
          sums[pixel][0] = dot_shorts(sums[pixel][0], value, load_as<Ints>(filter + k / 2 * vector_bytes));
      }
    }
  }

  static NNRT_INLINE Floats accumulate(Floats sum, Floats x, Floats w) { return multiply_add(x, w, sum); }
  static NNRT_INLINE Ints accumulate(Ints sum, Ints x, Ints w) { return dot_shorts(sum, x, w); }

  Sliding sliding_;
  DType type_;
  Method method_;
  Filters filters_;
  Cpu::Buffer blank_;  ///< one pixel of padding
  Index depth_;        ///< channels in a tile
  Index span_;         ///< pixels in a tile
  Index table_size_;   ///< pointers for one strip
  ScratchRegion tables_;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
