#pragma once

// Custom operators, whose OpenCL C the user supplies through `OpenCl::Device::define`.

#include <algorithm>

#include "nnrt/backends/opencl/kernels/launch.hpp"
#include "nnrt/runtime/preparation.hpp"

namespace nnrt::detail::opencl {

inline Message refuse(const OpenCl::Device& device, const op::Custom& op, const Task&) {
  const std::string_view key = op.key.data();
  return device.shared().functions.contains(key) ? Message{} : Message::of("no code was defined for '", key, "'");
}

/// Generates a kernel that calls the user's function with the tensors' addresses, the element count and the attributes.
inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::Custom& op, const Task& task) {
  const OpenCl::Function& function = preparation.device().shared().functions.at(op.key.data());
  Launch launch(preparation.device().info(), "custom_operator", {});
  // nnrt's kernels address halves as ushort, but the user's function takes pointers to half.
  const auto as_user_sees_it = [](DType dtype, const char* space) {
    return dtype == f16 ? text("(", space, " half*)") : "";
  };
  std::string call = function.name + "(";
  for (std::size_t i = 0; i < task.inputs.size(); ++i) {
    const DType dtype = task.inputs[i].dtype;
    call +=
        as_user_sees_it(dtype, "global const") + launch.parameter(Pointer::to_operand(i), dtype, false, false) + ", ";
  }
  call += as_user_sees_it(task.output.dtype, "global") + launch.parameter(Pointer{}, task.output.dtype, true, false);
  const std::int64_t count = task.output.shape.elements();
  launch.pass(count, op.attributes);
  launch.generated(text(function.source,
                        "\nkernel void custom_operator(int count, float8 attributes GENERATED_PARAMS) {\n  ", call,
                        ", count, attributes);\n}\n"));
  const std::int64_t items = function.items ? function.items(task) : count;
  // The user's code may depend on the size of its work-group, so only the device's own limit reduces it.
  const std::int64_t group = std::clamp<std::int64_t>(function.group, 0, preparation.device().shared().info.max_group);
  return {{launch.groups({group > 0 ? ceil_div(items, group) : items, 1, 1}, {group, group > 0 ? 1 : 0})}};
}

}  // namespace nnrt::detail::opencl
