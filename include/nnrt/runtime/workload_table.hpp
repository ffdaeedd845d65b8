#pragma once

// Makes a backend's table of functions for the libraries: see builtin.hpp.

#include <memory>
#include <variant>

#include "nnrt/runtime/builtin.hpp"
#include "nnrt/runtime/preparation.hpp"

namespace nnrt::detail {

template <class B, class T>
class HiddenImplementation final : public AnyImplementation<B> {
 public:
  HiddenImplementation(Preparation<B>& preparation, const T& op, const Task& task) : inner_(preparation, op, task) {}

  bool finish_building() override { return detail::finish_building(inner_); }
  std::int64_t scratch_bytes() const override { return scratch_bytes_of(inner_); }
  KernelInfo describe() const override { return description_of(inner_); }
  void bind(const Bindings<B>& bindings) override { inner_.bind(bindings); }
  void enqueue(typename B::Device& device) override { inner_.enqueue(device); }

 private:
  Implementation<B, T> inner_;
};

template <class B>
Message refuses_any(const typename B::Device& device, const Op& any, const Task& task) {
  const auto ask = [&]<class T>(const T& op) {
    if constexpr (IsBuiltin<B, T>) return refusal_of<Implementation<B, T>>(device, op, task);
    return Message::of("it has no ", T::name);
  };
  return std::visit(ask, any);
}

/// Only for a primitive that `refuses_any` has accepted.
template <class B>
std::unique_ptr<AnyImplementation<B>> create_any(Preparation<B>& preparation, const Op& any, const Task& task) {
  AnyImplementation<B>* made = nullptr;
  const auto create = [&]<class T>([[maybe_unused]] const T& op) {
    if constexpr (IsBuiltin<B, T>) made = new HiddenImplementation<B, T>(preparation, op, task);
  };
  std::visit(create, any);
  return std::unique_ptr<AnyImplementation<B>>(made);
}

/// It is a constant, so no code runs to make it.
template <class B>
inline constexpr WorkloadTable<B> workload_table{refuses_any<B>, create_any<B>};

}  // namespace nnrt::detail
