#pragma once

#include <string>

#include "nnrt/backends/opencl/kernels.hpp"
#include "nnrt/runtime/preparation.hpp"

namespace nnrt::detail::opencl {

/// The weights of a product, as they arrive.
struct WeightSource {
  View view;  ///< [matrices..., depth, columns]
  std::int32_t zero = 0;
  Pointer pointer = Pointer::to_operand(1);
  /// What makes `view` from the operand, if it is not the operand itself.
  Recipe prelude = {};
  bool constant = false;
};

/// How a kernel wants them: see pack.cl.
struct Packing {
  DType dtype = f32;
  std::int64_t panel = 1;
  std::int64_t run = 1;
  std::int64_t depth_unit = 1;
  std::int32_t shift = 0;  ///< is taken off each weight

  std::int64_t padded_depth(std::int64_t depth) const { return round_up(std::max<std::int64_t>(depth, 1), depth_unit); }
};

/// The packed weights. Constant ones are packed now; for others, the launches that do it are added to `recipe`.
inline Pointer pack(Preparation<OpenCl>& preparation, const WeightSource& weights, const Packing& packing,
                    Recipe& recipe) {
  const View& view = weights.view;
  const int rank = view.shape.rank();
  const std::int64_t depth = packing.padded_depth(view.shape[-2]);
  const std::int64_t panels = ceil_div(view.shape[-1], packing.panel);
  const TensorType packed{packing.dtype, {view.shape.product(0, rank - 2), panels, depth, packing.panel}};
  if (packed.shape.elements() > std::numeric_limits<cl_int>::max()) {
    throw Error(ErrorCode::unsupported, "the weights ", view.shape, " are too large for OpenCL's 32-bit indices");
  }
  const auto launch = [&](const Pointer& target) {
    Launch pack(preparation.device().info(), "pack", {source::pack});
    pack.reads("w", view.dtype)
        .define("PACKED", stored_type(packing.dtype))
        .define("TO_PACKED(value)", to_stored(packing.dtype, 1, "value"));
    pack.define(
        "w_matrix(index)",
        pack.offset_in({view.dtype, view.shape.slice(0, rank - 2), view.strides.slice(0, rank - 2)}, "(index)"));
    pack.pass(weights.pointer, target, packed.shape.elements(), view.shape[-2], view.shape[-1], view.strides[-2],
              view.strides[-1]);
    pack.pass(Divisor(packing.run), Divisor(packing.panel), Divisor(depth / packing.run), Divisor(panels), weights.zero,
              packing.shift);
    return pack.items(packed.shape.elements());
  };

  if (!weights.constant) {
    Pointer target = recipe.reserve(packed);
    recipe.launches.push_back(launch(target));
    return target;
  }
  const std::string form = text(packed, packing.run, " ", packing.shift, " ", weights.zero, view.shape, view.strides,
                                weights.prelude.variant);
  return Pointer::to_buffer(preparation.packed(1, form, [&](const Tensor& raw) {
    Recipe once = weights.prelude;
    once.launches.push_back(launch({}));
    return run_once(preparation.device(), once, preparation.upload(raw), packed.bytes());
  }));
}

}  // namespace nnrt::detail::opencl
