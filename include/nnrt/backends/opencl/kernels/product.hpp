#pragma once

// Runs convolutions and matrix multiplications as GEMMs, which nnrt calls products:
//
//     x [rows, depth]  times  w [depth, columns]  gives  [rows, columns]       or M x K times K x N gives M x N
//
// One launch computes `matrices` of them: the batches of a matrix multiplication, or the groups of a convolution. A
// convolution is an implicit GEMM. Each row is an output pixel, the depth runs over the window's taps and then the
// input channels, and the kernel gathers x from the image as it goes.
//
// `product_variants` lists the rows of product_table.hpp that can compute a `Product`, `choose` in tuner.hpp picks one,
// and `add_product` packs the weights and describes the launch. launch.hpp explains macros and arguments in general.
// The product kernels take these arguments:
//
//     product_blocked               x, w, zeros, ProductArguments, GENERATED_PARAMS
//     product_tiled, product_mma    x, w, ProductArguments, column_tiles, GENERATED_PARAMS
//     product_wgmma                 x, w, ProductArguments, WgmmaTiles, GENERATED_PARAMS
//
// and these macros:
//
//     all kernels   BLOCK_M, SPLIT               from the `Tiling`
//                   SPATIAL_AXES, TRANSPOSED     from the `Product`
//                   UNIT                         the channels of x that one load reads
//                   X_STORED, load_x, ...        from `Launch::reads`, for x and w
//                   x_matrix(index)              the offset in x of one batch or group
//                   LANES, Result, ...           from the epilogue: see epilogue.hpp
//     blocked       VECTORS, X_VECTOR            the vectors in a row of a block, and the type of UNIT channels
//                   SHIFT_RESULTS                1 if the device cannot index an array in registers
//                   HALF_PRODUCTS, IMAGE, DOT    from the `BlockedForm`
//                   FLIP, COLUMN_SUMS            with DOT: what to xor x with, and see `column_sums`
//     tiled, mma    TILE_M, TILE_N, BLOCK_N      from the `Tiling`, as is TILE_K_WORDS or TILE_K_BYTES
//                   DOT                          defined if x and w are bytes
//                   WEIGHT_ZERO                  with DOT: 1 if the packed weights' zero point is not 0
//                   FILTERED, ...                for a fused depthwise convolution: see separable.hpp
//     tiled         KHR_DOT, ARM_DOT, ...        with DOT, as in `blocked`: see `define_dot`
//     mma           STAGES, STAGES_IN_FLIGHT     the buffers of the pipeline, and two less
//                   X_SIGN                       with DOT: "u" or "s", the signedness of x in a PTX type
//     wgmma         TILE_M, TILE_N, TEAMS, ...   from the `Tiling`, as are STAGES and LOCAL_BYTES
//                   DOT, X_SIGN                  as above
//                   TF32X3, PARTS                defined, and 2 in place of 1, if x and w are floats
//                   RESIDENT, ..._REGISTERS      how a compute unit is shared: see `hopper_launch`
//                   PARTIALS, COUNTS             with SPLIT: memory for the slices' sums, and zeros to count them in
//                   COLUMN_SUMS, PADDING         for a zero point: see `correct_bytes`
//
// They also rely on the layout of the packed weights, which `packing_for` chooses.

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "nnrt/backends/opencl/kernels/epilogue.hpp"
#include "nnrt/backends/opencl/kernels/packing.hpp"
#include "nnrt/backends/opencl/kernels/product_row.hpp"
#include "nnrt/backends/opencl/kernels/wgmma.hpp"
#include "nnrt/backends/opencl/tuning/product_table.hpp"
#include "nnrt/backends/opencl/tuning/tuner.hpp"

namespace nnrt::detail::opencl {

/// The forms of `product_blocked` for GPUs, which product_blocked.cl describes.
struct BlockedForm {
  bool half = false, image = false, dot = false;

  /// The end of a variant's name.
  std::string suffix() const { return text(half ? "-half" : "", image ? "-image" : "", dot ? "-dot" : ""); }
};

/// A convolution or a matrix multiplication in GEMM form, before a kernel is chosen for it.
struct Product {
  ProductSize size;
  View x;  ///< [matrices..., pixels or rows, channels]
  Pointer x_pointer = Pointer::to_operand(0);
  std::int32_t x_zero = 0;  ///< the zero point of a quantised x
  WeightSource weights;
  EpilogueSpec epilogue;          ///< [matrices..., rows..., columns], or [rows..., matrices, columns] if `interleaved`
  bool interleaved = false;       ///< the matrices are a convolution's groups, which lie side by side in each pixel
  int spatial_axes = 0;           ///< of the window: 2 or 3, or 0 if row i of x is simply pixel or row i
  bool transposed = false;        ///< a transposed convolution
  std::array<Axis, 3> axes = {};  ///< the window's depth, height and width
  BlockedForm form = {};
  /// Set for a separable convolution. It adds to the launch what product.cl needs to apply the depthwise filter to x
  /// while loading it, `lanes` channels at a time.
  std::function<void(Launch&, int lanes)> filter_input = {};

  /// Whether both operands are 8-bit, so that dot-product instructions apply.
  bool is_bytes() const { return size_of(x.dtype) == 1 && size_of(weights.view.dtype) == 1; }
  DType sum_type() const { return compute_type(op::Product::result_type(x.dtype)); }

  /// The first of `choices`, given largest first, that divides the channels and keeps loads of x aligned; else 1.
  int unit(std::initializer_list<int> choices) const {
    const auto fits = [&](int lanes) { return x.columns() % lanes == 0 && is_aligned(x, lanes); };
    const auto* found = std::ranges::find_if(choices, fits);
    return found == choices.end() ? 1 : *found;
  }

  /// Whether Hopper's kernel supports this product with this tiling, and may be worth it.
  bool allows_on_hopper(Context& context, const Tiling& tiling) const {
    constexpr std::int64_t min_rows = 32;                // fewer leave the tensor cores mostly idle
    constexpr std::int64_t min_tf32x3_depth = 256;       // a shorter plain sum of floats can be more accurate
    constexpr std::int64_t max_split_outputs = 1 << 20;  // more keep the device busy as they are
    const DType dtype = weights.view.dtype;
    // Bytes must be constant weights that need no zero point, so that all else is known at load: see `correct_bytes`.
    const bool bytes = is_bytes() && weights.constant && weights.zero == (dtype == u8 ? 128 : 0) &&
                       weights.view.shape.rank() <= 3 && tiling.split == 1;
    const bool types = tiling.kernel == Tiling::wgmma
                           ? bytes || (x.dtype == f16 && dtype == f16)
                           : x.dtype == f32 && dtype == f32 && context.options.tf32x3 && size.depth >= min_tf32x3_depth;
    // Winograd's products, which read scratch memory, have no room in it for partial sums.
    const bool slices = tiling.split == 1 || (x_pointer.kind != Pointer::scratch &&
                                              size.matrices * size.rows * size.columns <= max_split_outputs);
    return types && slices && unit({widest(x.dtype)}) > 1 && size.rows >= min_rows &&
           tiling.tile_n <= round_up(size.columns, 32) &&
           tiling.split <= ceil_div(size.depth * size_of(dtype), tiling.step_bytes()) && context.runs_wgmma();
  }

  /// Whether the tiling fits the device's limits, and its kernel, which is not Hopper's, supports these types.
  bool allows(const OpenClDeviceInfo& device, const Tiling& tiling) const {
    if (tiling.kernel == Tiling::blocked) return true;  // its work-group can shrink to any limit
    if (tiling.on_hopper() || tiling.items() > device.max_group || tiling.local_bytes() > device.local_bytes)
      return false;
    if (tiling.kernel == Tiling::mma) return device.tensor_cores && (is_bytes() || weights.view.dtype == f16);
    return is_bytes() || is_float(x.dtype);
  }

  /// The forms that a GPU's tiling of `blocked` can take besides the plain one. All need constant weights: the product
  /// of two activations, as in attention, may overflow a half, and the other forms prepare their weights at load.
  std::vector<BlockedForm> special_forms(const OpenCl::Device& on, const Tiling& tiling) const {
    constexpr std::int64_t max_dot_depth = 1 << 16;  // so many products of bytes cannot overflow an int
    const OpenClDeviceInfo& device = on.info();
    const Features& features = on.shared().features;
    if (tiling.items() == 1 || !weights.constant || unit({4}) != 4 || size.depth == 0) return {};
    if (is_bytes() && features.dot_products && weights.view.shape.rank() <= 3 && size.depth <= max_dot_depth)
      return {{.dot = true}};
    std::vector<BlockedForm> forms;
    const bool half = device.has("cl_khr_fp16") && x.dtype == f16 && weights.view.dtype == f16;
    if (half) forms.push_back({.half = true});
    if ((weights.view.dtype == f32 || weights.view.dtype == f16) && may_prefer_images(device.family) &&
        round_up(size.columns, tiling.block_n) / 4 <= features.max_image[0] &&
        size.matrices * size.depth <= features.max_image[1]) {
      forms.push_back({.half = half, .image = true});
    }
    return forms;
  }

  /// The bytes that one element takes in the local memory of a kernel. `tiled` widens halves to floats.
  std::int64_t depth_bytes(const Tiling& tiling) const {
    return is_bytes() ? 1 : tiling.kernel == Tiling::mma || tiling.kernel == Tiling::wgmma ? 2 : 4;
  }

  /// The start of the problem's name in tuning files. Changing it makes users' stored results unreachable.
  std::string key() const {
    return text("product ", x.dtype, " ", weights.view.dtype, " ", size.matrices, "x", size.rows, "x", size.columns,
                "x", size.depth, " channels ", x.columns(), transposed ? " transposed" : "", " stride ",
                axes[2].stride);
  }
};

/// The sizes that a product kernel is given. The layout must match `Product` in product.cl, which describes the
/// members.
struct ProductArguments {
  cl_int rows, columns, depth;
  Divisor channels;
  cl_int pitch, padded_depth, panels, row_step, matrix_step, input_zero, weight_zero;
  std::array<Axis, 3> axes;
};

/// The layout in which a kernel reads its weights: see pack.cl.
///
///     kernel     panel      run         depth padded to    8-bit weights
///     blocked    block_n    1           (not padded)       become i16, with the zero point subtracted
///     its dot    block_n    4           (not padded)       become i8: 128 is subtracted from u8
///     its image  all        1           (not padded)
///     tiled      32         one word    128 words          become i8: 128 is subtracted from u8
///     mma        32         64 bytes    256 bytes          likewise
///     Hopper's   all        128 bytes   128 bytes          likewise
///
/// The padding is a multiple of every variant's tile depth, so the kernels load weights with no bounds check on the
/// depth.
inline Packing packing_for(const Product& product, const Tiling& tiling) {
  const DType dtype = product.weights.view.dtype;
  if (product.form.dot) return {i8, tiling.block_n, 4, 4, dtype == u8 ? 128 : 0};
  if (product.form.image)
    return {.dtype = dtype, .panel = round_up(product.size.columns, tiling.block_n), .image = true};
  if (tiling.kernel == Tiling::blocked) {
    const DType wide = is_float(dtype) ? dtype : size_of(dtype) == 1 ? i16 : compute_type(dtype);
    return {wide, tiling.block_n, 1, 1, product.weights.zero};
  }
  // The layout does not depend on the tile, so a new batch size that picks another tile reuses the packed weights.
  const std::int64_t bytes = product.depth_bytes(tiling);
  if (tiling.on_hopper()) {
    const int parts = tiling.kernel == Tiling::tf32x3 ? 2 : 1;
    return {product.is_bytes() ? i8 : dtype,
            round_up(product.size.columns, 32),
            128 / bytes,
            128 / bytes,
            product.weights.zero,
            std::min(widest(dtype), 8),
            parts};
  }
  const bool mma = tiling.kernel == Tiling::mma;
  return {product.is_bytes() ? i8 : dtype, 32, (mma ? 64 : 4) / bytes, (mma ? 256 : 512) / bytes,
          dtype == u8 ? 128 : 0};
}

/// A buffer with `count` copies of the zero point of x.
inline Pointer zero_points(Preparation<OpenCl>& preparation, const Product& product, std::int64_t count) {
  Tensor zeros(i32, {count});
  std::ranges::fill(zeros.values<std::int32_t>(), product.x_zero);
  return Pointer::to_buffer(preparation.upload(zeros.cast(product.x.dtype)));
}

/// The sum of each column of constant 8-bit weights, less their zero point, as [matrices, columns rounded up to 32].
inline Pointer column_sums(Preparation<OpenCl>& preparation, const Product& product) {
  const ProductSize& size = product.size;
  const View w = product.weights.view.broadcast_to({size.matrices, size.depth, size.columns});
  const std::int32_t zero = product.weights.zero;
  const cl::Buffer sums = preparation.packed(1, text("column sums ", zero, w.shape, w.strides), [&](const Tensor& raw) {
    const std::vector<std::int32_t> values = raw.to<std::int32_t>();
    const std::int64_t pitch = round_up(size.columns, 32);
    Tensor all(i32, {size.matrices, pitch});
    for (std::int64_t i = 0; i < size.matrices * size.columns; ++i) {
      const std::int32_t* column = values.data() + i / size.columns * w.strides[0] + i % size.columns * w.strides[2];
      std::uint32_t sum = 0;  // wraps, as the kernel's sums do
      for (std::int64_t k = 0; k < size.depth; ++k) sum += static_cast<std::uint32_t>(column[k * w.strides[1]] - zero);
      all.values<std::int32_t>()[i / size.columns * pitch + i % size.columns] = static_cast<std::int32_t>(sum);
    }
    return all;
  });
  return Pointer::to_buffer(sums);
}

/// Whether the kernel multiplies unsigned bytes of x, as Adreno's instruction does. All others multiply signed ones.
inline bool multiplies_unsigned(const OpenClDeviceInfo& device, const Product& product) {
  return product.form.dot && device.family == DeviceFamily::adreno;
}

/// What a kernel with dot.cl adds to each byte of x, by flipping its top bit, to give it the signedness that it
/// multiplies.
inline std::int32_t input_shift(const OpenClDeviceInfo& device, const Product& product, const Tiling& tiling) {
  if (multiplies_unsigned(device, product)) return product.x.dtype == i8 ? 128 : 0;
  return (product.form.dot || tiling.kernel == Tiling::tiled) && product.x.dtype == u8 ? -128 : 0;
}

/// The macros of a kernel that multiplies bytes. The device is asked for its extensions, since some compilers define
/// the macros of those that it lacks.
inline Launch& define_dot(Launch& launch, const OpenCl::Device& device, const Product& product,
                          const Packing& packing) {
  constexpr std::pair<const char*, const char*> extensions[] = {
      {"cl_khr_integer_dot_product", "KHR_DOT"},
      {"cl_arm_integer_dot_product_int8", "ARM_DOT"},
      {"cl_arm_integer_dot_product_accumulate_int8", "ARM_DOT_ACCUMULATE"},
      {"cl_qcom_dot_product8", "QCOM_DOT"}};
  for (const auto& [extension, macro] : extensions) {
    if (device.info().has(extension)) launch.define(macro);
  }
  if (device.info().has("cl_khr_integer_dot_product")) launch.language(device.shared().features.language);
  return launch.define("DOT").define("WEIGHT_ZERO", product.weights.zero != packing.shift ? 1 : 0);
}

/// The macros and grid that are particular to `product_blocked`. The grid's axes are rows, columns and matrices.
inline Launch blocked_launch(Preparation<OpenCl>& preparation, const Product& product, const Tiling& tiling,
                             const Packing& packing) {
  const OpenClDeviceInfo& device = preparation.device().info();
  const int unit = tiling.items() == 1 ? 1 : product.form.half ? product.unit({8, 4}) : product.unit({4});
  const BlockedForm& form = product.form;
  Launch launch(device, "product_blocked", {form.dot ? source::dot : "", source::product, source::product_blocked});
  launch.define("VECTORS", tiling.block_n / tiling.lanes)
      .define("UNIT", unit)
      .define("X_VECTOR", number_type(product.x.dtype, unit));
  launch.reads("x", product.x.dtype, unit).reads("w", packing.dtype, tiling.lanes);
  launch.define("SHIFT_RESULTS", device.family == DeviceFamily::cpu || device.family == DeviceFamily::nvidia ? 0 : 1);
  if (form.half) launch.define("HALF_PRODUCTS");
  if (form.image) launch.define("IMAGE");
  if (form.dot) {
    define_dot(launch, preparation.device(), product, packing);
    if (multiplies_unsigned(device, product)) launch.define("UNSIGNED_DOT");
    launch.define("FLIP", input_shift(device, product, tiling) != 0 ? "(int)0x80808080" : "0");
    launch.define("COLUMN_SUMS", launch.parameter(column_sums(preparation, product), i32, false, false));
  }
  const ProductSize& size = product.size;
  launch.groups({ceil_div(size.rows, tiling.tile_m), ceil_div(size.columns, tiling.tile_n), size.matrices},
                {tiling.tile_m / tiling.block_m, tiling.tile_n / tiling.block_n});
  return launch.let_group_shrink();
}

/// The same for the kernels that stage tiles in local memory, `product_tiled` and `product_mma`. The grid's first axis
/// counts output tiles in row-major order, and its third counts matrices.
inline Launch staged_launch(const OpenCl::Device& on, const Product& product, const Tiling& tiling,
                            const Packing& packing) {
  const OpenClDeviceInfo& device = on.info();
  const DType dtype = product.x.dtype;
  const bool mma = tiling.kernel == Tiling::mma;
  Launch launch = mma ? Launch(device, "product_mma", {source::nvidia, source::product, source::product_mma})
                      : Launch(device, "product_tiled",
                               {product.is_bytes() ? source::dot : "", source::product, source::product_tiled});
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
  if (product.is_bytes()) define_dot(launch, on, product, packing).define("X_SIGN", dtype == u8 ? "\"u\"" : "\"s\"");
  const ProductSize& size = product.size;
  return launch.groups({ceil_div(size.rows, tiling.tile_m) * ceil_div(size.columns, tiling.tile_n), 1, size.matrices},
                       {tiling.items(), 1});
}

/// The layout must match `Tiles` in product_wgmma.cl.
struct WgmmaTiles {
  cl_int count;
  Divisor across, down;

  WgmmaTiles(const ProductSize& size, const Tiling& tiling)
      : across(ceil_div(size.columns, tiling.tile_n)), down(ceil_div(size.rows, tiling.tile_m)) {
    count = int32(size.matrices * across.value * down.value);
  }
};

/// Gives `product_wgmma` what it needs for bytes whose zero point is not 0: the sum of each column of the weights, and
/// for a window, memory that is filled with the zero point, to copy its padding from.
inline void correct_bytes(Preparation<OpenCl>& preparation, const Product& product, Launch& launch) {
  launch.define("COLUMN_SUMS", launch.parameter(column_sums(preparation, product), i32, false, false));
  if (product.spatial_axes > 0)
    launch.define("PADDING",
                  launch.parameter(zero_points(preparation, product, 128 * 16), product.x.dtype, false, false));
}

/// The macros and grid that are particular to `product_wgmma`. The grid has no more work-groups than the device holds
/// at once.
inline Launch hopper_launch(Preparation<OpenCl>& preparation, const Product& product, const Tiling& tiling,
                            const Packing& packing, Recipe& recipe) {
  const OpenClDeviceInfo& device = preparation.device().info();
  // A compute unit holds two work-groups if their local memory fits, and shares out its registers evenly. Where the
  // teams need more than that share, the loader gives them what it can spare.
  constexpr int unit_local_bytes = 226 << 10;
  constexpr int unit_registers = 512;  // for each work-item of a warpgroup
  constexpr int loader_registers = 56;
  const int resident = 2 * tiling.local_bytes() <= unit_local_bytes ? 2 : 1;
  const int warpgroups = tiling.items() / 128;
  const int share = unit_registers / (resident * warpgroups) / 8 * 8;
  const int sums = tiling.block_m * tiling.block_n / 128;
  const int needed = (packing.parts == 2 ? 2 * sums + 64 : sums) + 32;

  Launch launch(device, "product_wgmma", {source::nvidia, source::hopper, source::product, source::product_wgmma});
  launch.define("TILE_M", tiling.tile_m).define("TILE_N", tiling.tile_n).define("TEAMS", tiling.teams);
  launch.define("STAGES", tiling.stages).define("LOCAL_BYTES", tiling.local_bytes()).define("RESIDENT", resident);
  launch.define("PARTS", packing.parts).reads("x", product.x.dtype).reads("w", packing.dtype);
  if (packing.parts == 2) launch.define("TF32X3");
  if (needed >= share && share < 256) {
    launch.define("LOADER_REGISTERS", loader_registers)
        .define("TEAM_REGISTERS", (share * warpgroups - loader_registers) / (warpgroups - 1) / 8 * 8);
  }
  if (product.is_bytes()) launch.define("DOT").define("X_SIGN", product.x.dtype == u8 ? "\"u\"" : "\"s\"");
  if (product.x_zero != 0) correct_bytes(preparation, product, launch);
  define_wgmma(launch, tiling.tile_n, product.sum_type());
  const std::int64_t tiles = WgmmaTiles(product.size, tiling).count;
  if (tiling.split > 1) {
    const Pointer partials = recipe.reserve({f32, {tiles, tiling.split, tiling.tile_m, tiling.tile_n}});
    const Pointer counts = Pointer::to_buffer(preparation.upload(Tensor(i32, {tiles, tiling.tile_m / 16})));
    launch.define("PARTIALS", launch.parameter(partials, f32, true, true));
    launch.define("COUNTS", launch.parameter(counts, i32, true, true));
  }
  return launch.groups({std::min(tiles * tiling.split, resident * device.compute_units), 1, 1}, {tiling.items(), 1});
}

/// Adds one variant to `recipe`: a launch that packs the weights if they are not constant, and then the product.
inline void add_product(Preparation<OpenCl>& preparation, const Product& product, const Tiling& tiling,
                        Recipe& recipe) {
  const ProductSize& size = product.size;
  const View& x = product.x;
  const bool blocked = tiling.kernel == Tiling::blocked;
  const Packing packing = packing_for(product, tiling);
  const Pointer weights = pack(preparation, product.weights, packing, recipe);
  Launch launch = blocked              ? blocked_launch(preparation, product, tiling, packing)
                  : tiling.on_hopper() ? hopper_launch(preparation, product, tiling, packing, recipe)
                                       : staged_launch(preparation.device(), product, tiling, packing);
  launch.define("BLOCK_M", tiling.block_m).define("SPLIT", tiling.split).define("SPATIAL_AXES", product.spatial_axes);
  if (product.transposed) launch.define("TRANSPOSED");
  launch.define("x_matrix(index)", launch.offset_in(axes_of(x, 0, x.shape.rank() - 2), "(index)"));

  const ProductArguments arguments{int32(size.rows),
                                   int32(size.columns),
                                   int32(size.depth),
                                   x.columns(),
                                   int32(x.strides[-2]),
                                   int32(packing.padded_depth(size.depth)),
                                   int32(ceil_div(size.columns, blocked ? tiling.block_n : 32)),
                                   int32(product.interleaved ? size.matrices : 1),
                                   int32(product.interleaved ? 1 : size.rows),
                                   product.x_zero + input_shift(preparation.device().info(), product, tiling),
                                   product.weights.zero - packing.shift,
                                   product.axes};
  launch.pass(product.x_pointer);
  packing.image ? launch.pass(weights.buffer()) : launch.pass(weights);  // an image has no offset
  if (blocked) {
    // One pixel of the input's zero point, which the kernel reads in place of a pixel in the padding.
    launch.pass(zero_points(preparation, product, product.spatial_axes > 0 ? x.columns() : 1), arguments);
  } else if (tiling.on_hopper()) {
    launch.pass(arguments, WgmmaTiles(size, tiling));
  } else {
    launch.pass(arguments, Divisor(ceil_div(size.columns, tiling.tile_n)));
  }
  // The adjacent output columns that a work-item holds, and so hands to the epilogue at once.
  const int lanes = blocked                                                    ? tiling.lanes
                    : tiling.on_hopper()                                       ? packing.wgmma_lanes
                    : tiling.kernel == Tiling::mma && tiling.block_n % 32 == 0 ? 8
                                                                               : 4;
  recipe.launches.push_back(
      add_epilogue(launch, product.epilogue, product.epilogue.output.shape.rank() - 1, lanes, product.sum_type()));
}

/// The variants that are worth considering for `product`, with their estimated costs. They refer to `product` and
/// `preparation`, which must outlive them.
inline std::vector<Variant> product_variants(Preparation<OpenCl>& preparation, const Product& product) {
  const OpenClDeviceInfo& device = preparation.device().info();
  const auto has = [&](Tiling::Kernel kernel) {
    return std::ranges::any_of(
        tilings, [&](const Tiling& tiling) { return tiling.kernel == kernel && product.allows(device, tiling); });
  };
  const bool tensor_cores = has(Tiling::mma);
  const bool only_registers = prefers_registers(device.family) || !has(Tiling::tiled);
  std::vector<Variant> variants;
  bool has_oracle = false;
  for (const Tiling& tiling : tilings) {
    const bool hopper = tiling.on_hopper();
    if (!(hopper ? product.allows_on_hopper(preparation.device().shared(), tiling) : product.allows(device, tiling)))
      continue;
    // A `blocked` tiling is native if it is meant for this kind of device: one work-item in a group for a CPU, and
    // several for a GPU. The first native one is the tuner's reference, so it is always offered. Any other tiling is
    // offered only if it contends: `blocked` where the device, its limits or the type call for it, and on a GPU `mma`
    // if it applies, or else `tiled`. Hopper's kernel contends with either.
    const bool blocked = tiling.kernel == Tiling::blocked;
    const bool native = blocked && (tiling.items() == 1) == (device.family == DeviceFamily::cpu);
    const bool oracle = native && !std::exchange(has_oracle, true);
    const bool contends =
        blocked ? native && only_registers
                : device.family != DeviceFamily::cpu && (hopper || (tiling.kernel == Tiling::mma) == tensor_cores);
    const auto make = [&preparation, &product, &tiling](BlockedForm form) {
      Product variant = product;
      variant.form = form;
      Recipe recipe;
      add_product(preparation, variant, tiling, recipe);
      return recipe;
    };
    const double cost = estimate(device, tiling, product.size, product.depth_bytes(tiling));
    // The special forms have not been timed, so their costs only order them. Those that take fewer instructions than
    // the plain form come just before it, and are the default. The rest come just after it, for the tuner to try.
    for (const BlockedForm form :
         native ? product.special_forms(preparation.device(), tiling) : std::vector<BlockedForm>()) {
      const bool later = form.image || (form.half && product.unit({8}) != 8) ||
                         (form.dot && !preparation.device().shared().features.fast_dot_products);
      variants.push_back(
          {tiling.name() + form.suffix(), later ? std::nextafter(cost, 2 * cost) : cost, std::bind_front(make, form)});
    }
    if (oracle || contends) variants.push_back({tiling.name(), cost, std::bind_front(make, BlockedForm{}), oracle});
  }
  if (product.size.matrices * product.size.rows == 1 && product.spatial_axes == 0 &&
      product.x_pointer.kind == Pointer::operand && suits_row_kernel(device, product.x)) {
    std::ranges::move(row_variants(preparation, {product.x, product.epilogue, product.weights}),
                      std::back_inserter(variants));
  }
  return variants;
}

/// A matrix multiplication. If the right operand is a single matrix, all leading axes of the left one count as rows.
inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::MatMul& op, const Task& task) {
  const View& a = task.inputs[0];
  const View& b = task.inputs[1];
  const Shape& shape = task.output.shape;
  const bool batched = b.shape.rank() > 2;
  const std::int64_t depth = a.columns();
  const std::int64_t matrices = batched ? shape.product(0, shape.rank() - 2) : 1;
  const Product product{
      .size = {matrices, task.output.rows() / matrices, shape[-1], depth, a.dtype == f16},
      .x = batched ? a.broadcast_to(shape.with(-1, depth)) : View{a.dtype, {a.rows(), depth}, {a.pitch(), 1}, a.offset},
      .x_zero = op.input_zero,
      .weights = {.view = batched ? b.broadcast_to(shape.with(-2, depth)) : b,
                  .zero = op.weight_zero,
                  .constant = task.constant[1]},
      .epilogue = EpilogueSpec::of(task)};
  return choose(preparation, task, product.key(), product_variants(preparation, product));
}

}  // namespace nnrt::detail::opencl
