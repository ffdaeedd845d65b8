#pragma once

// `Cpu` and its device. This needs no Eigen, and is enough for a file that makes no device itself.

#include "nnrt/core/hide_macros.inc"

#include <algorithm>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "nnrt/backends/cpu/device/isa.hpp"
#include "nnrt/runtime/builtin.hpp"

namespace nnrt::inline NNRT_CPU_ABI {

/// The host's processor. The libraries use the best instruction set that it has, and header-only code the one that the
/// including file is compiled for.
struct Cpu {
  static constexpr std::string_view name = "cpu";
  static constexpr Capabilities capabilities{.views = true, .host_memory = true};

  using Buffer = std::shared_ptr<std::byte>;

  struct Options {
    /// How many threads work on a layer, the caller's included. 0 is one for each core.
    int threads = 0;
    /// Hands a task to the user's pool, in place of one that nnrt starts: `[&](auto task) { pool.Schedule(task); }`.
    /// It must not throw. A task may start late, or after the runtime is gone.
    std::function<void(std::function<void()>)> pool = {};
    /// The kernels to use in place of the best: "baseline", or a name that a device's `name()` shows, such as "avx2".
    std::string instruction_set = {};
  };

  /// The code of a custom operator. It fills `output` from dense `inputs`. It must not keep any of these tensors after
  /// it returns, since their memory is the network's.
  using Function =
      std::function<void(std::span<const Tensor> inputs, Tensor& output, std::span<const float> attributes)>;

  class Device;
};

}  // namespace nnrt::inline NNRT_CPU_ABI

namespace nnrt::detail::cpu::inline NNRT_CPU_ABI {

/// The kernels, as they were compiled for one instruction set.
struct InstructionSet {
  const char* name;
  WorkloadTable<Cpu> workloads;  ///< empty in header-only code
};

class Team;      // in threads.hpp
struct Startup;  // to make a device, include backends/cpu.hpp or backends/cpu/device.hpp

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ABI

namespace nnrt::inline NNRT_CPU_ABI {

/// The threads that networks run on, and the custom operators that they know. Copies share both.
class Cpu::Device {
 public:
  /// This is a template so that only a file that calls it needs the definition of `Startup`, and with that Eigen.
  template <std::same_as<detail::cpu::Startup> Startup = detail::cpu::Startup>
  explicit Device(const Options& options = {})
      : Device(Startup::make_team(options), Startup::choose_instruction_set(options.instruction_set)) {}

  std::string name() const;
  int threads() const;

  /// A device for another thread to run networks on. It borrows helpers from the same thread pool.
  Device fork() const;

  /// Does nothing: the CPU runs each workload to its end while it is enqueued.
  void finish() const {}

  /// Registers the code of the custom operators that have this key. It applies to networks that are loaded afterwards.
  void define(std::string_view key, Function function);

  /// The function that `define` registered for this key; empty if there is none.
  Function definition(std::string_view key) const;

  std::int64_t max_allocation() const { return std::int64_t{1} << (sizeof(void*) == 8 ? 40 : 30); }
  Buffer allocate(std::int64_t bytes) const { return detail::allocate_aligned(bytes); }
  Buffer adopt(const Tensor& tensor) const { return tensor.data(); }

  static std::byte* pointer(const Address<Cpu>& at) { return at.buffer.get() + at.offset; }

  void write(const Address<Cpu>& to, std::span<const std::byte> from) const {
    std::copy_n(from.data(), from.size(), pointer(to));
  }
  void read(const Address<Cpu>& from, std::span<std::byte> to) const {
    std::copy_n(pointer(from), to.size(), to.data());
  }
  void copy(const Address<Cpu>& from, const Address<Cpu>& to, std::int64_t bytes) const {
    if (bytes > 0) std::memmove(pointer(to), pointer(from), static_cast<std::size_t>(bytes));
  }
  std::byte* map(const Address<Cpu>& at, std::int64_t, Access) const { return pointer(at); }
  void unmap(const Address<Cpu>&, std::byte*) const {}

  MemorySource import_sources() const { return MemorySource::host | MemorySource::buffer; }

  Message import_refusal(const HostMemory& memory, std::int64_t bytes) const;
  Message import_refusal(const Address<Cpu>& at, std::int64_t bytes) const;
  Address<Cpu> import(const HostMemory& memory) const;
  Address<Cpu> import(const Address<Cpu>& at) const { return at; }

  /// The threads among which nnrt's own workloads share their loops.
  detail::cpu::Team& team() const { return *team_; }

 private:
  friend struct detail::Builtin<Cpu>;
  struct Functions;

  Device(std::shared_ptr<detail::cpu::Team> team, const detail::cpu::InstructionSet& instruction_set);

  std::shared_ptr<detail::cpu::Team> team_;
  const detail::cpu::InstructionSet* instruction_set_;
  std::shared_ptr<Functions> functions_;
};

}  // namespace nnrt::inline NNRT_CPU_ABI

template <>
struct nnrt::detail::Builtin<nnrt::Cpu> {
  using Primitives =
      PrimitiveList<op::Elementwise, op::Conv, op::ConvTranspose, op::MatMul, op::Pool, op::Resample, op::Suppress,
                    op::Reduce, op::Softmax, op::Normalize, op::CumSum, op::TopK, op::Pad, op::Gather, op::Scatter,
                    op::Recurrent, op::PackedMatMul, op::Attention, op::CachedAttention, op::Separable, op::Custom>;
  static constexpr bool refuses_some_separable_blocks = true;

  static Location locate(const Address<Cpu>& at) { return Location::on_host(Cpu::Device::pointer(at)); }
  static WorkloadTable<Cpu> table(const Cpu::Device& device) { return device.instruction_set_->workloads; }
};

#ifndef NNRT_COMPILED
#include "nnrt/backends/cpu/device/interface-inl.hpp"
#endif

#include "nnrt/core/restore_macros.inc"
