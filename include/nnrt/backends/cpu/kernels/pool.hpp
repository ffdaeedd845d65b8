#pragma once

// Maximum, average and sum pooling on the CPU.
//
// It makes one line of output pixels at a time, in two passes. The first combines all the input lines under that line
// into one, element by element. The second slides the window along the combined line. A window of h x w taps so costs
// about h + w operations, and not h * w.

#include <algorithm>

#include "nnrt/backends/cpu/kernels/readers.hpp"
#include "nnrt/backends/cpu/kernels/sliding.hpp"
#include "nnrt/backends/cpu/kernels/workload_base.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

class Pool : public WorkloadBase {
 public:
  Pool(Preparation<Cpu>& preparation, const op::Pool& op, const Task& task)
      : WorkloadBase(task),
        sliding_(op.window, task.inputs[0], task.output.shape),
        kind_(op.kind),
        type_(task.inputs[0].dtype),
        channels_(task.output.columns()),
        merged_(reserve((sliding_.in[2] * channels_ + lanes) * number_bytes(type_), preparation.device().threads())),
        results_(reserve((sliding_.out[2] * channels_ + lanes) * number_bytes(type_), preparation.device().threads())) {
  }

  void enqueue(Cpu::Device& device) const {
    const Index width = sliding_.out[2];
    const Index taps = sliding_.window.taps();
    const Index cycles = width * ceil_div(channels_, lanes) * (std::min<Index>(taps, 1024) + 8);
    device.team().split(sliding_.lines(), cycles, [&](Index first, Index last, int thread) {
      const auto pool_lines = [&]<bool Largest, class Reader>(std::bool_constant<Largest>, Reader reader) {
        auto* merged = scratch<typename Reader::Number>(merged_, thread);
        auto* results = scratch<typename Reader::Number>(results_, thread);
        for (Index line = first; line < last; ++line) {
          pool<Largest>(reader, line, merged, results);
          epilogue()({line * width, 0, width, channels_}, {results, dtype_of<typename Reader::Number>, channels_});
        }
      };
      if (kind_ != op::Pool::max)
        return with_reader(type_, input(0), taps, [&](auto reader) { pool_lines(std::false_type(), reader); });
      const auto largest = [&](auto reader) { pool_lines(std::true_type(), reader); };
      if (type_ == f32) return largest(VectorReader<float>{input(0)});
      if (type_ == i8) return largest(ByteReader<std::int8_t>{input(0)});
      return type_ == u8 ? largest(ByteReader<std::uint8_t>{input(0)}) : largest(WideReader{input(0), type_});
    });
  }

 private:
  /// How many taps along one axis count in the divisor of an average, for the output position `at`.
  Index counted(int axis, Index at) const {
    const op::Window& window = sliding_.window;
    const Taps taps = kind_ == op::Pool::average
                          ? sliding_.taps(axis, at)
                          : sliding_.taps(axis, at, -window.before[axis], sliding_.in[axis] + window.after[axis]);
    return taps.last - taps.first;
  }

  /// Pools output line `index` into `out`. Both `merged` and `out` have a spare vector at their end, so whole vectors
  /// can be read and written.
  template <bool Largest, class Reader, class Number>
  void pool(Reader reader, Index index, Number* merged, Number* out) const {
    using Value = typename Reader::Value;
    const auto combine = [](Value a, Value b) {
      if constexpr (Largest) {
        return larger(a, b);
      } else {
        return plus(a, b);
      }
    };
    const Value start = Reader::repeat(Largest ? lowest(type_).as<Number>() : 0);
    const Sliding sliding = sliding_;  // a copy, which the stores cannot change
    const Index channels = channels_;

    const Index run = sliding.pitch == channels ? sliding.in[2] * channels : channels;
    store(merged + sliding.in[2] * channels, start);
    const auto merge = [&](Index offset, auto earlier) __attribute__((always_inline)) {
      for (Number* to = merged; to < merged + sliding.in[2] * channels; to += run, offset += sliding.pitch) {
        Index i = 0;
        for (; i + Reader::width <= run; i += Reader::width)
          store(to + i, earlier(to + i, reader.read(offset + i, Reader::width)));
        if (i < run) Reader::write(to + i, earlier(to + i, reader.read(offset + i, run - i)), run - i);
      }
    };
    bool started = false;
    sliding.for_each_input_line(
        sliding.line(index), [&](Index offset, Index) __attribute__((always_inline)) {
          if (!std::exchange(started, true)) return merge(offset, [](const Number*, Value x) { return x; });
          merge(offset, [&](const Number* at, Value x) { return combine(load_as<Value>(at), x); });
        });
    for (Index i = 0; !started && i < sliding.in[2] * channels; i += Reader::width) store(merged + i, start);

    const bool averages = !Largest && kind_ != op::Pool::sum;
    const Index line_taps = counted(0, index / sliding.out[1] % sliding.out[0]) * counted(1, index % sliding.out[1]);
    const Index step = sliding.window.dilation[2] * channels;
    for (Index x = 0; x < sliding.out[2]; ++x, out += channels) {
      const Taps taps = sliding.taps(2, x);
      const Index divisor = averages ? std::max<Index>(line_taps * counted(2, x), 1) : 1;
      [[maybe_unused]] const Value half = Reader::repeat(static_cast<Number>(std::integral<Number> ? divisor / 2 : 0));
      for (Index c = 0; c < channels; c += Reader::width) {
        const auto tap = [&](Index k) { return load_as<Value>(merged + (taps.origin * channels + c + k * step)); };
        Value result = Largest && taps.first < taps.last ? tap(taps.first) : start;
        for (Index k = taps.first + (Largest ? 1 : 0); k < taps.last; ++k) result = combine(result, tap(k));
        if constexpr (!Largest) result = averages ? divided(plus(result, result < 0 ? -half : half), divisor) : result;
        store(out + c, result);
      }
    }
  }

  Sliding sliding_;
  op::Pool::Kind kind_;
  DType type_;
  Index channels_;
  ScratchRegion merged_;
  ScratchRegion results_;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
