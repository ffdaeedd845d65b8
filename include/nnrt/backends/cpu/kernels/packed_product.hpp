// Products with weights of 4 or 8 bits, which stay that small in memory. There are three methods:
//
//     codes      for a few rows: the codes are multiplied as they are read, as floats or as 16-bit integers
//     floats     for more: a panel of weights at a time is turned into floats, for the ordinary micro-kernel
//     integers   the same with integer dot products, if the model allows its rows to be rounded

#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>
#include <vector>

#include "nnrt/backends/cpu/kernels/packed_integers.hpp"
#include "nnrt/backends/cpu/kernels/workload_base.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

class PackedProduct : public WorkloadBase {
 public:
  static Message refuses(const Cpu::Device&, const op::PackedMatMul&, const Task& task) {
    const bool known =
        std::all_of(task.constant.begin() + 1, task.constant.begin() + std::ssize(task.inputs), std::identity{});
    return known ? Message{} : Message::of("its weights are not constant");
  }

  PackedProduct(Preparation<Cpu>& preparation, const op::PackedMatMul& op, const Task& task)
      : WorkloadBase(task),
        strips_(op, task),
        rows_(task.inputs[0].rows()),
        pitch_(task.inputs[0].pitch()),
        method_(rows_ <= few_rows                ? codes
                : PackedIntegers::suits(strips_) ? integers
                                                 : floats),
        rounds_rows_(PackedIntegers::suits(strips_) && (method_ == integers || PackedIntegers::few_rows_suit)) {
    const Index threads = preparation.device().threads();
    if (rounds_rows_) staged_ = reserve(rounded_rows() * groups() * Index{sizeof(RowGroup)});
    if (method_ == codes && !rounds_rows_) staged_ = reserve((strips_.depth + strips_.blocks) * 4, rows_);
    if (method_ == floats) panels_ = reserve(strips_.depth * tile_columns * 4, threads);
    if (method_ == integers) panels_ = reserve(groups() * tile_vectors * Index{sizeof(WeightGroup)}, threads);

    std::vector<std::size_t> operands(task.inputs.size() - 1);
    std::iota(operands.begin(), operands.end(), 1);
    packed_ = preparation.packed(operands, text("strips ", op.bits, " ", op.block, " ", strips_.depth), [&] {
      const Tensor scales = preparation.constant(2);
      return strips_.pack(preparation.constant(1), scales, operands.size() > 2 ? preparation.constant(3) : scales);
    });
  }

  KernelInfo describe() const {
    constexpr const char* names[] = {"codes", "floats", "integers"};
    return {text(strips_.op.bits, " bits as ", names[method_])};
  }

  void enqueue(Cpu::Device& device) const {
    strips_.op.bits == 4 ? multiply<4>(device.team()) : multiply<8>(device.team());
  }

 private:
  using RowGroup = PackedIntegers::RowGroup;
  using WeightGroup = PackedIntegers::WeightGroup;
  enum Method : std::uint8_t { codes, floats, integers };

  static constexpr Index few_rows = 3;
  static constexpr Index span = 4 * tile_rows;  ///< the rows that the epilogue takes at a time
  // The columns of a tile for `codes`, where many spread the epilogue's overhead, and for `integers`.
  static constexpr Index wide = 128;
  static constexpr Index width = tile_vectors / PackedIntegers::vectors * PackedIntegers::vectors * lanes;

  const std::byte* strip(Index column) const { return packed_.get() + column / lanes * strips_.strip_bytes(); }
  const float* row(Index index) const { return input<float>(0) + index * pitch_; }
  Index groups() const { return strips_.depth / PackedIntegers::group; }
  Index rounded_rows() const { return method_ == codes ? rows_ : round_up(rows_, tile_rows); }

  template <int Bits>
  void multiply(Team& team) const {
    if (rounds_rows_) {
      team.split(rounded_rows(), 2 * strips_.depth, [&](Index first, Index last, int) {
        for (Index i = first; i < last; ++i)
          PackedIntegers::round_row(row(std::min(i, rows_ - 1)), strips_.depth,
                                    scratch<RowGroup>(staged_) + i * groups());
      });
    } else if (method_ == codes) {
      for (Index i = 0; i < rows_; ++i) strips_.stage_row<Bits>(row(i), scratch<float>(staged_, i));
    }

    const Index columns = method_ == codes ? wide : method_ == integers ? width : tile_columns;
    const Index cycles = strips_.depth * columns / lanes * (rows_ + 1) / 2;
    team.split(ceil_div(strips_.columns, columns), cycles, [&](Index first, Index last, int thread) {
      for (Index panel = first; panel < last; ++panel) {
        const Tile tile{0, panel * columns, rows_, std::min(columns, strips_.columns - panel * columns)};
        if (method_ == codes) by_codes<Bits>(tile);
        if (method_ == floats) by_floats<Bits>(tile, scratch<float>(panels_, thread));
        if (method_ == integers) by_integers(tile, scratch<WeightGroup>(panels_, thread));
      }
    });
  }

  template <int Bits>
  void by_codes(const Tile& tile) const {
    alignas(64) float results[few_rows][wide];
    for (Index i = 0; i < tile.columns; i += lanes) {
      const std::byte* from = strip(tile.column + i);
      for (Index r = 0; r < rows_; ++r) {
        store(results[r] + i, rounds_rows_
                                  ? PackedIntegers::times_row(strips_, from, scratch<RowGroup>(staged_) + r * groups())
                                  : strips_.times_row<Bits>(from, scratch<float>(staged_, r)));
      }
    }
    epilogue()(tile, {results, f32, wide});
  }

  /// Calls `f(first row, results)` for each `tile_rows` rows, and hands the results to the epilogue.
  template <class F>
  void for_each_tile(const Tile& tile, F f) const {
    alignas(64) float results[span][tile_columns];
    for (Index first = 0; first < rows_; first += span) {
      const Index last = std::min(first + span, rows_);
      for (Index r = first; r < last; r += tile_rows) f(r, results[r - first]);
      epilogue()({first, tile.column, last - first, tile.columns}, {results, f32, tile_columns});
    }
  }

  template <int Bits>
  void by_floats(const Tile& tile, float* panel) const {
    for (Index i = 0; i < tile.columns; i += lanes)
      strips_.to_floats<Bits>(strip(tile.column + i), panel + i, round_up(tile.columns, lanes));
    const Index whole_row = 0;
    const std::byte* pointers[tile_rows];
    MicroTask task{
        pointers, 0, tile.columns, {&whole_row, 1}, strips_.depth, reinterpret_cast<const std::byte*>(panel)};
    for_each_tile(tile, [&](Index first, float* results) {
      task.row_count = std::min<Index>(tile_rows, rows_ - first);
      for (Index r = 0; r < tile_rows; ++r)
        pointers[r] = reinterpret_cast<const std::byte*>(row(std::min(first + r, rows_ - 1)));
      micro_kernel_for<Floats>(task.row_count, tile.columns)(task, {results, tile_columns});
    });
  }

  /// A tile is a few panels of `PackedIntegers`. Where the columns end inside one, their last strip is repeated.
  void by_integers(const Tile& tile, WeightGroup* panels) const {
    constexpr Index vectors = PackedIntegers::vectors;
    const Index count = ceil_div(tile.columns, vectors * lanes);
    for (Index i = 0; i < count * vectors; ++i) {
      PackedIntegers::unpack(strips_, strip(tile.column + std::min(i * lanes, tile.columns - 1)),
                             panels + i / vectors * vectors * groups() + i % vectors);
    }
    for_each_tile(tile, [&](Index first, float* results) {
      for (Index i = 0; i < count; ++i) {
        PackedIntegers::multiply(scratch<RowGroup>(staged_) + first * groups(), groups(),
                                 panels + i * vectors * groups(), results + i * vectors * lanes, tile_columns);
      }
    });
  }

  Strips strips_;
  Index rows_;
  Index pitch_;
  Method method_;
  bool rounds_rows_;      ///< to integers
  ScratchRegion staged_;  ///< the rows, as the method reads them
  ScratchRegion panels_;  ///< one for each thread
  Cpu::Buffer packed_;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
