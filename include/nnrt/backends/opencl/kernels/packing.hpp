#pragma once

// Packs the weights of a product into the layout that its kernel reads. The kernel that does it is in pack.cl.

#include <string>

#include "nnrt/backends/opencl/kernels/kernels.hpp"
#include "nnrt/runtime/preparation.hpp"

namespace nnrt::detail::opencl {

/// The weights of a product, before packing.
struct WeightSource {
  View view;              ///< [matrices..., depth, columns]
  std::int32_t zero = 0;  ///< the zero point of quantised weights
  Pointer pointer = Pointer::to_operand(1);
  /// Launches that first compute `view` from a constant operand, such as Winograd's filter transform. Usually empty.
  Recipe prelude = {};
  bool constant = false;  ///< known at load, and so packed only once
};

/// A packed layout: pack.cl has a picture.
struct Packing {
  DType dtype = f32;
  std::int64_t panel = 1;       ///< the columns that are stored together
  std::int64_t run = 1;         ///< the consecutive elements of the depth that are adjacent for each column
  std::int64_t depth_unit = 1;  ///< the depth is padded to a multiple of this
  std::int32_t shift = 0;       ///< is subtracted from each weight
  int wgmma_lanes = 0;          ///< for `product_wgmma`, the lanes of its epilogue; else 0
  int parts = 1;                ///< 2 if each float is stored as a high and a low TF32 part
  bool image =
      false;  ///< constant floats only: the one panel of each matrix goes to a 2-D image, four columns to a pixel

  std::int64_t padded_depth(std::int64_t depth) const { return round_up(std::max<std::int64_t>(depth, 1), depth_unit); }
};

/// Copies floats or halves [..., columns] to a new image, with four in each pixel. It is held as a `cl::Buffer`, which
/// only counts references.
inline cl::Buffer to_image(const OpenCl::Device& device, const cl::Buffer& buffer, const TensorType& type) {
  const cl_image_format format{CL_RGBA, cl_channel_type(type.dtype == f16 ? CL_HALF_FLOAT : CL_FLOAT)};
  cl_image_desc shape{};
  shape.image_type = CL_MEM_OBJECT_IMAGE2D;
  shape.image_width = host_size(type.shape[-1] / 4);
  shape.image_height = host_size(type.shape.elements() / type.shape[-1]);
  auto image = create<cl::Buffer>("clCreateImage", clCreateImage, device.context()(), cl_mem_flags{CL_MEM_READ_ONLY},
                                  &format, &shape, nullptr);
  const std::size_t origin[3] = {};
  const std::size_t region[3] = {shape.image_width, shape.image_height, 1};
  check(clEnqueueCopyBufferToImage(device.queue()(), buffer(), image(), 0, origin, region, 0, nullptr, nullptr),
        "clEnqueueCopyBufferToImage");
  device.finish();  // other queues may use it
  return image;
}

/// Returns where the packed weights will be. Constant ones are packed now, or found in the cache. Others are packed
/// into scratch memory on every run, by a launch that is added to `recipe`.
inline Pointer pack(Preparation<OpenCl>& preparation, const WeightSource& weights, const Packing& packing,
                    Recipe& recipe) {
  const View& view = weights.view;
  const int rank = view.shape.rank();
  const std::int64_t depth = packing.padded_depth(view.shape[-2]);
  const std::int64_t panels = ceil_div(view.shape[-1], packing.panel);
  const TensorType packed{packing.dtype,
                          {view.shape.product(0, rank - 2), panels, depth, packing.panel * packing.parts}};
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
    if (packing.wgmma_lanes != 0) pack.define("WGMMA_LANES", packing.wgmma_lanes);
    if (packing.parts == 2) pack.define("TF32X3");
    pack.pass(weights.pointer, target, packed.shape.elements(), view.shape[-2], view.shape[-1], view.strides[-2],
              view.strides[-1]);
    pack.pass(Divisor(packing.run), Divisor(packed.shape[-1]), Divisor(depth / packing.run), Divisor(panels),
              weights.zero, packing.shift);
    return pack.items(packed.shape.elements());
  };

  if (!weights.constant) {
    Pointer target = recipe.reserve(packed);
    recipe.launches.push_back(launch(target));
    return target;
  }
  // The cache's key: what the packed bytes depend on, besides the constant itself.
  const std::string form = text(packed, packing.run, " ", packing.wgmma_lanes, packing.image ? " image " : " ",
                                packing.shift, " ", weights.zero, view.shape, view.strides, weights.prelude.variant);
  return Pointer::to_buffer(preparation.packed(1, form, [&](const Tensor& raw) {
    Recipe once = weights.prelude;
    once.launches.push_back(launch({}));
    const cl::Buffer buffer = run_once(preparation.device(), once, preparation.upload(raw), packed.bytes());
    return packing.image ? to_image(preparation.device(), buffer, packed) : buffer;
  }));
}

}  // namespace nnrt::detail::opencl
