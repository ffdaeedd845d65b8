#pragma once

// Rearranges the right-hand matrix of a product into the order in which the micro-kernel reads it.
//
// The matrix is cut into panels of a few vectors of columns. A panel is stored row by row, so the kernel reads it
// straight through:
//
//              panel 0     panel 1
//            +-----------+-----------+
//      depth | 0  1  2   | 9  10 11  |      the numbers are the order of the vectors in memory
//        |   | 3  4  5   | 12 13 14  |
//        v   | 6  7  8   | 15 16 17  |
//            +-----------+-----------+

#include <algorithm>
#include <string>

#include "nnrt/backends/cpu/device/threads.hpp"
#include "nnrt/backends/cpu/kernels/copy.hpp"
#include "nnrt/backends/cpu/kernels/micro_kernel.hpp"
#include "nnrt/runtime/preparation.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// Whether both operands are bytes, with zero points that bytes can hold.
inline bool multiplies_bytes(const op::Product& op, const Task& task) {
  const auto holds = [](DType type, Index zero) {
    return size_of(type) == 1 && zero >= lowest(type).integer && zero <= highest(type).integer;
  };
  return holds(task.inputs[0].dtype, op.input_zero) && holds(task.inputs[1].dtype, op.weight_zero);
}

/// Chooses the types in which a product is computed, and how its zero points are handled.
///
/// A dot-product instruction takes bytes of one signedness only, so bytes of the other kind are moved by 128, and their
/// zero point with them. With x and w as the kernel then sees them,
///
///     sum (x - zx)(w - zw)  =  sum x w  -  zx sum (w - zw)  -  zw sum x
///
/// The kernel computes the first term. The second is the same for a whole column, and is packed with the weights. The
/// third is computed for each row, unless zw is 0.
struct Arithmetic {
  Arithmetic(const op::Product& op, const Task& task)
      : sum(compute_type(op::Product::result_type(task.inputs[0].dtype))),
        input_zero(op.input_zero),
        weight_shift(op.weight_zero) {
    if (sum == f32) return;
    input = i64;
    if (!multiplies_bytes(op, task)) return;
    input = i16;
    if (sizeof(DotInput) == 2) return;
    input = task.inputs[0].dtype;
    if (input != dtype_of<DotInput>) {
      flips = true;
      input_zero += input == i8 ? 128 : -128;
    }
    weight_shift = task.inputs[1].dtype == u8 ? 128 : 0;
    weight_zero = op.weight_zero - weight_shift;
  }

  bool real() const { return input == f32; }
  bool wide() const { return input == i64; }
  Index word_bytes() const { return wide() ? 8 : 4; }
  /// Elements in a word.
  Index group() const { return word_bytes() / size_of(input); }

  /// Takes the steps in pairs where finding the initial sum of each row costs only a few hundredths of the product,
  /// since a processor that multiplies as often as it adds gains nothing in return. Those with AVX-512 are all such.
  Arithmetic paired_if_worthwhile(Index segments, Index length, Index columns) const {
    Arithmetic chosen = *this;
    chosen.paired = has_pairs && input == i16 && length >= 8 && segments * length * (columns - 24) >= 1024;
    return chosen;
  }

  MicroKernel kernel(Index rows, Index columns) const {
    if (wide()) return sum == i64 ? wide_kernel<std::int64_t> : wide_kernel<std::int32_t>;
    if (real()) return micro_kernel_for<Floats>(rows, columns);
    if constexpr (has_pairs) {
      if (paired) return micro_kernel_for<Ints, Stepping::paired>(rows, columns);
    }
    return micro_kernel_for<Ints>(rows, columns);
  }

  /// Moves `count` bytes of the input by 128 in place, if the kernel needs that. They must be whole vectors. Doing it
  /// twice restores them.
  void flip(std::byte* bytes, Index count) const {
    if (!flips) return;
    for (Index i = 0; i < count; i += vector_bytes) store(bytes + i, load_as<Words>(bytes + i) ^ 0x8080'8080U);
  }

  static constexpr bool has_pairs = sizeof(DotInput) == 2 && lanes < 16;

  DType sum;
  DType input = f32;    ///< what the kernel reads
  bool flips = false;   ///< whether the input has the other signedness, and must be moved by 128
  bool paired = false;  ///< whether the kernel uses Winograd's inner product
  Index input_zero;
  Index weight_shift;  ///< subtracted while packing
  Index weight_zero = 0;
};

/// Where the right-hand matrices of a product lie: element (k, n) of matrix m is at the sum of three offsets.
struct RightMatrices {
  DType dtype;
  Runs matrices;
  Index depth_stride;
  Runs columns;
};

/// Copies `count` columns from `first` into rows of whole vectors.
inline void pack_floats(const RightMatrices& right, const std::byte* matrix, Index depth, Index first, Index count,
                        std::byte* to) {
  const Matrix panel(to, f32, round_up(count, lanes));
  copy(Repeated(0, f32), panel.from(0, count), depth, panel.pitch - count);
  right.columns.for_each(first, count, [&](Index done, Index run, Index offset) {
    copy({matrix + offset * 4, f32, right.depth_stride, right.columns.stride()}, panel.from(0, done), depth, run);
  });
}

/// The packed layout of the right-hand matrices. Each is a series of panels of `width` columns, of which the last may
/// be narrower. If the weights have a zero point, a panel of ones follows, which the kernel uses to sum each row of x.
class Panels {
 public:
  Panels(const Arithmetic& arithmetic, const RightMatrices& right, Index segments, Index length)
      : arithmetic_(arithmetic),
        right_(right),
        segments_(segments),
        length_(length),
        steps_(ceil_div(length, arithmetic.group())),
        columns_(right.columns.count()),
        column_bytes_((segments * steps_ + (arithmetic.real() ? 0 : 1)) * arithmetic.word_bytes()),
        width_(panel_width(columns_, column_bytes_ * tile_columns > cache_bytes ? 2 * lanes : tile_columns)) {}

  /// How much of the second-level cache one operand may count on.
  static constexpr Index cache_bytes = 600 * 1024;

  Index steps() const { return steps_; }
  /// A segment that ends inside a word has no pair there, since what follows it may be any bits.
  Index pairs() const { return arithmetic_.paired ? length_ / 4 : 0; }
  Index columns() const { return columns_; }
  Index width() const { return width_; }
  Index count() const { return ceil_div(columns_, width_); }
  Index matrices() const { return right_.matrices.count(); }
  Index column_bytes() const { return column_bytes_; }
  Index ones_offset() const { return round_up(columns_, lanes) * column_bytes_; }
  Index matrix_bytes() const { return ones_offset() + (arithmetic_.weight_zero != 0 ? lanes * column_bytes_ : 0); }
  Index bytes() const { return matrices() * matrix_bytes(); }

  std::string form() const {
    return text("panels ", matrices(), " ", segments_, " ", length_, " ", width_, " ", arithmetic_.input, " ",
                arithmetic_.input_zero, " ", arithmetic_.weight_shift, " ", arithmetic_.weight_zero, " ", pairs());
  }

  void pack(Team& team, const std::byte* from, std::byte* to) const {
    team.split(matrices() * count(), width_ * column_bytes_ / 8, [&](Index first, Index last, int) {
      for (Index i = first; i < last; ++i) {
        const Index column = i % count() * width_;
        std::byte* matrix = to + i / count() * matrix_bytes();
        pack_panel(from + right_.matrices.offset(i / count()) * size_of(right_.dtype), column,
                   matrix + column * column_bytes_);
        if (column == 0 && arithmetic_.weight_zero != 0) pack_ones(matrix + ones_offset());
      }
    });
  }

  /// Packs the panel that starts at column `first` of the matrix at `from`.
  void pack_panel(const std::byte* from, Index first, std::byte* panel) const {
    const Index count = std::min(width_, columns_ - first);
    if (arithmetic_.real()) return pack_floats(right_, from, segments_ * length_, first, count, panel);
    if (arithmetic_.wide()) return pack_integers<Index, Index>(from, first, count, panel);
    pack_integers<DotWeight, std::int32_t>(from, first, count, panel);
  }

 private:
  void pack_ones(std::byte* panel) const {
    std::fill_n(panel, lanes * column_bytes_, std::byte{});
    pack_column<DotWeight, std::int32_t>(panel, lanes, [](Index) { return 1; });
  }

  template <class Weight, class Word>
  void pack_integers(const std::byte* from, Index first, Index count, std::byte* panel) const {
    const Index width = round_up(count, lanes);
    std::fill_n(panel, width * column_bytes_, std::byte{});
    for (Index n = 0; n < count; ++n) {
      const Index column = right_.columns.offset(first + n);
      const auto weight = [&](Index k) {
        return plus(integer_at(from, right_.dtype, column + k * right_.depth_stride), -arithmetic_.weight_shift);
      };
      std::byte* words = panel + n * sizeof(Word);
      const Index sum = pack_column<Weight, Word>(words, width, weight);
      const Index centred = plus(sum, -arithmetic_.weight_zero * segments_ * length_);
      store(words, static_cast<Word>(plus(times(-arithmetic_.input_zero, centred), -paired_products(words, width))));
    }
  }

  /// The sum of w0 w1 over all the pairs of steps in a packed column.
  Index paired_products(const std::byte* column, Index width) const {
    Index sum = 0;
    for (Index segment = 0; segment < segments_; ++segment) {
      const auto* w0 = reinterpret_cast<const std::int16_t*>(column) + (1 + segment * steps_) * width * 2;
      for (Index pair = 0; pair < pairs(); ++pair, w0 += 4 * width) {
        const std::int16_t* w1 = w0 + 2 * width;
        sum += w0[0] * w1[0] + w0[1] * w1[1];
      }
    }
    return sum;
  }

  /// Fills one column of a panel with `weight(k)`, and gives their sum.
  template <class Weight, class Word, class F>
  Index pack_column(std::byte* column, Index width, F weight) const {
    constexpr Index group = sizeof(Word) / sizeof(Weight);
    Index sum = 0;
    for (Index segment = 0; segment < segments_; ++segment) {
      auto* words = reinterpret_cast<Weight*>(column) + (1 + segment * steps_) * width * group;
      for (Index i = 0; i < length_; ++i) {
        const Index value = weight(segment * length_ + i);
        words[i / group * width * group + i % group] = static_cast<Weight>(value);
        sum = plus(sum, value);
      }
    }
    return sum;
  }

  Arithmetic arithmetic_;
  RightMatrices right_;
  Index segments_;
  Index length_;  ///< of a segment, in elements
  Index steps_;
  Index columns_;
  Index column_bytes_;
  Index width_;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
