#pragma once

// Resizing and sampling of images on the CPU.
//
// The inputs are the image [N, H, W, C], and then a table of indices and one of weights for the rows, and the same for
// the columns. Each table is [1 or N, output positions, taps]. An output row is made in two passes: the first blends
// the input rows that its taps name into one row, and the second blends pixels of that row. A tap of weight 0 is
// skipped, so that a NaN under it does not spread.

#include <algorithm>

#include "nnrt/backends/cpu/kernels/readers.hpp"
#include "nnrt/backends/cpu/kernels/workload_base.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

class Resample : public WorkloadBase {
 public:
  Resample(Preparation<Cpu>& preparation, const op::Resample&, const Task& task)
      : WorkloadBase(task),
        type_(task.inputs[0].dtype),
        in_(task.inputs[0].shape),
        out_(task.output.shape),
        row_table_(task.inputs[1].shape),
        column_table_(task.inputs[3].shape),
        span_(std::clamp<Index>(4096 / in_[3], 1, out_[2])),
        blended_(reserve(((in_[2] + 1) * in_[3] + lanes) * number_bytes(type_), preparation.device().threads())),
        results_(reserve((span_ * in_[3] + lanes) * number_bytes(type_), preparation.device().threads())) {}

  void enqueue(Cpu::Device& device) const {
    const Index cycles = out_[2] * ceil_div(in_[3], lanes) * (4 + 4 * epilogue().cycles());
    device.team().split(out_[0] * out_[1], cycles, [&](Index first, Index last, int thread) {
      with_reader(type_, input(0), 0, [&]<class Reader>(Reader reader) {
        using Number = typename Reader::Number;
        for (Index line = first; line < last; ++line) {
          blend_rows(reader, line, scratch<Number>(blended_, thread));
          for (Index x = 0; x < out_[2]; x += span_) {
            const Tile tile{line * out_[2] + x, 0, std::min(span_, out_[2] - x), in_[3]};
            blend_pixels<Reader>(scratch<Number>(blended_, thread), line / out_[1], x, tile.rows,
                                 scratch<Number>(results_, thread));
            epilogue()(tile, {scratch(results_, thread), dtype_of<Number>, in_[3]});
          }
        }
      });
    });
  }

 private:
  template <class Number>
  using Weight = std::conditional_t<std::integral<Number>, std::int32_t, float>;

  // Both scratch buffers have a spare vector at their end, so whole vectors can be read and written. The blended
  // row also has one more pixel, of zeros, which the taps of weight 0 read.

  template <class Reader, class Number>
  void blend_rows(Reader reader, Index line, Number* out) const {
    using Value = typename Reader::Value;
    const Index size = in_[2] * in_[3];
    const Index taps = row_table_[2];
    const Index entry = line % (row_table_[0] * out_[1]) * taps;
    std::fill_n(out, size + lanes, Number{});
    for (Index tap = entry; tap < entry + taps; ++tap) {
      const Number weight = input<Weight<Number>>(2)[tap];
      const Index start =
          (line / out_[1] * in_[1] + std::clamp<Index>(input<std::int32_t>(1)[tap], 0, in_[1] - 1)) * size;
      for (Index i = 0; weight != 0 && i < size; i += Reader::width) {
        store(out + i, plus(load_as<Value>(out + i),
                            times(Reader::repeat(weight), reader.read(start + i, lanes_for(size - i)))));
      }
    }
    std::fill_n(out + size, in_[3] + lanes, Number{});
  }

  /// Takes two taps at a time, which is all that a linear resize has.
  template <class Reader, class Number>
  void blend_pixels(const Number* row, Index image, Index first, Index count, Number* out) const {
    using Value = typename Reader::Value;
    const Index taps = column_table_[2];
    const Index channels = in_[3];
    const Index last = in_[2] - 1;
    const Index entry = (image % column_table_[0] * out_[2] + first) * taps;
    const std::int32_t* columns = input<std::int32_t>(3) + entry;
    const Weight<Number>* weights = input<Weight<Number>>(4) + entry;
    for (Index x = 0; x < count; ++x, columns += taps, weights += taps, out += channels) {
      for (Index tap = 0; tap < std::max<Index>(taps, 1); tap += 2) {
        const auto source = [&](Index k) __attribute__((always_inline)) {
          const Number weight = k < taps ? weights[k] : 0;
          const Index pixel = weight == 0 ? last + 1 : std::clamp<Index>(columns[k], 0, last);
          return std::pair(row + pixel * channels, Reader::repeat(weight));
        };
        const auto [a, weight_a] = source(tap);
        const auto [b, weight_b] = source(tap + 1);
        for (Index c = 0; c < channels; c += Reader::width) {
          const Value sum = plus(times(weight_a, load_as<Value>(a + c)), times(weight_b, load_as<Value>(b + c)));
          store(out + c, tap == 0 ? sum : plus(load_as<Value>(out + c), sum));
        }
      }
    }
  }

  DType type_;
  Shape in_;
  Shape out_;
  Shape row_table_;
  Shape column_table_;
  Index span_;  ///< pixels for one call of the epilogue
  ScratchRegion blended_;
  ScratchRegion results_;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
