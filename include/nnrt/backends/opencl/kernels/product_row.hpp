#pragma once

// The variants of product_row.cl, which multiplies one row by a matrix with the help of sub-groups.

#include <vector>

#include "nnrt/backends/opencl/kernels/epilogue.hpp"
#include "nnrt/backends/opencl/kernels/packing.hpp"
#include "nnrt/backends/opencl/tuning/tuner.hpp"

namespace nnrt::detail::opencl {

/// The variants for x [1, depth], which is operand 0, times one matrix; none if the kernel does not apply. They refer
/// to all the arguments, which must outlive them.
inline std::vector<Variant> row_variants(Preparation<OpenCl>& preparation, const View& x, const WeightSource& weights,
                                         const EpilogueSpec& epilogue) {
  constexpr std::int64_t min_steps =
      4;  // of each work-item along the depth; with fewer, the reduction is most of the work
  const OpenClDeviceInfo& device = preparation.device().info();
  const Features& features = preparation.device().shared().features;
  if (!features.sub_groups || device.family == DeviceFamily::cpu || !is_float(weights.view.dtype)) return {};
  std::vector<Variant> variants;
  for (const int items : {64, 32, 128}) {
    if (items > device.max_group || x.columns() < min_steps * items) continue;
    const auto make = [&, items] {
      Recipe recipe;
      const Pointer packed = pack(preparation, weights, {weights.view.dtype, 4}, recipe);
      Launch launch(device, "product_row", {source::sub_groups, source::product_row});
      launch.language(features.language).define("ITEMS", items).reads("x", x.dtype).reads("w", weights.view.dtype, 4);
      launch.pass(Pointer::to_operand(0), packed, x.columns());
      launch.groups({ceil_div(epilogue.output.columns(), 4), 1, 1}, {items, 1});
      recipe.launches.push_back(add_epilogue(launch, epilogue, epilogue.output.shape.rank() - 1, 4, f32));
      return recipe;
    };
    // The other kernels pad the row to a tile or leave the device mostly idle, so the first of these is the default.
    variants.push_back({text("row-subgroups-items", items), 0, make});
  }
  return variants;
}

}  // namespace nnrt::detail::opencl
