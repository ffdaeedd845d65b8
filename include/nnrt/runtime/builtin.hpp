#pragma once

// How nnrt's own backends get their workloads, in both ways of building.
//
// Such a backend lists its primitives in `Builtin<B>`, and has an `Implementation<B, T>` for each. In header-only code,
// `Workload<B, T>` is that class. With the libraries it is a handle, which calls that class through a table of
// functions: so a user's file compiles no kernel, and the CPU backend can choose its table when it starts.

#include <concepts>
#include <cstdint>
#include <memory>

#include "nnrt/core/build.hpp"
#include "nnrt/ops/forward.hpp"
#include "nnrt/runtime/backend.hpp"

namespace nnrt {

namespace detail {

template <class... Primitives>
struct PrimitiveList {
  template <class T>
  static constexpr bool contains = (std::same_as<T, Primitives> || ...);
};

/// Each of nnrt's backends specialises this beside its device, with:
///
///     using Primitives = PrimitiveList<...>;
///     static Location locate(const Address<B>&);
///     static WorkloadTable<B> table(const B::Device&);   // with the libraries
///     static std::shared_ptr<Recording<B>> recording(const B::Device&);   // optional; may give null
///     static constexpr bool refuses_some_separable_blocks = true;   // optional
template <class B>
struct Builtin {
  using Primitives = PrimitiveList<>;
};

/// The class that runs the primitive `T` on `B`, with the members that `Workload` describes. The specialisations are in
/// the backend's workloads.hpp.
template <class B, class T>
class Implementation {
  static_assert(sizeof(B) == 0,
                "this file has the backend's device but not its workloads: include nnrt/backends/cpu.hpp, "
                "opencl.hpp or gles.hpp");
};

/// An `Implementation` with its type hidden.
template <class B>
class AnyImplementation {
 public:
  virtual ~AnyImplementation() = default;
  virtual bool finish_building() = 0;
  virtual std::int64_t scratch_bytes() const = 0;
  virtual KernelInfo describe() const = 0;
  virtual void bind(const Bindings<B>& bindings) = 0;
  virtual void enqueue(typename B::Device& device) = 0;
};

/// The way into a library's workloads. workload_table.hpp fills it in.
template <class B>
struct WorkloadTable {
  Message (*refuses)(const typename B::Device&, const Op&, const Task&);
  std::unique_ptr<AnyImplementation<B>> (*create)(Preparation<B>&, const Op&, const Task&);
};

template <class B, class T>
concept IsBuiltin = Builtin<B>::Primitives::template contains<T>;

/// Whether the workloads of `B` lie in a library. One `Workload<B, Op>` then serves for every primitive.
template <class B>
concept InLibrary = built_as_libraries && IsBuiltin<B, op::Elementwise>;

}  // namespace detail

#ifdef NNRT_COMPILED

template <detail::InLibrary B, class T>
  requires detail::IsBuiltin<B, T> || std::same_as<T, Op>
class Workload<B, T> {
 public:
  static Message refuses(const typename B::Device& device, const T& op, const Task& task) {
    return detail::Builtin<B>::table(device).refuses(device, op, task);
  }

  Workload(Preparation<B>& preparation, const T& op, const Task& task)
      : inner_(detail::Builtin<B>::table(preparation.device()).create(preparation, op, task)) {}

  bool finish_building() { return inner_->finish_building(); }
  std::int64_t scratch_bytes() const { return inner_->scratch_bytes(); }
  KernelInfo describe() const { return inner_->describe(); }
  void bind(const Bindings<B>& bindings) { inner_->bind(bindings); }
  void enqueue(typename B::Device& device) { inner_->enqueue(device); }

 private:
  std::unique_ptr<detail::AnyImplementation<B>> inner_;
};

#else

template <class B, class T>
  requires detail::IsBuiltin<B, T>
class Workload<B, T> : public detail::Implementation<B, T> {
 public:
  using detail::Implementation<B, T>::Implementation;
};

#endif

}  // namespace nnrt
