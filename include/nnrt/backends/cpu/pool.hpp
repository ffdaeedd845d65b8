#pragma once

#include <algorithm>

#include "nnrt/backends/cpu/epilogue.hpp"
#include "nnrt/backends/cpu/image.hpp"
#include "nnrt/backends/cpu/readers.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// Pools a line of pixels at a time, with channels in vectors.
class Pool : public Bound {
 public:
  Pool(Preparation<Cpu>& preparation, const op::Pool& op, const Task& task)
      : Bound(task),
        sliding_(op.window, task.inputs[0], task.output.shape),
        kind_(op.kind),
        type_(task.inputs[0].dtype),
        channels_(task.output.columns()),
        results_(reserve(sliding_.out[2] * channels_ * number_bytes(type_), preparation.device().threads())) {}

  void enqueue(Cpu::Device& device) const {
    const Index width = sliding_.out[2];
    const Index taps = sliding_.window.taps();
    const Index cycles = width * ceil_div(channels_, lanes) * (std::min<Index>(taps, 1024) + 8);
    device.team().split(sliding_.lines(), cycles, [&](Index first, Index last, int thread) {
      with_reader(type_, input(0), taps, [&]<class Reader>(Reader reader) {
        auto* results = scratch<typename Reader::Number>(results_, thread);
        for (Index line = first; line < last; ++line) {
          kind_ == op::Pool::max ? pool<true>(reader, line, results) : pool<false>(reader, line, results);
          epilogue()({line * width, 0, width, channels_}, {results, dtype_of<typename Reader::Number>, channels_});
        }
      });
    });
  }

 private:
  /// Taps along one axis that count in an average.
  Index counted(int axis, Index at) const {
    const op::Window& window = sliding_.window;
    const Taps taps = kind_ == op::Pool::average
                          ? sliding_.taps(axis, at)
                          : sliding_.taps(axis, at, -window.before[axis], sliding_.in[axis] + window.after[axis]);
    return taps.last - taps.first;
  }

  template <bool Largest, class Reader, class Number = typename Reader::Number>
  void pool(Reader reader, Index index, Number* out) const {
    using Value = typename Reader::Value;
    const Sliding::Line line = sliding_.line(index);
    const bool averages = kind_ == op::Pool::average || kind_ == op::Pool::padded_average;
    const Index line_taps = counted(0, index / sliding_.out[1] % sliding_.out[0]) * counted(1, index % sliding_.out[1]);
    const Index step = sliding_.window.dilation[2] * sliding_.pitch;
    const Value start = Reader::repeat(Largest ? lowest(type_).as<Number>() : 0);
    for (Index x = 0; x < sliding_.out[2]; ++x, out += channels_) {
      const Taps taps = sliding_.taps(2, x);
      const Index divisor = averages ? std::max<Index>(line_taps * counted(2, x), 1) : 1;
      for (Index c = 0; c < channels_; c += Reader::width) {
        const Index count = lanes_for(channels_ - c);
        const Index origin = taps.origin * sliding_.pitch + c;
        Value result = start;
        sliding_.for_each_input_line(
            line, [&](Index offset, Index) __attribute__((always_inline)) {
              for (Index k = taps.first; k < taps.last; ++k) {
                const Value value = reader.read(offset + origin + k * step, count);
                result = Largest ? larger(result, value) : plus(result, value);
              }
            });
        if (!Largest && averages) {
          const Value half = Reader::repeat(static_cast<Number>(std::integral<Number> ? divisor / 2 : 0));
          result = divided(plus(result, result < 0 ? -half : half), divisor);
        }
        Reader::write(out + c, result, count);
      }
    }
  }

  Sliding sliding_;
  op::Pool::Kind kind_;
  DType type_;
  Index channels_;
  Region results_;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
