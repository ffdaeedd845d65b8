#pragma once

// Winograd's method (see winograd.hpp) for 3 x 3 convolutions of bytes, on patches of 2 x 2.
//
// It serves processors that widen bytes to 16 bits before they multiply them, since the points fit 16 bits too. The
// filters' transform is doubled along each axis, which leaves only integers, so the result is exactly four times the
// convolution.

#include <algorithm>
#include <array>
#include <string>

#include "nnrt/backends/cpu/kernels/patches.hpp"
#include "nnrt/backends/cpu/kernels/product_base.hpp"
#include "nnrt/backends/cpu/kernels/sliding.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

class IntegerWinograd : public ProductBase {
 public:
  static bool suits(const op::Conv& op, const Task& task) {
    constexpr Index most_channels = INT32_MAX / (4 * 9 * 255 * 255);  // four times any sum must fit an i32
    const Shape& out = task.output.shape;
    const Index channels = task.inputs[1].shape[-1];
    return sizeof(DotInput) == 2 && multiplies_bytes(op, task) && has_patches(op, task) &&
           channels >= std::max<Index>(depth, 16) && channels <= most_channels && std::min(out[1], out[2]) >= 2 &&
           Patches<2>::count_in(out) >= 16;
  }

  IntegerWinograd(Preparation<Cpu>& preparation, const op::Conv& op, const Task& task)
      : ProductBase(split_epilogue(preparation, task)),
        sliding_(op.window, task.inputs[0], task.output.shape),
        flip_(task.inputs[0].dtype == i8 ? 128 : 0),
        zero_(static_cast<std::uint16_t>(op.input_zero + flip_)),
        filters_(op, task),
        patches_(task.output.shape, filters_.bytes()),
        // Each step has one extra vector, so that the points of a patch do not all map to the same cache set.
        input_step_(patches_.block() * filters_.channels + depth),
        product_step_(patches_.block() * filters_.panels.width() + lanes),
        inputs_(reserve(points * input_step_ * 2, preparation.device().threads())),
        products_(reserve(points * product_step_ * 4, preparation.device().threads())) {
    prepare_weights(preparation, task, op.name, filters_);
  }

  KernelInfo describe() const { return {text("winograd i16 2x2, blocks of ", patches_.block())}; }

  void enqueue(Cpu::Device& device) const {
    const Panels& panels = filters_.panels;
    const std::byte* filters = weights();
    const auto convolve = [&](Index patch, Index count, Index first_panel, Index last_panel, int thread) {
      auto* inputs = scratch<std::uint16_t>(inputs_, thread);
      auto* products = scratch<std::int32_t>(products_, thread);
      for (Index k = 0; k < count; ++k) transform_input(patches_.place(patch + k), inputs + k * filters_.channels);
      Rows rows;
      locate(inputs, count, rows);
      for (Index panel = first_panel; panel < last_panel; ++panel) {
        const Index column = panel * panels.width();
        const Index columns = std::min(panels.width(), panels.columns() - column);
        multiply(rows, count, filters + column * panels.column_bytes(), columns, products);
        transform_output(patch, count, products, column, columns);
      }
    };
    patches_.for_each_block(device.team(), panels.count(), panels.bytes() / vector_bytes, convolve);
  }

 private:
  static constexpr Index points = 16;
  static constexpr Index depth = 2 * lanes;  ///< the channels in a vector
  static constexpr Index max_block = Patches<2>::max_block;

  /// Packed as one matrix [channels, count] for each point.
  struct Filters {
    Filters(const op::Conv& op, const Task& task)
        : dtype(task.inputs[1].dtype),
          zero(op.weight_zero),
          channels(task.inputs[1].shape[-1]),
          count(task.inputs[1].shape[0]),
          arithmetic(Arithmetic(op::Conv{}, task).paired_if_worthwhile(1, channels, count)),
          panels(arithmetic,
                 {i16, Runs(View{i16, {points}, {channels}}), 1, Runs(View{i16, {count}, {points * channels}})}, 1,
                 channels) {}

    Index bytes() const { return panels.bytes(); }
    std::string form() const { return text("winograd ", zero, " ", panels.form()); }

    void pack(Team& team, const std::byte* from, std::byte* to) const {
      const auto transform = [](Index g0, Index g1, Index g2) {
        return std::array{2 * g0, g0 + g1 + g2, g0 - g1 + g2, 2 * g2};
      };
      Tensor transformed = Tensor::uninitialized({i16, {count, points, channels}});
      for (Index filter = 0; filter < count; ++filter) {
        for (Index c = 0; c < channels; ++c) {
          const auto tap = [&](Index k) { return integer_at(from, dtype, (filter * 9 + k) * channels + c) - zero; };
          const auto row = [&](Index y) { return transform(tap(3 * y), tap(3 * y + 1), tap(3 * y + 2)); };
          const std::array rows{row(0), row(1), row(2)};
          std::int16_t* out = transformed.values<std::int16_t>().data() + filter * points * channels + c;
          for (int x = 0; x < 4; ++x) {
            const auto column = transform(rows[0][x], rows[1][x], rows[2][x]);
            for (int y = 0; y < 4; ++y) out[(y * 4 + x) * channels] = static_cast<std::int16_t>(column[y]);
          }
        }
      }
      panels.pack(team, transformed.data().get(), to);
    }

    DType dtype;
    Index zero, channels, count;
    Arithmetic arithmetic;
    Panels panels;
  };

  /// The left matrices of a block: a row for each patch, in which each point is a segment, and their initial sums.
  struct Rows {
    const std::byte* pointers[max_block + lanes];
    Index segments[points];
    std::int32_t starts[points][max_block];
  };

  /// A last vector of channels that is not whole moves back to overlap the one before.
  void transform_input(const Patches<2>::Place& patch, std::uint16_t* out) const {
    using Narrow = std::uint8_t __attribute__((vector_size(depth)));
    const auto transform = [](Shorts d0, Shorts d1, Shorts d2, Shorts d3) {
      return std::array{d0 - d2, d1 + d2, d2 - d1, d3 - d1};
    };
    const Index height = sliding_.in[1], width = sliding_.in[2], pitch = sliding_.pitch;
    const Index top = patch.y - sliding_.window.before[1], left = patch.x - sliding_.window.before[2];
    const Index channels = filters_.channels, step = input_step_;
    const Narrow flip = Narrow{} + flip_;
    const Shorts zero = Shorts{} + zero_;
    for (Index next = 0; next < channels; next += depth) {
      const Index c = std::min(next, channels - depth);
      const std::uint8_t* image = input<std::uint8_t>(0) + c;
      std::array<Shorts, 4> rows[4];
      NNRT_UNROLL for (int y = 0; y < 4; ++y) {
        const Index start = ((patch.image * height + top + y) * width + left) * pitch;
        const auto limit = static_cast<std::uint64_t>(top + y >= 0 && top + y < height ? width : 0);
        const auto pixel = [&](int x) __attribute__((always_inline)) {
          if (static_cast<std::uint64_t>(left + x) >= limit) return Shorts{};
          return __builtin_convertvector(load_as<Narrow>(image + (start + x * pitch)) ^ flip, Shorts) - zero;
        };
        rows[y] = transform(pixel(0), pixel(1), pixel(2), pixel(3));
      }
      NNRT_UNROLL for (int x = 0; x < 4; ++x) {
        const auto column = transform(rows[0][x], rows[1][x], rows[2][x], rows[3][x]);
        NNRT_UNROLL for (int y = 0; y < 4; ++y) store(out + (y * 4 + x) * step + c, column[y]);
      }
    }
  }

  void locate(const std::uint16_t* inputs, Index count, Rows& rows) const {
    const Index padded = round_up(count, tile_rows);
    point_to_rows(rows.pointers, reinterpret_cast<const std::byte*>(inputs), filters_.channels * 2, count);
    complete_tile(rows.pointers, count);
    MicroTask task{rows.pointers, 0, 0, {}, 0, nullptr, 0, nullptr, filters_.panels.pairs()};
    for (Index point = 0; point < points; ++point) {
      rows.segments[point] = point * input_step_ * 2;
      task.segments = {rows.segments + point, 1};
      if (filters_.arithmetic.paired) find_paired_starts(task, padded, rows.starts[point]);
    }
  }

  void multiply(const Rows& rows, Index count, const std::byte* panel, Index columns, std::int32_t* products) const {
    const Panels& panels = filters_.panels;
    const Index matrix_bytes = panels.matrix_bytes();
    MicroTask task{nullptr, 0, columns, {}, panels.steps(), nullptr, 0, nullptr, panels.pairs()};
    Sink sink{nullptr, panels.width()};
    // Whole tiles take one call, and any rows that are left take a smaller kernel.
    for (Index row = 0; row < count; row += task.row_count) {
      task.rows = rows.pointers + row;
      task.row_count = count - row < tile_rows ? count - row : count / tile_rows * tile_rows;
      const MicroKernel kernel = filters_.arithmetic.kernel(task.row_count, columns);
      for (Index point = 0; point < points; ++point) {
        task.segments = {rows.segments + point, 1};
        task.panel = panel + point * matrix_bytes;
        if (filters_.arithmetic.paired) task.row_starts = rows.starts[point] + row;
        sink.out = products + point * product_step_ + row * sink.pitch;
        kernel(task, sink);
      }
    }
  }

  /// Finishes the two lines of each run of neighbouring patches.
  void transform_output(Index first, Index count, const std::int32_t* products, Index column, Index columns) const {
    const auto transform = [](Words m0, Words m1, Words m2, Words m3) {
      return std::array{m0 + m1 + m2, m1 - m2 + m3};
    };
    const Index height = sliding_.out[1], width = sliding_.out[2];
    const Index step = product_step_, spacing = filters_.panels.width(), pitch = round_up(columns, lanes);
    alignas(64) std::int32_t lines[2][2 * max_block * tile_columns];
    const Sink bias = sink(0, column, OutputStage::spare(lines, i32, columns));
    for (Index i = 0; i < columns; i += lanes) {
      const Ints start = bias.integer_start(i, lanes_for(columns - i));
      for (Index k = 0; k < count; ++k) {
        const auto point = [&](int y, int x) {
          return load_as<Words>(products + (y * 4 + x) * step + k * spacing + i);
        };
        std::array<Words, 2> halves[4];
        NNRT_UNROLL for (int x = 0; x < 4; ++x) halves[x] =
            transform(point(0, x), point(1, x), point(2, x), point(3, x));
        NNRT_UNROLL for (int y = 0; y < 2; ++y) {
          const auto pixels = transform(halves[0][y], halves[1][y], halves[2][y], halves[3][y]);
          NNRT_UNROLL for (int x = 0; x < 2; ++x)
              store(lines[y] + (2 * k + x) * pitch + i, plus(Ints(pixels[x]) >> 2, start));
        }
      }
    }
    for (Index k = 0, pixels = 0; k < count; k += ceil_div(pixels, 2)) {
      const auto [image, top, left] = patches_.place(first + k);
      pixels = std::min(2 * (count - k), width - left);
      for (Index y = 0; y < std::min<Index>(2, height - top); ++y) {
        finish({(image * height + top + y) * width + left, column, pixels, columns},
               OutputStage::spare(lines[y] + 2 * k * pitch, i32, columns));
      }
    }
  }

  Sliding sliding_;
  std::uint8_t flip_;   ///< makes signed bytes unsigned
  std::uint16_t zero_;  ///< the input's zero point after that
  Filters filters_;
  Patches<2> patches_;
  Index input_step_;  ///< elements from one point to the next
  Index product_step_;
  ScratchRegion inputs_;
  ScratchRegion products_;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
