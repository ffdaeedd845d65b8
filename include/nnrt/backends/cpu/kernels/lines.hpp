#pragma once

// What reductions, softmax, normalisation and running sums share.
//
// Each sees its input as [outer, size, inner], and works on lines: the `size` elements along the middle axis. There are
// three ways to fill a vector:
//
//     inner is 1, long lines     neighbouring elements of one line; the lanes are combined at the end
//     inner is above 1           one element from each of several neighbouring lines
//     inner is 1, short lines    a block of lines is transposed first, which gives the second case

#include <algorithm>
#include <utility>

#include "nnrt/backends/cpu/kernels/readers.hpp"
#include "nnrt/backends/cpu/kernels/workload_base.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// The lines that one vector works on. With `Along` that is one dense line. Otherwise it is `count` neighbouring lines,
/// one in each lane.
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

  /// Applies `map(value, index, offset, valid lanes)` to each entry, and reduces the results with `combine`. Each lane
  /// of the result holds that of its line.
  template <class V, class Map, class Combine>
  NNRT_INLINE V fold(V identity, Map map, Combine combine) const {
    constexpr Index block = Along ? 256 * lanes : 256;  // summing by blocks keeps rounding errors small
    V total = identity;
    V earlier = identity;  // the total of each 256 blocks moves here, so that no sum has many terms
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
      if (first / block % 256 == 255) earlier = combine(earlier, std::exchange(total, identity));
    }
    if (size >= 255 * block) total = combine(earlier, total);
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

  /// The index of the first entry that equals `wanted` or is NaN.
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

/// The base of the workloads on lines. Results are written straight to the output if it is dense, has their type and
/// needs no epilogue. Otherwise they go to scratch memory, from which the epilogue reads them.
class LineWorkload : public WorkloadBase {
 protected:
  LineWorkload(const Task& task, int first, int last, DType result)
      : WorkloadBase(task),
        split_(task.inputs[0].shape, first, last),
        result_(result),
        elements_(task.output.shape.elements()) {
    direct_ = epilogue().is_plain() && task.output.dtype == result && task.output.layout() == Layout::dense;
    if (!direct_) results_ = reserve(elements_ * size_of(result));
  }

  /// Calls `f(lines, index of the first of them, results)` for all lines, and then runs the epilogue. `passes` is a
  /// rough cost of one vector, in cycles.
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

  /// Whether the lines are dense and have at most `most` entries. Such lines are better transposed, since one at a time
  /// they would spend most of their time combining lanes.
  bool has_short_lines(Index most) const { return split_.inner == 1 && split_.size > 0 && split_.size <= most; }

  /// Transposes blocks of short lines, so that each line is a column, and calls `f(columns, index of the first line,
  /// count of lines)` for each block.
  template <class Number, class F>
  void for_transposed_blocks(Team& team, DType type, F f) const {
    const Index size = split_.size;
    team.split(ceil_div(split_.outer, block_lines), block_lines * size, [&](Index first, Index last, int) {
      alignas(64) Number columns[max_short_line * block_lines];
      for (Index line = first * block_lines; line < std::min(last * block_lines, split_.outer); line += block_lines) {
        const Index count = std::min(block_lines, split_.outer - line);
        copy(Matrix(input(0), type, size).from(line, 0).transposed(), {columns, dtype_of<Number>, block_lines}, size,
             count);
        f(columns, line, count);
      }
    });
  }

  /// One vector of the `count` lines in a transposed block, from `first`.
  template <class Number>
  Lines<VectorReader<Number>, false> lines_in(const Number* columns, Index first, Index count) const {
    return {{reinterpret_cast<const std::byte*>(columns)}, first, split_.size, block_lines, lanes_for(count - first)};
  }

  const AxisSplit& split() const { return split_; }

  static constexpr Index block_lines = 128;
  static constexpr Index max_short_line = 32;

 private:
  AxisSplit split_;
  DType result_;
  Index elements_;
  bool direct_ = false;
  ScratchRegion results_;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
