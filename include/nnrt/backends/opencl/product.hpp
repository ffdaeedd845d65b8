#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "nnrt/backends/opencl/epilogue.hpp"
#include "nnrt/backends/opencl/packing.hpp"
#include "nnrt/backends/opencl/product_table.hpp"
#include "nnrt/backends/opencl/tuner.hpp"

namespace nnrt::detail::opencl {

/// A convolution or a matrix product, as the kernels of product.cl see it.
struct Product {
  ProductSize size;
  View x;  ///< [matrices..., pixels or rows, channels]
  Pointer x_pointer = Pointer::to_operand(0);
  std::int32_t x_zero = 0;
  WeightSource weights;
  EpilogueSpec epilogue;  ///< [matrices..., rows..., columns], or [rows..., matrices, columns] if `interleaved`
  bool interleaved = false;
  int spatial_axes = 0;  ///< 0 if each row is one pixel, else 2 or 3
  bool transposed = false;
  std::array<Axis, 3> axes = {};
  bool half_products = false;  ///< multiplies halves without widening them; the sums are still floats
  /// Adds what product.cl needs to filter x, so many channels at a time, as it is read.
  std::function<void(Launch&, int lanes)> filter_input = {};

  /// Whether four bytes can be multiplied at once.
  bool is_bytes() const { return size_of(x.dtype) == 1 && size_of(weights.view.dtype) == 1; }
  DType sum_type() const { return compute_type(op::Product::result_type(x.dtype)); }

  /// The most channels of `choices` that can be read at once.
  int unit(std::initializer_list<int> choices) const {
    const auto fits = [&](int lanes) { return x.columns() % lanes == 0 && is_aligned(x, lanes); };
    const auto* found = std::ranges::find_if(choices, fits);
    return found == choices.end() ? 1 : *found;
  }

  bool allows(const OpenClDeviceInfo& device, const Tiling& tiling) const {
    if (tiling.items() > device.max_group || tiling.local_bytes() > device.local_bytes) return false;
    if (tiling.kernel == Tiling::mma) return device.tensor_cores && (is_bytes() || weights.view.dtype == f16);
    return tiling.kernel == Tiling::blocked || is_bytes() || is_float(x.dtype);
  }

  /// Only by constant weights: the product of two activations, such as attention's, may pass the range of a half.
  bool allows_half_products(const OpenClDeviceInfo& device, const Tiling& tiling) const {
    return device.has("cl_khr_fp16") && tiling.kernel == Tiling::blocked && tiling.items() > 1 && x.dtype == f16 &&
           weights.view.dtype == f16 && weights.constant && unit({4}) == 4;
  }

  /// Bytes for each element of the depth, in the kernel's local memory.
  std::int64_t depth_bytes(const Tiling& tiling) const { return is_bytes() ? 1 : tiling.kernel == Tiling::mma ? 2 : 4; }

  std::string key() const {
    return text("product ", x.dtype, " ", weights.view.dtype, " ", size.matrices, "x", size.rows, "x", size.columns,
                "x", size.depth, " channels ", x.columns(), transposed ? " transposed" : "", " stride ",
                axes[2].stride);
  }
};

/// The struct `Product` of product.cl.
struct ProductArguments {
  cl_int rows, columns, depth;
  Divisor channels;
  cl_int pitch, padded_depth, panels, row_step, matrix_step, input_zero, weight_zero;
  std::array<Axis, 3> axes;
};

inline Packing packing_for(const Product& product, const Tiling& tiling) {
  const DType dtype = product.weights.view.dtype;
  if (tiling.kernel == Tiling::blocked) {
    const DType wide = is_float(dtype) ? dtype : size_of(dtype) == 1 ? i16 : compute_type(dtype);
    return {wide, tiling.block_n, 1, 1, product.weights.zero};
  }
  // One layout serves all variants of a kernel, so a new batch size finds its weights on the device.
  const std::int64_t bytes = product.depth_bytes(tiling);
  const bool mma = tiling.kernel == Tiling::mma;
  return {product.is_bytes() ? i8 : dtype, 32, (mma ? 64 : 4) / bytes, (mma ? 256 : 512) / bytes,
          dtype == u8 ? 128 : 0};
}

inline Launch blocked_launch(Preparation<OpenCl>& preparation, const Product& product, const Tiling& tiling,
                             const Packing& packing) {
  const OpenClDeviceInfo& device = preparation.device().info();
  const int unit = tiling.items() == 1 ? 1 : product.unit({4});
  Launch launch(device, "product_blocked", {source::product, source::product_blocked});
  launch.define("VECTORS", tiling.block_n / tiling.lanes)
      .define("UNIT", unit)
      .define("X_VECTOR", number_type(product.x.dtype, unit));
  launch.reads("x", product.x.dtype, unit).reads("w", packing.dtype, tiling.lanes);
  if (product.half_products) launch.define("HALF_PRODUCTS");
  const ProductSize& size = product.size;
  return launch.groups({ceil_div(size.rows, tiling.tile_m), ceil_div(size.columns, tiling.tile_n), size.matrices},
                       {tiling.tile_m / tiling.block_m, tiling.tile_n / tiling.block_n});
}

inline Launch staged_launch(const OpenClDeviceInfo& device, const Product& product, const Tiling& tiling,
                            const Packing& packing) {
  const DType dtype = product.x.dtype;
  const bool mma = tiling.kernel == Tiling::mma;
  Launch launch = mma ? Launch(device, "product_mma", {source::nvidia, source::product, source::product_mma})
                      : Launch(device, "product_tiled", {source::product, source::product_tiled});
  const int unit = product.is_bytes() ? product.unit({16, 4})
                   : !mma             ? product.unit({4})
                   : dtype == f16     ? product.unit({8, 2})
                                      : 1;
  launch.define("TILE_M", tiling.tile_m)
      .define("TILE_N", tiling.tile_n)
      .define(mma ? "TILE_K_BYTES" : "TILE_K_WORDS", mma ? tiling.tile_k_bytes : tiling.tile_k_words)
      .define("BLOCK_N", tiling.block_n);
  launch.define("UNIT", unit).reads("x", dtype, unit).reads("w", packing.dtype, 4);
  if (product.filter_input) product.filter_input(launch, unit);
  if (mma) launch.define("STAGES", tiling.stages).define("STAGES_IN_FLIGHT", tiling.stages - 2);
  if (product.is_bytes()) {
    // The device is asked, since some compilers define the macros of extensions that it lacks.
    if (device.has("cl_khr_integer_dot_product")) launch.define("KHR_DOT");
    if (device.has("cl_arm_integer_dot_product_int8")) launch.define("ARM_DOT");
    launch.define("DOT")
        .define("X_SIGN", dtype == u8 ? "\"u\"" : "\"s\"")
        .define("WEIGHT_ZERO", product.weights.zero != packing.shift ? 1 : 0);
  }
  const ProductSize& size = product.size;
  return launch.groups({ceil_div(size.rows, tiling.tile_m) * ceil_div(size.columns, tiling.tile_n), 1, size.matrices},
                       {tiling.items(), 1});
}

/// Adds to `recipe` the launches of one variant.
inline void add_product(Preparation<OpenCl>& preparation, const Product& product, const Tiling& tiling,
                        Recipe& recipe) {
  const ProductSize& size = product.size;
  const View& x = product.x;
  const bool blocked = tiling.kernel == Tiling::blocked;
  const Packing packing = packing_for(product, tiling);
  const Pointer weights = pack(preparation, product.weights, packing, recipe);
  Launch launch = blocked ? blocked_launch(preparation, product, tiling, packing)
                          : staged_launch(preparation.device().info(), product, tiling, packing);
  launch.define("BLOCK_M", tiling.block_m).define("SPLIT", tiling.split).define("SPATIAL_AXES", product.spatial_axes);
  if (product.transposed) launch.define("TRANSPOSED");
  launch.define("x_matrix(index)", launch.offset_in(axes_of(x, 0, x.shape.rank() - 2), "(index)"));

  const bool made_signed = tiling.kernel == Tiling::tiled && x.dtype == u8;
  const ProductArguments arguments{int32(size.rows),
                                   int32(size.columns),
                                   int32(size.depth),
                                   x.columns(),
                                   int32(x.strides[-2]),
                                   int32(packing.padded_depth(size.depth)),
                                   int32(ceil_div(size.columns, packing.panel)),
                                   int32(product.interleaved ? size.matrices : 1),
                                   int32(product.interleaved ? 1 : size.rows),
                                   product.x_zero - (made_signed ? 128 : 0),
                                   product.weights.zero - packing.shift,
                                   product.axes};
  launch.pass(product.x_pointer, weights);
  if (blocked) {
    Tensor zeros(i32, {product.spatial_axes > 0 ? x.columns() : 1});
    std::ranges::fill(zeros.values<std::int32_t>(), product.x_zero);
    launch.pass(Pointer::to_buffer(preparation.upload(zeros.cast(x.dtype))), arguments);
  } else {
    launch.pass(arguments, Divisor(ceil_div(size.columns, tiling.tile_n)));
  }
  const int lanes = blocked ? tiling.lanes : tiling.kernel == Tiling::mma && tiling.block_n % 32 == 0 ? 8 : 4;
  recipe.launches.push_back(
      add_epilogue(launch, product.epilogue, product.epilogue.output.shape.rank() - 1, lanes, product.sum_type()));
}

/// Every tiling that can do `product`. It and `preparation` must outlive the result.
inline std::vector<Variant> product_variants(Preparation<OpenCl>& preparation, const Product& product) {
  const OpenClDeviceInfo& device = preparation.device().info();
  const bool tensor_cores = std::ranges::any_of(
      tilings, [&](const Tiling& tiling) { return tiling.kernel == Tiling::mma && product.allows(device, tiling); });
  std::vector<Variant> variants;
  bool has_oracle = false;
  for (const Tiling& tiling : tilings) {
    if (!product.allows(device, tiling)) continue;
    // The plainest kernel for the kind of device is the oracle. Of the kernels that cannot win, only it is offered.
    const bool blocked = tiling.kernel == Tiling::blocked;
    const bool native = blocked && (tiling.items() == 1) == (device.family == DeviceFamily::cpu);
    const bool oracle = native && !std::exchange(has_oracle, true);
    const bool contends =
        blocked ? native && (prefers_registers(device.family) || !(product.is_bytes() || is_float(product.x.dtype)))
                : device.family != DeviceFamily::cpu && (tiling.kernel == Tiling::mma) == tensor_cores;
    const auto make = [&preparation, &product, &tiling](bool half_products) {
      Product variant = product;
      variant.half_products = half_products;
      Recipe recipe;
      add_product(preparation, variant, tiling, recipe);
      return recipe;
    };
    const double cost = estimate(device, tiling, product.size, product.depth_bytes(tiling));
    // First, so that it wins the tie with its twin.
    if (native && product.allows_half_products(device, tiling))
      variants.push_back({tiling.name() + "-half", cost, std::bind_front(make, true)});
    if (oracle || contends) variants.push_back({tiling.name(), cost, std::bind_front(make, false), oracle});
  }
  return variants;
}

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::MatMul& op, const Task& task) {
  const View& a = task.inputs[0];
  const View& b = task.inputs[1];
  const Shape& shape = task.output.shape;
  const bool batched = b.shape.rank() > 2;
  const std::int64_t depth = a.columns();
  const std::int64_t matrices = batched ? shape.product(0, shape.rank() - 2) : 1;
  const Product product{
      .size = {matrices, task.output.rows() / matrices, shape[-1], depth},
      .x = batched ? a.broadcast_to(shape.with(-1, depth)) : View{a.dtype, {a.rows(), depth}, {a.pitch(), 1}, a.offset},
      .x_zero = op.input_zero,
      .weights = {.view = batched ? b.broadcast_to(shape.with(-2, depth)) : b,
                  .zero = op.weight_zero,
                  .constant = task.constant[1]},
      .epilogue = EpilogueSpec::of(task)};
  return choose(preparation, task, product.key(), product_variants(preparation, product));
}

}  // namespace nnrt::detail::opencl
