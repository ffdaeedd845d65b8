#pragma once

// Gathers a workload's small constants into one buffer, since each buffer argument makes a launch slower to enqueue.
// This has nothing to do with the pooling primitive.

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

#include "nnrt/backends/opencl/kernels/launch.hpp"
#include "nnrt/runtime/preparation.hpp"

namespace nnrt::detail::opencl {

/// Copies the small constant operands that generated code reads, such as a quantised layer's bias, multipliers and
/// shifts, into one buffer, and returns `recipe` with its pointers redirected there. Fewer than two are left as they
/// are.
inline Recipe pool_constants(Preparation<OpenCl>& preparation, const Task& task, Recipe recipe) {
  constexpr std::int64_t most_elements = 1 << 14;  // a larger one is better shared with other layers than copied
  std::map<std::size_t, std::int64_t> offsets;
  std::vector<std::size_t> pooled;
  std::int64_t bytes = 0;
  for (const Launch& launch : recipe.launches) {
    for (const Pointer& pointer : launch.arguments().pointers) {
      const auto index = static_cast<std::size_t>(pointer.at);
      if (pointer.kind != Pointer::operand || !task.constant[index] || offsets.contains(index)) continue;
      const TensorType type = preparation.type(index);
      if (type.shape.elements() > most_elements) continue;
      pooled.push_back(index);
      offsets[index] = std::exchange(bytes, bytes + round_up(type.bytes(), OpenCl::capabilities.alignment));
    }
  }
  if (pooled.size() < 2) return recipe;

  const cl::Buffer pool = preparation.packed(pooled, "pool", [&] {
    Tensor all(u8, {bytes});
    for (const auto& [index, offset] : offsets)
      std::ranges::copy(preparation.constant(index).bytes(), all.bytes().begin() + offset);
    return all;
  });
  for (Launch& launch : recipe.launches) {
    launch.redirect([&](const Pointer& pointer) {
      const auto found = offsets.find(static_cast<std::size_t>(pointer.at));
      return pointer.kind == Pointer::operand && found != offsets.end() ? Pointer{Pointer::fixed, found->second, pool}
                                                                        : pointer;
    });
  }
  return recipe;
}

}  // namespace nnrt::detail::opencl
