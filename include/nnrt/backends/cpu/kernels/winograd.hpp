#pragma once

// Winograd's method for 3 x 3 convolutions of floats, which trades multiplications for additions.
//
// The output is cut into square patches. The filters and each patch's input are transformed into points, in which the
// convolution is a plain product, point by point. Summed over the channels, that is one small GEMM for each point:
//
//     input patch --transform--> points [patches, channels]
//                                     x filters [channels, count]  -->  points --transform back--> output patch
//
// The filters are transformed once, when they are packed. Each two-dimensional transform is the one-dimensional one,
// applied to the rows and to the columns.

#include <algorithm>
#include <array>
#include <string>

#include "nnrt/backends/cpu/kernels/patches.hpp"
#include "nnrt/backends/cpu/kernels/product_base.hpp"
#include "nnrt/backends/cpu/kernels/sliding.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// Winograd's transforms along one axis, for `Size` outputs of a filter of 3 taps.
template <int Size>
struct Transforms;

/// The transforms that evaluate polynomials at 0, 1, -1 and infinity.
template <>
struct Transforms<2> {
  using Points = std::array<Floats, 4>;
  static NNRT_INLINE Points input(const Points& d) { return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[3] - d[1]}; }
  static NNRT_INLINE Points filter(Floats g0, Floats g1, Floats g2) {
    return {g0, (g0 + g2 + g1) * 0.5F, (g0 + g2 - g1) * 0.5F, g2};
  }
  static NNRT_INLINE std::array<Floats, 2> output(const Points& m) { return {m[0] + m[1] + m[2], m[1] - m[2] + m[3]}; }
};

/// The transforms that evaluate at 0, a, -a, b, -b and infinity. These a and b give smaller rounding errors than the
/// usual 1 and 2.
template <>
struct Transforms<4> {
  using Points = std::array<Floats, 6>;
  static constexpr float a = 0.625F, b = 1.5F, aa = a * a, bb = b * b;

  static NNRT_INLINE Points input(const Points& d) {
    const Floats even_a = d[4] - bb * d[2], odd_a = d[3] - bb * d[1];
    const Floats even_b = d[4] - aa * d[2], odd_b = d[3] - aa * d[1];
    return {even_a - aa * (d[2] - bb * d[0]),
            even_a + a * odd_a,
            even_a - a * odd_a,
            even_b + b * odd_b,
            even_b - b * odd_b,
            d[5] - bb * d[3] - aa * odd_a};
  }
  static NNRT_INLINE Points filter(Floats g0, Floats g1, Floats g2) {
    const auto at = [&](float p, float other) { return (g0 + p * g1 + p * p * g2) / (2 * p * p * (p * p - other)); };
    return {g0 / (aa * bb), at(a, bb), at(-a, bb), at(b, aa), at(-b, aa), g2};
  }
  static NNRT_INLINE std::array<Floats, 4> output(const Points& m) {
    const Floats even_a = m[1] + m[2], odd_a = m[1] - m[2];
    const Floats even_b = m[3] + m[4], odd_b = m[3] - m[4];
    return {m[0] + even_a + even_b, a * odd_a + b * odd_b, aa * even_a + bb * even_b,
            m[5] + a * aa * odd_a + b * bb * odd_b};
  }
};

/// A 3 x 3 convolution by patches of `Size` x `Size` outputs, each of which takes (`Size` + 2)^2 multiplications for a
/// pair of channels in place of 9 `Size`^2. A block of patches is transformed, multiplied and transformed back while it
/// is in the cache.
template <int Size>
class Winograd : public ProductBase {
 public:
  /// Whether the method applies and is likely to be faster. It needs enough channels to pay for the transforms, and
  /// enough patches to pay for reading the larger weights.
  static bool suits(const op::Conv& op, const Task& task) {
    const Shape& filter = task.inputs[1].shape;
    const Shape& out = task.output.shape;
    // With few patches the larger weights are hardly reused, and the widest vectors would wait for them.
    const bool few_will_do = lanes < 16 && (Size == 2 || filter[0] * filter[-1] <= 128 * 256);
    return task.inputs[0].dtype == f32 && has_patches(op, task) && filter[-1] >= 16 &&
           std::min(out[1], out[2]) >= Size && Patches<Size>::count_in(out) >= (few_will_do ? 16 : 36);
  }

  Winograd(Preparation<Cpu>& preparation, const op::Conv& op, const Task& task)
      : ProductBase(split_epilogue(preparation, task)),
        sliding_(op.window, task.inputs[0], task.output.shape),
        filters_{task.inputs[1].shape[-1], task.inputs[1].shape[0], panel_width(task.inputs[1].shape[0])},
        patches_(task.output.shape, filters_.bytes()) {
    prepare_weights(preparation, task, op.name, filters_);
    const int threads = preparation.device().threads();
    // Each step has one extra vector, so that the points of a patch do not all map to the same cache set.
    input_step_ = patches_.block() * round_up(filters_.channels, lanes) + lanes;
    product_step_ = patches_.block() * filters_.width + lanes;
    inputs_ = reserve(points * input_step_ * 4, threads);
    products_ = reserve(points * product_step_ * 4, threads);
  }

  KernelInfo describe() const { return {text("winograd ", Size, "x", Size, ", blocks of ", patches_.block())}; }

  void enqueue(Cpu::Device& device) const {
    const std::byte* filters = weights();
    const auto convolve = [&](Index patch, Index count, Index first_panel, Index last_panel, int thread) {
      float* inputs = scratch<float>(inputs_, thread);
      float* products = scratch<float>(products_, thread);
      Place places[Patches<Size>::max_block];
      for (Index k = 0; k < count; ++k) {
        places[k] = patches_.place(patch + k);
        transform_input(places[k], inputs + k * round_up(filters_.channels, lanes));
      }
      for (Index panel = first_panel; panel < last_panel; ++panel) {
        const Index column = panel * filters_.width;
        const Index columns = std::min(filters_.width, filters_.count - column);
        multiply(inputs, count, filters + column * filters_.column_bytes(), columns, products);
        for (Index k = 0; k < count; ++k) transform_output(places[k], products + k * filters_.width, column, columns);
      }
    };
    patches_.for_each_block(device.team(), ceil_div(filters_.count, filters_.width), filters_.bytes() / vector_bytes,
                            convolve);
  }

 private:
  using Transform = Transforms<Size>;
  using Points = typename Transform::Points;
  using Place = typename Patches<Size>::Place;
  static constexpr int side = Size + 2;
  static constexpr Index points = side * side;

  /// Packed as [panels, points, channels, width].
  struct Filters {
    Index channels, count, width;

    Index column_bytes() const { return points * channels * 4; }
    Index bytes() const { return round_up(count, lanes) * column_bytes(); }
    std::string form() const { return text("winograd ", Size); }

    void pack(Team&, const std::byte* from, std::byte* to) const {
      const RightMatrices right{f32, {}, 1, Runs(View{f32, {count}, {9 * channels}})};
      Tensor plain = Tensor::uninitialized({f32, {9, channels, width}});
      for (Index first = 0; first < count; first += width) {
        const Index columns = std::min(width, count - first);
        const Index step = channels * round_up(columns, lanes);
        pack_floats(right, from, 9 * channels, first, columns, plain.data().get());
        auto* panel = reinterpret_cast<float*>(to + first * column_bytes());
        for (Index i = 0; i < step; i += lanes) transform(plain.values<float>().data() + i, panel + i, step);
      }
    }

    static void transform(const float* taps, float* out, Index step) {
      Points rows[3];
      for (int y = 0; y < 3; ++y, taps += 3 * step)
        rows[y] = Transform::filter(load(taps), load(taps + step), load(taps + 2 * step));
      for (int x = 0; x < side; ++x) {
        const Points column = Transform::filter(rows[0][x], rows[1][x], rows[2][x]);
        for (int y = 0; y < side; ++y) store(out + (y * side + x) * step, column[y]);
      }
    }
  };

  void transform_input(const Place& patch, float* out) const {
    const auto [depth, height, width] = sliding_.in;
    const Index top = patch.y - sliding_.window.before[1];
    const Index left = patch.x - sliding_.window.before[2];
    const Index pitch = sliding_.pitch;
    const Index step = input_step_;
    for (Index c = 0; c < filters_.channels; c += lanes) {
      const Index count = lanes_for(filters_.channels - c);
      const float* image = input<float>(0) + c;
      Points rows[side];
      for (int y = 0; y < side; ++y) {
        const Index start = ((patch.image * height + top + y) * width + left) * pitch;
        const auto limit = static_cast<std::uint64_t>(top + y >= 0 && top + y < height ? width : 0);
        Points row;
        NNRT_UNROLL for (int x = 0; x < side; ++x) {
          if (x >= 2) prefetch(image, start + (x + 2 * Size) * pitch);  // for the patch after next
          row[x] = static_cast<std::uint64_t>(left + x) < limit ? load(image + start + x * pitch, count) : Floats{};
        }
        row = Transform::input(row);
        NNRT_UNROLL for (int x = 0; x < side; ++x) rows[y][x] = row[x];
      }
      for (int x = 0; x < side; ++x) {
        Points column;
        NNRT_UNROLL for (int y = 0; y < side; ++y) column[y] = rows[y][x];
        column = Transform::input(column);
        NNRT_UNROLL for (int y = 0; y < side; ++y) store(out + (y * side + x) * step + c, column[y]);
      }
    }
  }

  void multiply(const float* inputs, Index count, const std::byte* panel, Index columns, float* products) const {
    const Index width = round_up(columns, lanes);
    const Index point_bytes = filters_.channels * width * 4;
    const std::byte* rows[Patches<Size>::max_block + lanes];
    point_to_rows(rows, reinterpret_cast<const std::byte*>(inputs), round_up(filters_.channels, lanes) * 4, count);
    complete_tile(rows, count);
    for (Index point = 0; point < points; ++point) {
      const Index segment = point * input_step_ * 4;
      multiply_floats({rows, count, width, {&segment, 1}, filters_.channels, panel + point * point_bytes, point_bytes},
                      {products + point * product_step_, filters_.width});
    }
  }

  void transform_output(const Place& patch, const float* products, Index column, Index columns) const {
    const auto [depth, height, width] = sliding_.out;
    const Index step = product_step_;
    Floats half[Size][tile_vectors][side];
    for (Index v = 0; v * lanes < columns; ++v) {
      for (int x = 0; x < side; ++x) {
        Points sums;
        NNRT_UNROLL for (int y = 0; y < side; ++y) sums[y] = load(products + (y * side + x) * step + v * lanes);
        const auto outputs = Transform::output(sums);
        NNRT_UNROLL for (int y = 0; y < Size; ++y) half[y][v][x] = outputs[y];
      }
    }
    Floats finished[Size * tile_vectors];
    const Matrix spare = OutputStage::spare(finished, f32, columns);
    for (Index y = 0; y < std::min<Index>(Size, height - patch.y); ++y) {
      const Tile tile{(patch.image * height + patch.y + y) * width + patch.x, column,
                      std::min<Index>(Size, width - patch.x), columns};
      const Sink out = sink(tile.row, column, spare);
      for (Index v = 0; v * lanes < columns; ++v) {
        const Index count = lanes_for(columns - v * lanes);
        Points sums;
        NNRT_UNROLL for (int x = 0; x < side; ++x) sums[x] = half[y][v][x];
        const auto outputs = Transform::output(sums);
        const Floats bias = out.start(v * lanes, count);
        Floats pixels[Size][1];
        NNRT_UNROLL for (int x = 0; x < Size; ++x) {
          out.prefetch(x + 2 * Size, v * lanes);
          pixels[x][0] = outputs[x] + bias;
        }
        out.put(0, v * lanes, pixels, tile.rows, count);
      }
      finish(tile, spare);
    }
  }

  Sliding sliding_;
  Filters filters_;
  Patches<Size> patches_;
  Index input_step_ = 0;  ///< floats from one point to the next
  Index product_step_ = 0;
  ScratchRegion inputs_;
  ScratchRegion products_;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
