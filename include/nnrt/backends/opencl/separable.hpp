#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "nnrt/backends/opencl/convolution.hpp"

namespace nnrt::detail::opencl {

/// A depthwise convolution and the pointwise one after it: either one product that filters its input as it reads it,
/// which saves a launch and a trip through memory, or the two apart.
class Separable {
 public:
  Separable(Preparation<OpenCl>& preparation, const op::Separable& op, const Task& task)
      : preparation_(preparation), op_(op), task_(task), pointwise_(task) {
    const View& x = task.inputs[0];
    const View middle = View::dense({x.dtype, task.output.shape.with(-1, x.columns())});
    const std::vector<Term> clamp = {{Fn::result},           {Fn::operand},
                                     {Fn::add, f32, {0, 1}}, {Fn::constant, f32, {}, op.low},
                                     {Fn::max, f32, {2, 3}}, {Fn::constant, f32, {}, op.high},
                                     {Fn::min, f32, {4, 5}}};
    depthwise_ = {{x, task.inputs[2]}, {task.inputs[3].broadcast_to(middle.shape)}, clamp, middle, {false, true, true},
                  task.precision};
    pointwise_.inputs = {middle, task.inputs[1]};
    pointwise_.constant.erase(pointwise_.constant.begin() + 2, pointwise_.constant.begin() + 4);
    pointwise_.constant[0] = false;

    plain_ = as_product({}, pointwise_, false);
    fused_ = plain_;
    fused_.x = {x.dtype, {1, x.rows(), x.columns()}, {0, x.pitch(), 1}, x.offset};
    fused_.ending = Ending::of(task);
    fused_.spatial_axes = 2;
    for (int axis = 0; axis < 3; ++axis) fused_.axes[axis] = Axis(op.window, axis, x.shape, middle.shape);
    fused_.filter_input = [this](Launch& launch, int lanes) { add_filter(launch, lanes); };
  }
  Separable(const Separable&) = delete;
  Separable& operator=(const Separable&) = delete;
  ~Separable() = default;

  Recipe choose() const {
    const OpenClDeviceInfo& device = preparation_.device().info();
    const double bytes = static_cast<double>(task_.inputs[0].type().bytes() + depthwise_.output.type().bytes());
    const double filtering = 3.6 + bytes / static_cast<double>(device.compute_units) / 2.5e4;
    const double product = std::ranges::min(product_variants(preparation_, plain_), {}, &Variant::cost).cost;
    std::vector<Variant> variants{
        {"apart", filtering + launch_microseconds + product, [this] { return apart(); }, true}};
    for (const Tiling& tiling : tilings) {
      if (!suits(device, tiling)) continue;
      variants.push_back(
          {tiling.name(),
           estimate_separable(device, tiling, fused_.size, fused_.depth_bytes(tiling), op_.window.taps()),
           [this, &tiling] {
             Recipe recipe;
             add_product(preparation_, fused_, tiling, recipe);
             return recipe;
           }});
    }
    return opencl::choose(preparation_, task_, text("separable ", fused_.key(), " taps ", op_.window.taps()),
                          std::move(variants));
  }

 private:
  bool suits(const OpenClDeviceInfo& device, const Tiling& tiling) const {
    const bool mma = tiling.kernel == Tiling::mma;
    const bool tensor_cores = device.tensor_cores && fused_.x.dtype == f16 && fused_.weights.view.dtype == f16;
    if (tiling.kernel == Tiling::blocked || prefers_registers(device.family) || mma != tensor_cores) return false;
    return fused_.allows(device, tiling) && fused_.unit({mma ? 8 : 4}) > 1 && op_.window.taps() <= 25 &&
           tiling.loads() <= 2;
  }

  void add_filter(Launch& launch, int lanes) const {
    Preparation<OpenCl> filters = preparation_.on_operands({0, 2});
    Recipe unused;
    const auto [pointer, dtype] = pack_depthwise(filters, depthwise_, 0, unused);
    const DType bias = task_.inputs[3].dtype;
    launch.define("FILTERED", number_type(f32, lanes))
        .define("SIZE_Y", op_.window.size[1])
        .define("SIZE_X", op_.window.size[2]);
    launch.reads("filter", dtype, lanes).define("FILTER", launch.parameter(pointer, dtype, false, false));
    launch.reads("bias", bias, lanes).define("BIAS", launch.parameter(Pointer::to_operand(3), bias, false, false));
    launch.define("LOW", launch.parameter(f32, op_.low)).define("HIGH", launch.parameter(f32, op_.high));
  }

  Recipe apart() const {
    op::Conv depthwise;
    depthwise.window = op_.window;
    depthwise.groups = task_.inputs[0].columns();
    std::vector<std::size_t> indices(pointwise_.constant.size());
    std::iota(indices.begin(), indices.end(), 2);
    indices[0] = 0;
    indices[1] = 1;
    std::vector<Pointer> operands;
    std::ranges::transform(indices, std::back_inserter(operands), Pointer::to_operand);

    Recipe recipe;
    operands[0] = recipe.reserve(depthwise_.output.type());
    Preparation<OpenCl> first = preparation_.on_operands({0, 2, 3});
    Preparation<OpenCl> second = preparation_.on_operands(indices);
    recipe.append(make_recipe(first, depthwise, depthwise_),
                  {Pointer::to_operand(0), Pointer::to_operand(2), Pointer::to_operand(3)}, operands[0]);
    recipe.append(make_recipe(second, op::Conv{}, pointwise_), operands, {});
    return recipe;
  }

  Preparation<OpenCl>& preparation_;
  const op::Separable& op_;
  const Task& task_;
  Task depthwise_;
  Task pointwise_;
  Product plain_;
  Product fused_;
};

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::Separable& op, const Task& task) {
  return Separable(preparation, op, task).choose();
}

}  // namespace nnrt::detail::opencl
