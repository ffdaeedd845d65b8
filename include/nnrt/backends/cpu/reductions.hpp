#pragma once

#include <algorithm>

#include "nnrt/backends/cpu/epilogue.hpp"
#include "nnrt/backends/cpu/readers.hpp"
#include "nnrt/eval/numbers.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// Lines along the middle of [outer, size, inner] that are reduced together. With `Along`, that is one dense line,
/// taken a vector at a time. Otherwise it is `count` neighbouring lines, one in each lane.
template <class Reader, bool Along>
struct Lines {
  using Value = typename Reader::Value;
  using Number = typename Reader::Number;

  Reader reader;
  Index start;  ///< of the first line, in the input
  Index size;
  Index inner;
  Index count;

  /// Calls `f(value, index, offset, valid lanes)` for the entries from `first` up to, not including, `last`.
  template <class F>
  NNRT_INLINE void for_each(Index first, Index last, F f) const {
    if constexpr (Along) {
      for (; first + lanes <= last; first += lanes) f(reader.read(start + first, lanes), first, start + first, lanes);
      if (first < last) f(reader.read(start + first, last - first), first, start + first, last - first);
    } else {
      for (; first < last; ++first) f(reader.read(start + first * inner, count), first, start + first * inner, count);
    }
  }

  /// `combine`s all of `map(value, index, offset, valid lanes)`. Each lane gets its line's result.
  template <class V, class Map, class Combine>
  NNRT_INLINE V fold(V identity, Map map, Combine combine) const {
    constexpr Index block = Along ? 256 * lanes : 256;  // summing by blocks keeps rounding errors small
    V total = identity;
    for (Index first = 0; first < size; first += block) {
      V part = identity;
      for_each(
          first, std::min(first + block, size),
          [&](Value x, Index index, Index offset, Index valid) __attribute__((always_inline)) {
            V mapped = map(x, index, offset, valid);
            if constexpr (Along)
              mapped = valid == lanes ? mapped : lane_numbers() < static_cast<int>(valid) ? mapped : identity;
            part = combine(part, mapped);
          });
      total = combine(total, part);
    }
    if constexpr (Along) return across_lanes(total, combine);
    return total;
  }

  template <class Map>
  NNRT_INLINE Value sum(Map map) const {
    return fold(Value{}, map, [](Value a, Value b) { return plus(a, b); });
  }

  NNRT_INLINE Value best(bool largest, Number worst) const {
    return fold(Reader::repeat(worst), same, [=](Value a, Value b) { return largest ? larger(a, b) : smaller(a, b); });
  }

  /// The index of the first entry that is `wanted`, or NaN.
  NNRT_INLINE auto find(Value wanted) const {
    using Position = std::conditional_t<Reader::width == 1, Index, Ints>;
    using Whole = std::conditional_t<Reader::width == 1, Index, std::int32_t>;
    const Position none = Position{} + static_cast<Whole>(size);
    const auto position = [&](Value x, Index index, Index, Index) {
      Position here = Position{} + static_cast<Whole>(index);
      if constexpr (Along) here += lane_numbers();
      if constexpr (std::same_as<Value, Floats>) return x == wanted ? here : x != x ? here : none;
      return x == wanted ? here : none;
    };
    return fold(none, position, [](Position a, Position b) { return smaller(a, b); });
  }

  static constexpr auto same = [](Value x, Index, Index, Index) { return x; };
};

/// A workload on lines. Its results go straight to the output if that needs no more, and else through scratch memory.
class LineWorkload : public Bound {
 protected:
  LineWorkload(const Task& task, int first, int last, DType result)
      : Bound(task),
        split_(task.inputs[0].shape, first, last),
        result_(result),
        elements_(task.output.shape.elements()) {
    direct_ = epilogue().is_plain() && task.output.dtype == result && task.output.layout() == Layout::dense;
    if (!direct_) results_ = reserve(elements_ * size_of(result));
  }

  /// Calls `f(lines, number of the first, results)` for all lines, and then the epilogue.
  template <class Number, class Reader, class F>
  void for_all_lines(Team& team, Reader reader, Index passes, F f) const {
    const Index size = split_.size;
    const Index inner = split_.inner;
    auto* results = reinterpret_cast<Number*>(direct_ ? epilogue().output().data : scratch(results_));
    const bool along = inner == 1 && Reader::width > 1;
    const Index groups = ceil_div(inner, Reader::width);
    team.split(split_.outer * groups, passes * (10 + (along ? size / lanes : size)), [&](Index first, Index last, int) {
      if constexpr (Reader::width > 1) {
        for (; along && first < last; ++first) f(Lines<Reader, true>{reader, first * size, size, 1, 1}, first, results);
      }
      for (; first < last; ++first) {
        const Index outer = first / groups;
        const Index lane = first % groups * Reader::width;
        f(Lines<Reader, false>{reader, outer * size * inner + lane, size, inner, std::min(inner - lane, Reader::width)},
          outer * inner + lane, results);
      }
    });
    if (!direct_) finish(team, elements_, results, result_);
  }

  const AxisSplit& split() const { return split_; }

 private:
  AxisSplit split_;
  DType result_;
  Index elements_;
  bool direct_ = false;
  Region results_;
};

class Reduce : public LineWorkload {
 public:
  Reduce(Preparation<Cpu>&, const op::Reduce& op, const Task& task)
      : LineWorkload(task, op.first, op.last, number_type(op, task)), kind_(op.kind), type_(task.inputs[0].dtype) {}

  static Message refuses(const Cpu::Device&, const op::Reduce& op, const Task& task) {
    const bool too_long = task.inputs[0].dtype == f32 && task.inputs[0].shape.product(op.first, op.last) > 1 << 30;
    return op.kind >= op::Reduce::arg_max && too_long ? Message::of("the axis has more than 2^30 entries") : Message{};
  }

  void enqueue(Cpu::Device& device) const {
    with_reader(type_, input(0), split().size, [&]<class Reader>(Reader reader) {
      using Number = typename Reader::Number;
      const bool largest = kind_ == op::Reduce::max || kind_ == op::Reduce::arg_max;
      const auto worst = (largest ? lowest(type_) : highest(type_)).template as<Number>();
      for_all_lines<Number>(device.team(), reader, 2, [&](const auto& lines, Index index, Number* results) {
        Reader::write(results + index, reduce<Reader>(lines, largest, worst), lines.count);
      });
    });
  }

 private:
  static DType number_type(const op::Reduce& op, const Task& task) {
    DType type = f32;
    with_reader(task.inputs[0].dtype, nullptr, task.inputs[0].shape.product(op.first, op.last),
                [&]<class Reader>(Reader) { type = dtype_of<typename Reader::Number>; });
    return op.kind >= op::Reduce::arg_max && type == f32 ? i32 : type;
  }

  /// A position comes back as its bits.
  template <class Reader, class L, class Value = typename Reader::Value>
  NNRT_INLINE Value reduce(const L& lines, bool largest, typename Reader::Number worst) const {
    if (kind_ == op::Reduce::product)
      return lines.fold(Reader::repeat(1), L::same, [](Value a, Value b) { return times(a, b); });
    if (kind_ >= op::Reduce::max) {
      const Value best = lines.best(largest, worst);
      return kind_ >= op::Reduce::arg_max ? Value(lines.find(best)) : best;
    }
    const Value total = lines.sum(L::same);
    return kind_ == op::Reduce::mean ? divided(total, lines.size) : total;
  }

  op::Reduce::Kind kind_;
  DType type_;
};

class Softmax : public LineWorkload {
 public:
  Softmax(Preparation<Cpu>&, const op::Softmax& op, const Task& task)
      : LineWorkload(task, op.axis, op.axis + 1, f32), log_(op.log) {}

  void enqueue(Cpu::Device& device) const {
    if (split().inner == 1 && split().size <= short_line) return by_columns(device.team());
    for_all_lines<float>(device.team(), VectorReader<float>{input(0)}, 12,
                         [this](const auto& lines, Index, float* out) { softmax(lines, out); });
  }

 private:
  static constexpr Index short_line = 8;

  /// Lines of a few classes would leave most lanes idle, so blocks of them are transposed.
  void by_columns(Team& team) const {
    constexpr Index block = 256;
    const Index size = split().size;
    team.split(ceil_div(split().outer, block), block * size, [&](Index first, Index last, int) {
      alignas(64) float columns[short_line * block];
      alignas(64) float results[short_line * block];
      const VectorReader<float> reader{reinterpret_cast<const std::byte*>(columns)};
      for (Index line = first * block; line < std::min(last * block, split().outer); line += block) {
        const Index count = std::min(block, split().outer - line);
        copy({input<float>(0) + line * size, f32, 1, size}, {columns, f32, block}, size, count);
        for (Index i = 0; i < count; i += lanes)
          softmax(Lines<VectorReader<float>, false>{reader, i, size, block, lanes_for(count - i)}, columns);
        copy({columns, f32, 1, block}, {results, f32, size}, count, size);
        epilogue().flat(line * size, count * size, results, f32);
      }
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
  /// A long running sum would drift in f32.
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
