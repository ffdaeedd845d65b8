#pragma once

// Matrix products and convolutions on the CPU, as one general matrix multiplication (GEMM):
//
//     output [rows, columns]  =  left [rows, depth]  x  right [depth, columns]
//
//     product       a row is a row of the first operand, and the right matrix is the second
//     convolution   a row is the window of one output pixel, and a column is one filter
//
// The right matrix is packed into panels (packing.hpp). The left one is read where it lies, through a pointer to each
// row. A window is not contiguous, so a row is a list of segments, whose offsets are the same for all rows:
//
//     image   . . . . . . .
//             . a a a . . .      a 3 x 3 window is three segments, each of 3 x channels elements
//             . b b b . . .
//             . c c c . . .
//
// The image is copied ("staged") only when it must be padded or its elements changed. If a row is a single
// pixel, that is done for one block of rows at a time, so that the copy stays in the cache.
//
// The work is cut up as follows. Threads share the outer three loops.
//
//     for each batch              one matrix of a product, or one group of a convolution
//       for each block of rows    sized to stay in the second-level cache
//         for each panel
//           for each tile         `tile_rows` rows, which the micro-kernel sums in registers over the whole depth

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "nnrt/backends/cpu/kernels/byte_panels.hpp"
#include "nnrt/backends/cpu/kernels/packing.hpp"
#include "nnrt/backends/cpu/kernels/padding.hpp"
#include "nnrt/backends/cpu/kernels/product_base.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// Each public constructor describes its primitive as rows, segments and right matrices. All else is common to them.
class Gemm : public ProductBase {
 public:
  Gemm(Preparation<Cpu>& preparation, const op::MatMul& op, const Task& task)
      : Gemm(preparation, Arithmetic(op, task), task) {
    const View right = task.constant[1] ? StridedConstant::view(preparation, 1) : task.inputs[1];
    const int batch_axes = right.shape.rank() - 2;
    const Shape& shape = task.output.shape;
    length_ = right.shape[-2];
    const View left = stage(task.inputs[0], {}).broadcast_to(shape.with(-1, length_));
    rows_ = Runs(left, batch_axes, shape.rank() - 1);
    left_batches_ = Runs(left, 0, batch_axes);
    right_batches_ =
        Runs(View::dense({i64, right.shape.slice(0, batch_axes)}).broadcast_to(shape.slice(0, batch_axes)));
    batch_rows_ = rows_.count();
    prepare(preparation, task, op.name,
            {right.dtype, Runs(right, 0, batch_axes), right.strides[-2], Runs(right, batch_axes + 1, batch_axes + 2)},
            true);
  }

  Gemm(Preparation<Cpu>& preparation, const op::Conv& op, const Task& task)
      : Gemm(preparation, Arithmetic(op, task), task) {
    const op::Window& window = op.window;
    const Shape& filter = task.inputs[1].shape;
    const int rank = filter.rank();
    const View& given = task.inputs[0];
    // The taps along the width follow one another in memory, unless groups, dilation or a strided view leave gaps.
    const bool touching = op.groups == 1 && window.dilation[2] == 1 && (window.padded() || given.pitch() == filter[-1]);
    const Index merged = touching ? window.size[2] : 1;  // taps in one segment
    length_ = merged * filter[-1];
    const View image = stage(given, window);
    View pixels{image.dtype, task.output.shape, image.strides};
    View taps{image.dtype, filter.with(-2, filter[-2] / merged), image.strides};
    for (int axis = 1; axis < rank - 1; ++axis) {
      pixels.strides[axis] *= window.stride[axis + 4 - rank];
      taps.strides[axis] *= window.dilation[axis + 4 - rank];
    }
    rows_ = Runs(pixels, 0, rank - 1);
    const Runs segments(taps, 1, rank - 1);
    segments_.resize(static_cast<std::size_t>(segments.count()));
    for (Index i = 0; i < segments.count(); ++i) segments_[i] = segments.offset(i) * size_of(image.dtype);
    prepare_groups(preparation, task, op, {filter[0] / op.groups}, {filter.product(1, rank)});
  }

  /// The first half of a transposed convolution: each input pixel times each tap, as [pixels, groups, taps, filters].
  Gemm(Preparation<Cpu>& preparation, const op::ConvTranspose& op, const Task& task)
      : Gemm(preparation, Arithmetic(op, task), task) {
    const Shape& filter = task.inputs[1].shape;
    length_ = filter[-1];
    rows_ = Runs(stage(task.inputs[0], {}), 0, filter.rank() - 1);
    prepare_groups(preparation, task, op, {op.window.taps(), filter[0] / op.groups},
                   {length_, op.window.taps() * length_});
  }

  KernelInfo describe() const {
    return {
        text("gemm ", arithmetic_.input, " ", tile_rows, "x", panels_->width(), arithmetic_.paired ? " in pairs" : "")};
  }

  void enqueue(Cpu::Device& device) const {
    Team& team = device.team();
    if (staging_) (*staging_)(team, input(0), scratch(staged_));
    pack_varying_weights(team, *panels_);
    const Index panels = panels_->count();
    team.split(left_batches_.count() * blocks_ * panels, block_rows_ * row_cycles() / std::max<Index>(panels, 1),
               [&](Index first, Index last, int thread) {
                 for (Index block = first / panels; block * panels < last; ++block) {
                   const Index batch = block / blocks_;
                   const Index row = block % blocks_ * block_rows_;
                   multiply({batch, row, std::min(block_rows_, rows_.count() - row), batch * batch_rows_ + row},
                            std::max<Index>(first - block * panels, 0), std::min(last - block * panels, panels),
                            thread);
                 }
               });
  }

  /// A rough cost of one row of the output, by which `split` judges whether more threads would pay.
  Index row_cycles() const {
    return panels_->count() * panels_->width() / lanes * (panels_->column_bytes() / 8 + 2 + 8 * epilogue().cycles());
  }

  /// For a pointwise convolution with constant filters: multiplies `count` pixels of the input from `first` on, and
  /// stores them in the output from pixel `row` on.
  void multiply_rows(Index first, Index count, Index row, int thread) const {
    const Index height = round_up(ceil_div(count, ceil_div(count, block_rows_)), tile_rows);
    for (Index done = 0; done < count; done += height)
      multiply({0, first + done, std::min(height, count - done), row + done}, 0, panels_->count(), thread);
  }

 private:
  static constexpr Index max_block_rows = 64 * tile_rows;
  static constexpr Index spare_bytes = 8 * 1024;

  /// Some rows of one batch of the left matrix, and the row of the output that the first of them gives.
  struct Block {
    Index batch, first_row, rows, output_row;
  };

  Gemm(Preparation<Cpu>& preparation, const Arithmetic& arithmetic, const Task& task)
      : ProductBase(split_epilogue(preparation, task)), arithmetic_(arithmetic), read_type_(task.inputs[0].dtype) {}

  /// Arranges a copy of the input if kernels cannot read it as it is, and gives the view that they will read.
  View stage(const View& input, const op::Window& window) {
    // A segment that ends inside a word would be read past the end of the input.
    const bool readable = input.dtype == arithmetic_.input && !arithmetic_.flips && length_ % arithmetic_.group() == 0;
    if (readable && !window.padded()) return input;
    stages_blocks_ = !window.padded() && window.taps() == 1;
    if (stages_blocks_) return input;
    read_type_ = arithmetic_.flips ? dtype_of<DotInput> : arithmetic_.input;
    const int rank = input.shape.rank();
    op::Pad pad{{}, op::Pad::constant, Dims::filled(rank, 0), Dims::filled(rank, 0), arithmetic_.input_zero};
    for (int axis = 1; window.padded() && axis < rank - 1; ++axis) {
      pad.before[axis] = window.before[axis + 4 - rank];
      pad.after[axis] = window.after[axis + 4 - rank];
    }
    staging_.emplace(pad, input, read_type_, arithmetic_.flips);
    staged_ = reserve(staging_->output().bytes() + arithmetic_.word_bytes());
    return View::dense(staging_->output());
  }

  /// Makes each group of a convolution a batch. `columns` and `strides` place one group's filters in the weights.
  void prepare_groups(Preparation<Cpu>& preparation, const Task& task, const op::Conv& op, const Shape& columns,
                      const Dims& strides) {
    const auto& [dtype, filter] = task.inputs[1].type();
    const auto spaced = [&](Index stride) { return Runs(View{i64, {op.groups}, {stride}}); };
    left_batches_ = spaced(filter[-1]);
    right_batches_ = spaced(1);
    batch_columns_ = columns.elements();
    prepare(preparation, task, columns.rank() == 1 ? op::Conv::name : op::ConvTranspose::name,
            {dtype, spaced(filter.elements() / op.groups), 1, Runs(View{dtype, columns, strides})});
  }

  /// Packs the weights, and chooses the height of a block.
  void prepare(Preparation<Cpu>& preparation, const Task& task, const char* primitive, const RightMatrices& right,
               bool strided = false) {
    arithmetic_ = arithmetic_.paired_if_worthwhile(std::ssize(segments_), length_, right.columns.count());
    panels_.emplace(arithmetic_, right, std::ssize(segments_), length_);
    // Only a matrix product has `strided` weights. Those of a convolution are seldom large enough to be worth
    // narrowing.
    if (strided && task.constant[1] && BytePanels::suit(arithmetic_, *panels_, right.dtype)) {
      prepare_weights(preparation, task, primitive, byte_panels_.emplace(*panels_), strided);
      widened_ = reserve(byte_panels_->wide_panel_bytes(), preparation.device().threads());
    } else {
      prepare_weights(preparation, task, primitive, *panels_, strided);
    }
    // Each block of rows reads all the weights. If those fit the cache, a block's input and output should fit the first
    // level. If not, a block is made as tall as the second allows, so that the weights come from memory fewer times.
    // Blocks are then evened out.
    const Index rows = std::max<Index>(rows_.count(), 1);
    const Index row_bytes = std::max<Index>(panels_->column_bytes(), 1);
    const Index most = panels_->matrix_bytes() <= Panels::cache_bytes / 2
                           ? 24 * 1024 / (row_bytes + panels_->columns() * size_of(task.output.dtype))
                           : Panels::cache_bytes / std::max<Index>(length_ * size_of(arithmetic_.input), 1) * 2 / 3;
    block_rows_ =
        round_up(ceil_div(rows, ceil_div(rows, std::clamp<Index>(most, 10 * tile_rows, max_block_rows))), tile_rows);
    blocks_ = ceil_div(rows_.count(), block_rows_);
    single_row_ = rows == 1 && arithmetic_.real() && segments_.size() == 1 && length_ >= 32;
    span_ = spare_bytes / size_of(arithmetic_.sum) / std::max(panels_->width(), lanes) / tile_rows * tile_rows;
    if (stages_blocks_) staged_ = reserve(std::min(block_rows_, rows) * row_bytes, preparation.device().threads());
  }

  /// One block of rows times some of the panels.
  void multiply(const Block& block, Index first_panel, Index last_panel, int thread) const {
    const auto [batch, first_row, rows, output_row] = block;
    const std::byte* pointers[max_block_rows + lanes];
    std::int32_t row_starts[max_block_rows];
    alignas(64) std::byte sums[spare_bytes];
    locate_rows(batch, first_row, rows, pointers, thread);
    const std::byte* right = weights() + right_batches_.offset(batch) * panels_->matrix_bytes();
    MicroTask task{pointers, 0, 0, segments_, panels_->steps(), right, 0, nullptr, panels_->pairs()};
    if (arithmetic_.weight_zero != 0) find_row_starts(task, rows, row_starts);
    if (arithmetic_.paired) find_paired_starts(task, round_up(rows, tile_rows), row_starts);

    for (Index panel = first_panel; panel < last_panel; ++panel) {
      const Index column = panel * panels_->width();
      task.columns = std::min(panels_->width(), panels_->columns() - column);
      task.panel =
          byte_panels_ ? byte_panels_->widened(right, panel, scratch(widened_, thread)) : right + offset_of(panel);
      // Panels after the last may be another thread's.
      const std::byte* next = panel + 1 < last_panel ? right + offset_of(panel + 1) : nullptr;
      const Matrix spare = OutputStage::spare(sums, arithmetic_.sum, task.columns);
      for (Index first = 0; first < rows; first += span_) {
        const Tile tile{output_row + first, batch * batch_columns_ + column, std::min(span_, rows - first),
                        task.columns};
        Sink out = arithmetic_.wide() ? sink(tile.row, tile.column, spare) : narrowing_sink(tile, spare);
        // Whole tiles take one call, and any rows that are left take a smaller kernel.
        for (Index row = first, end = first + tile.rows; row < end; row += task.row_count) {
          task.rows = pointers + row;
          task.row_starts = arithmetic_.weight_zero != 0 || arithmetic_.paired ? row_starts + row : nullptr;
          task.row_count = end - row < tile_rows ? end - row : (end - row) / tile_rows * tile_rows;
          task.ahead = prefetch_distance(task.panel, next, row, rows);
          kernel_for(task)(task, out);
          out.skip(task.row_count, size_of(spare.dtype));
        }
        finish(tile, spare, out);
      }
    }
  }

  MicroKernel kernel_for(const MicroTask& task) const {
    return single_row_ ? single_row_kernel_for(task.columns) : arithmetic_.kernel(task.row_count, task.columns);
  }

  /// Where a panel starts in one matrix of the packed weights.
  Index offset_of(Index panel) const {
    return byte_panels_ ? byte_panels_->offset_of(panel) : panel * panels_->width() * panels_->column_bytes();
  }

  /// The `MicroTask::ahead` of the tile at `row` of `rows`. The tiles of a panel take turns to prefetch the next. A
  /// single row only streams through the weights.
  Index prefetch_distance(const std::byte* panel, const std::byte* next, Index row, Index rows) const {
    if (rows == 1 && streaming_distance(tile_vectors) > 0 && !byte_panels_) return streaming_distance(tile_vectors);
    const Index fetched = row / tile_rows * panels_->column_bytes() * 16;
    if (next == nullptr || fetched >= panels_->width() * panels_->column_bytes()) return 0;
    return reinterpret_cast<std::intptr_t>(next) - reinterpret_cast<std::intptr_t>(panel) + fetched;
  }

  /// Fills `pointers` with the start of each row, up to a whole tile.
  void locate_rows(Index batch, Index first, Index count, const std::byte** pointers, int thread) const {
    const Matrix left =
        Matrix(staging_ ? scratch(staged_) : input(0), read_type_, rows_.stride()).from(0, left_batches_.offset(batch));
    rows_.for_each(
        first, count, [&](Index done, Index run, Index offset) __attribute__((always_inline)) {
          Matrix part = left.from(0, offset);
          if (stages_blocks_) {
            const Matrix staged = Matrix(scratch(staged_, thread), arithmetic_.input, length_).from(done, 0);
            arithmetic_.flips ? copy_flipped(part, staged, run, length_) : copy(part, staged, run, length_);
            part = staged;
          }
          point_to_rows(pointers + done, part.data, part.pitch * size_of(part.dtype), run);
        });
    complete_tile(pointers, count);
  }

  /// What each row's integer sums start from: the last term of the formula at `Arithmetic`. A row's sum is found by a
  /// product with the panel of ones.
  void find_row_starts(const MicroTask& first, Index rows, std::int32_t* starts) const {
    MicroTask task = first;
    task.panel += panels_->ones_offset();
    task.row_count = tile_rows;
    task.columns = 1;
    for (Index row = 0; row < rows; row += tile_rows, task.rows += tile_rows) {
      alignas(64) std::int32_t sums[tile_rows][lanes];
      arithmetic_.kernel(tile_rows, 1)(task, {sums, lanes});
      for (int r = 0; r < tile_rows; ++r)
        starts[row + r] = static_cast<std::int32_t>(sums[r][0] * -arithmetic_.weight_zero);
    }
  }

  Arithmetic arithmetic_;
  DType read_type_;                ///< of the elements that `rows_` counts
  std::optional<Padder> staging_;  ///< copies the whole input
  bool stages_blocks_ = false;
  ScratchRegion staged_;
  std::optional<Panels> panels_;
  std::optional<BytePanels> byte_panels_;  ///< if that is how the weights are kept
  ScratchRegion widened_;                  ///< and then one of their panels, for each thread
  Runs rows_;                              ///< the offset of each row in the left matrix, in elements
  std::vector<Index> segments_ = {0};      ///< the offset of each segment from the start of its row, in bytes
  Index length_ = 0;                       ///< of a segment, in elements

  // A batch is one matrix of a product, or one group of a convolution.
  Runs left_batches_;        ///< offsets in the input
  Runs right_batches_;       ///< numbers of packed matrices
  Index batch_rows_ = 0;     ///< how far down the output each batch moves
  Index batch_columns_ = 0;  ///< and how far to the right

  Index block_rows_ = 0;
  Index blocks_ = 0;
  bool single_row_ = false;  ///< whether `single_row_kernel` applies
  Index span_ = 0;           ///< the rows that the epilogue takes at a time, which spreads its overhead
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
