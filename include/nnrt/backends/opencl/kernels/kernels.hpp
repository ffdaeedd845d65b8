#pragma once

// Runs a `Recipe`: obtains its programs, sets the kernels' arguments and enqueues them.

#include <array>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "nnrt/backends/opencl/kernels/launch.hpp"

namespace nnrt::detail::opencl {

/// The kernels of one recipe. Every OpenCL workload derives from it.
class Kernels {
 public:
  /// The programs are only requested here, so that those of a whole network can be built together.
  Kernels(const OpenCl::Device& device, const Recipe& recipe)
      : device_(device),
        scratch_bytes_(recipe.scratch_bytes),
        info_{recipe.variant, static_cast<int>(recipe.launches.size())} {
    for (const Launch& launch : recipe.launches) {
      steps_.push_back({launch.kernel(), device.shared().programs->request(launch.source()), launch.arguments(),
                        launch.arguments().generated(), launch.items(), launch.group()});
      const auto sizes = [](const std::array<std::size_t, 3>& size) {
        return text(size[0], size[1] * size[2] > 1 ? text("x", size[1]) : "", size[2] > 1 ? text("x", size[2]) : "");
      };
      info_.kernel += text(info_.kernel.empty() ? "" : " ", launch.kernel(), "<", sizes(launch.items()), "/",
                           sizes(launch.group()), ">");
    }
  }

  std::int64_t scratch_bytes() const { return scratch_bytes_; }
  KernelInfo describe() const { return info_; }

  /// Sets all arguments for these addresses. The first call also creates the kernels, building any program not yet
  /// built.
  void bind(const Bindings<OpenCl>& bindings) {
    for (Step& step : steps_) {
      if (step.kernel() == nullptr) {
        const cl::Program program = device_.shared().programs->get(step.program);
        step.kernel = create<cl::Kernel>("clCreateKernel", clCreateKernel, program(), step.name.c_str());
      }
      set_arguments(step, bindings);
    }
  }

  void enqueue(const OpenCl::Device& device) const {
    for (const Step& step : steps_)
      device.launch(step.kernel, step.items.data(), step.group[0] != 0 ? step.group.data() : nullptr);
  }

 private:
  /// One launch.
  struct Step {
    std::string name;
    Programs::Ticket program;
    Arguments arguments;
    std::string generated;  ///< the bytes of the generated struct; kept, so that binding allocates nothing
    std::array<std::size_t, 3> items, group;
    cl::Kernel kernel = {};
  };

  /// Sets the kernel's own arguments, then the generated struct, then the generated buffers. That order must match the
  /// kernel's parameter list: see launch.hpp.
  static void set_arguments(Step& step, const Bindings<OpenCl>& bindings) {
    auto set = [&, index = cl_uint{0}](std::size_t size, const void* value) mutable {
      check(clSetKernelArg(step.kernel(), index++, size, value), "clSetKernelArg");
    };
    for (const Arguments::Own& argument : step.arguments.own) {
      if (const auto* bytes = std::get_if<std::string>(&argument)) {
        set(bytes->size(), bytes->data());
      } else {
        const Address<OpenCl> address = resolve(std::get<Pointer>(argument), bindings);
        set(sizeof(cl_mem), &address.buffer());
        set(sizeof(cl_ulong), &address.offset);
      }
    }
    const std::vector<Pointer>& pointers = step.arguments.pointers;
    for (std::size_t i = 0; i < pointers.size(); ++i) {
      const std::int64_t offset = resolve(pointers[i], bindings).offset;
      std::memcpy(&step.generated[i * sizeof offset], &offset, sizeof offset);
    }
    if (!step.generated.empty()) set(step.generated.size(), step.generated.data());
    for (std::size_t i = 0; i < pointers.size(); ++i) {
      if (step.arguments.first_into_buffer_of(i) == i) set(sizeof(cl_mem), &resolve(pointers[i], bindings).buffer());
    }
  }

  static Address<OpenCl> resolve(const Pointer& pointer, const Bindings<OpenCl>& bindings) {
    switch (pointer.kind) {
      case Pointer::operand: return bindings.operands[static_cast<std::size_t>(pointer.at)];
      case Pointer::output: return bindings.output;
      case Pointer::scratch: return bindings.scratch + pointer.at;
      default: return {pointer.buffer, pointer.at};
    }
  }

  OpenCl::Device device_;
  std::int64_t scratch_bytes_;
  KernelInfo info_;
  std::vector<Step> steps_;
};

/// Runs a recipe once and waits for it, to pack constant weights. `input` is bound as operand 1, the weights of a
/// product. Returns the output, a new buffer of `bytes`.
inline cl::Buffer run_once(const OpenCl::Device& device, const Recipe& recipe, const cl::Buffer& input,
                           std::int64_t bytes) {
  const Address<OpenCl> operands[] = {{}, {input}};
  const Bindings<OpenCl> bindings{operands,
                                  {device.allocate(bytes)},
                                  {recipe.scratch_bytes > 0 ? device.allocate(recipe.scratch_bytes) : cl::Buffer()}};
  Kernels kernels(device, recipe);
  kernels.bind(bindings);
  kernels.enqueue(device);
  device.finish();  // other queues may use the result
  return bindings.output.buffer;
}

}  // namespace nnrt::detail::opencl
