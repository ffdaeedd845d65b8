#pragma once

// Runs a `Recipe`: obtains its programs, sets the kernels' arguments and enqueues them.

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "nnrt/backends/opencl/kernels/fitting.hpp"
#include "nnrt/backends/opencl/kernels/launch.hpp"

namespace nnrt::detail::opencl {

/// The kernels of one recipe. Every OpenCL workload derives from it.
class Kernels {
 public:
  /// The programs are only requested here, so that those of a whole network can be built together.
  Kernels(const OpenCl::Device& device, const Recipe& recipe)
      : device_(device), scratch_bytes_(recipe.scratch_bytes), variant_(recipe.variant) {
    for (const Launch& launch : recipe.launches) {
      steps_.push_back({launch.kernel(), launch.identity(), device.shared().programs->request(launch.source()),
                        launch.arguments(), launch.arguments().generated(), launch.items(), launch.group(),
                        launch.group_may_shrink()});
    }
  }

  std::int64_t scratch_bytes() const { return scratch_bytes_; }

  KernelInfo describe() const {
    const auto sizes = [](const Sizes& size) {
      return text(size[0], size[1] * size[2] > 1 ? text("x", size[1]) : "", size[2] > 1 ? text("x", size[2]) : "");
    };
    KernelInfo info{variant_, static_cast<int>(steps_.size())};
    for (const Step& step : steps_)
      info.kernel +=
          text(info.kernel.empty() ? "" : " ", step.name, "<", sizes(step.items), "/", sizes(step.group), ">");
    return info;
  }

  /// Creates the kernels, building any program not yet built. Returns false if one cannot run: see fitting.hpp.
  bool finish_building() { return !first_misfit(); }

  /// Sets all arguments for these addresses. Throws if a kernel cannot run.
  void bind(const Bindings<OpenCl>& bindings) {
    if (const std::optional<Misfit> misfit = first_misfit()) throw Error(ErrorCode::unsupported, misfit->reason);
    for (Step& step : steps_) set_arguments(step, bindings);
  }

  void enqueue(const OpenCl::Device& device) const {
    for (const Step& step : steps_)
      device.launch(step.kernel, step.items.data(), step.group[0] != 0 ? step.group.data() : nullptr);
  }

 private:
  using Sizes = std::array<std::size_t, 3>;

  /// One launch.
  struct Step {
    std::string name;
    std::size_t identity;
    Programs::Ticket program;
    Arguments arguments;
    std::string generated;  ///< the bytes of the generated struct; kept, so that binding allocates nothing
    Sizes items, group;
    bool group_may_shrink;
    cl::Kernel kernel = {};  ///< null until it is known to run
  };

  /// Creates the kernels that are still missing. The first that cannot run is noted among the device's misfits.
  std::optional<Misfit> first_misfit() {
    Context& context = device_.shared();
    for (Step& step : steps_) {
      if (step.kernel() != nullptr) continue;
      std::optional<Misfit> misfit = create_kernel(context, step);
      if (!misfit) continue;
      context.misfits.add(step.identity, *misfit);
      return misfit;
    }
    return std::nullopt;
  }

  static std::optional<Misfit> create_kernel(const Context& context, Step& step) {
    cl::Program program;
    try {
      program = context.programs->get(step.program);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) throw;
      return Misfit{error.what()};
    }
    cl_int status = CL_SUCCESS;
    cl::Kernel kernel(clCreateKernel(program(), step.name.c_str(), &status));
    // Some drivers finish compiling only here, so a program that was built may still yield no kernel.
    if (status == CL_INVALID_KERNEL_NAME || status == CL_INVALID_PROGRAM_EXECUTABLE)
      return Misfit{text("the OpenCL driver cannot create the kernel ", step.name, ": ", meaning(status))};
    check(status, "clCreateKernel");
    if (context.features.reports_kernel_limits) {
      if (std::optional<Misfit> misfit = fit_to_limits(context, kernel, step)) return misfit;
    }
    step.kernel = std::move(kernel);
    return std::nullopt;
  }

  /// Holds a launch to the limits of its built kernel. A work-group that may shrink does so, by a factor of one side at
  /// a time, so that it still divides the grid.
  static std::optional<Misfit> fit_to_limits(const Context& context, const cl::Kernel& kernel, Step& step) {
    const auto ask = [&]<class T>(T, cl_kernel_work_group_info what) {
      return query<T>(clGetKernelWorkGroupInfo, kernel(), context.info.id, what);
    };
    const cl_ulong local_bytes = ask(cl_ulong{}, CL_KERNEL_LOCAL_MEM_SIZE);
    if (std::cmp_greater(local_bytes, context.info.local_bytes)) {
      return Misfit{text("the kernel ", step.name, " needs ", local_bytes, " bytes of local memory, and ",
                         context.info.name, " has ", context.info.local_bytes)};
    }
    const std::size_t most = std::max<std::size_t>(ask(std::size_t{}, CL_KERNEL_WORK_GROUP_SIZE), 1);
    const std::vector<std::size_t>& sides = context.features.max_group_sides;
    Sizes& group = step.group;
    const auto fits = [&] { return group[0] * group[1] <= most && group[0] <= sides[0] && group[1] <= sides[1]; };
    if (fits()) return std::nullopt;
    if (!step.group_may_shrink || ask(Sizes{}, CL_KERNEL_COMPILE_WORK_GROUP_SIZE)[0] != 0) {
      return Misfit{text("the kernel ", step.name, " needs a work-group of ", group[0] * group[1], ", and ",
                         context.info.name, " allows it ", most),
                    true};
    }
    while (!fits()) {
      std::size_t& side = group[group[1] > sides[1] || (group[0] <= sides[0] && group[1] > group[0]) ? 1 : 0];
      side = side % 2 == 0 ? side / 2 : 1;
    }
    return std::nullopt;
  }

  /// Sets the kernel's own arguments, then the generated struct, then the generated buffers. That order must match the
  /// kernel's parameter list: see launch.hpp.
  static void set_arguments(Step& step, const Bindings<OpenCl>& bindings) {
    auto set = [&, index = cl_uint{0}](std::size_t size, const void* value) mutable {
      check(clSetKernelArg(step.kernel(), index++, size, value), "clSetKernelArg");
    };
    const std::vector<Pointer>& pointers = step.arguments.pointers;
    cl_mem shared = step.arguments.first_is_shared ? resolve(pointers[0], bindings).buffer() : nullptr;
    const auto set_buffer = [&](cl_mem buffer, bool may_be_shared) {
      if (may_be_shared && buffer == shared) buffer = nullptr;
      set(sizeof(cl_mem), &buffer);
    };
    for (const Arguments::Own& argument : step.arguments.own) {
      if (const auto* bytes = std::get_if<std::string>(&argument)) {
        set(bytes->size(), bytes->data());
      } else {
        const Address<OpenCl> address = resolve(std::get<Pointer>(argument), bindings);
        set_buffer(address.buffer(), true);
        set(sizeof(cl_ulong), &address.offset);
      }
    }
    for (std::size_t i = 0; i < pointers.size(); ++i) {
      const std::int64_t offset = resolve(pointers[i], bindings).offset;
      std::memcpy(&step.generated[i * sizeof offset], &offset, sizeof offset);
    }
    if (!step.generated.empty()) set(step.generated.size(), step.generated.data());
    for (std::size_t i = 0; i < pointers.size(); ++i) {
      if (step.arguments.first_into_buffer_of(i) == i) set_buffer(resolve(pointers[i], bindings).buffer(), i > 0);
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
  std::string variant_;
  std::vector<Step> steps_;
};

/// Runs a recipe once and waits for it, to pack constant weights. `input` is bound as operand 1, the weights of a
/// product. Returns the output, a new buffer of `bytes`.
inline cl::Buffer run_once(const OpenCl::Device& device, const Recipe& recipe, const cl::Buffer& input,
                           std::int64_t bytes) {
  require_fit(device.shared(), recipe);
  require_allocation(device.info(), bytes, "packed weights");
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
