#pragma once

// The CPU's workloads that work along one axis: reductions, softmax, normalisation and running sums. lines.hpp has the
// loops that they share.

#include "nnrt/backends/cpu/kernels/lines.hpp"
#include "nnrt/eval/numbers.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// Folds each line into one value. Arg-max and arg-min take two passes: one finds the best value, and one its first
/// position.
class Reduce : public LineWorkload {
 public:
  Reduce(Preparation<Cpu>&, const op::Reduce& op, const Task& task)
      : LineWorkload(task, op.first, op.last, number_type(op, task)), kind_(op.kind), type_(task.inputs[0].dtype) {}

  static Message refuses(const Cpu::Device&, const op::Reduce& op, const Task& task) {
    const bool too_long = task.inputs[0].dtype == f32 && task.inputs[0].shape.product(op.first, op.last) > 1 << 30;
    return op.kind >= op::Reduce::arg_max && too_long ? Message::of("the axis has more than 2^30 entries") : Message{};
  }

  void enqueue(Cpu::Device& device) const {
    if (has_short_lines(max_short_line) && type_ == f32) return by_columns<float>(device.team());
    if (has_short_lines(max_short_line) && size_of(type_) == 1) return by_columns<std::int32_t>(device.team());
    with_reader(type_, input(0), split().size, [&]<class Reader>(Reader reader) {
      using Number = typename Reader::Number;
      const auto worst = this->worst<Number>();
      for_all_lines<Number>(device.team(), reader, 2, [&](const auto& lines, Index index, Number* results) {
        Reader::write(results + index, reduce(lines, worst), lines.count);
      });
    });
  }

 private:
  bool largest() const { return kind_ == op::Reduce::max || kind_ == op::Reduce::arg_max; }

  template <class Number>
  Number worst() const {
    return (largest() ? lowest(type_) : highest(type_)).as<Number>();
  }

  template <class Number>
  void by_columns(Team& team) const {
    for_transposed_blocks<Number>(team, type_, [&](const Number* columns, Index line, Index count) {
      alignas(64) Number results[block_lines];
      for (Index i = 0; i < count; i += lanes) store(results + i, reduce(lines_in(columns, i, count), worst<Number>()));
      epilogue().flat(line, count, results, kind_ >= op::Reduce::arg_max ? i32 : dtype_of<Number>);
    });
  }

  static DType number_type(const op::Reduce& op, const Task& task) {
    DType type = f32;
    with_reader(task.inputs[0].dtype, nullptr, task.inputs[0].shape.product(op.first, op.last),
                [&]<class Reader>(Reader) { type = dtype_of<typename Reader::Number>; });
    return op.kind >= op::Reduce::arg_max && type == f32 ? i32 : type;
  }

  /// For arg-max and arg-min of floats, the lanes of the returned vector hold the bits of i32 positions.
  template <class Reader, bool Along, class Value = typename Reader::Value>
  NNRT_INLINE Value reduce(const Lines<Reader, Along>& lines, typename Reader::Number worst) const {
    if (kind_ == op::Reduce::product)
      return lines.fold(Reader::repeat(1), lines.same, [](Value a, Value b) { return times(a, b); });
    if (kind_ >= op::Reduce::max) {
      const Value best = lines.best(largest(), worst);
      return kind_ >= op::Reduce::arg_max ? Value(lines.find(best)) : best;
    }
    const Value total = lines.sum(lines.same);
    return kind_ == op::Reduce::mean ? divided(total, lines.size) : total;
  }

  op::Reduce::Kind kind_;
  DType type_;
};

/// Takes three passes over a line. The first finds the maximum, which is subtracted so that no exponential overflows.
/// The second stores the exponentials and sums them, and the third divides by that sum.
class Softmax : public LineWorkload {
 public:
  Softmax(Preparation<Cpu>&, const op::Softmax& op, const Task& task)
      : LineWorkload(task, op.axis, op.axis + 1, f32), log_(op.log) {}

  void enqueue(Cpu::Device& device) const {
    if (has_short_lines(lanes / 2)) return by_columns(device.team());
    for_all_lines<float>(device.team(), VectorReader<float>{input(0)}, 12,
                         [this](const auto& lines, Index, float* out) { softmax(lines, out); });
  }

 private:
  void by_columns(Team& team) const {
    for_transposed_blocks<float>(team, f32, [&](float* columns, Index line, Index count) {
      const Index size = split().size;
      alignas(64) float results[max_short_line * block_lines];
      for (Index i = 0; i < count; i += lanes) softmax(lines_in(columns, i, count), columns);
      copy({columns, f32, 1, block_lines}, {results, f32, size}, count, size);
      epilogue().flat(line * size, count * size, results, f32);
    });
  }

  template <class L>
  void softmax(L lines, float* out) const {
    const bool log = log_;
    const Floats top = lines.best(true, -infinity);
    const Floats total = lines.sum([&](Floats x, Index, Index offset, Index count) __attribute__((always_inline)) {
      const Floats weight = exponential(x - top);
      store(out + offset, log ? x - top : weight, count);
      return weight;
    });
    const Floats scale = log ? splat(1.0F) : 1.0F / total;
    const Floats shift = log ? -logarithm(total) : Floats{};
    lines.reader.data = reinterpret_cast<const std::byte*>(out);
    lines.for_each(0, lines.size,
                   [&](Floats x, Index, Index offset, Index count) { store(out + offset, x * scale + shift, count); });
  }

  bool log_;
};

/// Layer norm or RMS norm, without scale and bias. One pass finds the mean, if the line is to be centred, a second the
/// mean square of the deviations from it, and a third stores the results.
class Normalize : public LineWorkload {
 public:
  Normalize(Preparation<Cpu>&, const op::Normalize& op, const Task& task)
      : LineWorkload(task, op.first, op.last, f32), op_(op) {}

  void enqueue(Cpu::Device& device) const {
    for_all_lines<float>(device.team(), VectorReader<float>{input(0)}, 6, [this](const auto& lines, Index, float* out) {
      const Floats mean = op_.center ? divided(lines.sum(lines.same), lines.size) : Floats{};
      const Floats squares = lines.sum([&](Floats x, Index, Index, Index) { return (x - mean) * (x - mean); });
      const Floats scale = 1.0F / square_root(divided(squares, lines.size) + op_.epsilon);
      lines.for_each(0, lines.size, [&](Floats x, Index, Index offset, Index count) {
        store(out + offset, (x - mean) * scale, count);
      });
    });
  }

 private:
  op::Normalize op_;
};

/// Adds up each line in order, one element at a time.
class CumSum : public LineWorkload {
 public:
  CumSum(Preparation<Cpu>&, const op::CumSum& op, const Task& task)
      : LineWorkload(task, op.axis, op.axis + 1, is_float(task.inputs[0].dtype) ? f32 : i64),
        type_(task.inputs[0].dtype) {}

  void enqueue(Cpu::Device& device) const {
    type_ == f32 ? accumulate<float>(device, DoubleReader{input<float>(0)})
                 : accumulate<Index>(device, WideReader{input(0), type_});
  }

 private:
  /// Reads floats as doubles, since a long running sum would drift in f32.
  struct DoubleReader {
    using Value = double;
    using Number = double;
    static constexpr Index width = 1;
    double read(Index index, Index) const { return data[index]; }
    const float* data;
  };

  template <class Number, class Reader>
  void accumulate(Cpu::Device& device, Reader reader) const {
    for_all_lines<Number>(device.team(), reader, 4, [](const auto& line, Index, Number* out) {
      eval::Sum<Number> total = 0;
      line.for_each(0, line.size,
                    [&](auto x, Index, Index offset, Index) { out[offset] = static_cast<Number>(total += x); });
    });
  }

  DType type_;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
