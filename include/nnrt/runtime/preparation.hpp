#pragma once

// What a workload is given while it is being made.

#include <algorithm>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nnrt/runtime/backend.hpp"
#include "nnrt/runtime/constant_values.hpp"
#include "nnrt/runtime/weak_cache.hpp"

namespace nnrt {

namespace detail {
struct StridedConstant;

/// A preparation for the same task on a copy of its device, which must outlive the result.
template <class Prepared, class Device>
Prepared with_device(Prepared preparation, Device& device) {
  preparation.device_ = &device;
  return preparation;
}
}

/// Lets a workload reach its device and its constant operands while it is being made.
template <class B>
class Preparation {
 public:
  /// A constant operand of the task: its node, and the type that it is to be stored in.
  struct Operand {
    NodeId node = 0;
    DType dtype = f32;
    bool packed = false;
  };

  Preparation(typename B::Device& device, detail::ConstantValues& constants,
              detail::WeakCache<typename B::Buffer>& cache, std::span<Operand> operands,
              std::vector<std::shared_ptr<const void>>& held)
      : device_(&device), constants_(&constants), cache_(&cache), held_(&held) {
    for (Operand& operand : operands) operands_.push_back(&operand);
  }

  /// For a part of the task, whose operands are these of the whole.
  Preparation on_operands(const std::vector<std::size_t>& indices) const {
    Preparation part = *this;
    part.operands_.clear();
    for (const std::size_t index : indices) part.operands_.push_back(operands_[index]);
    return part;
  }

  typename B::Device& device() const { return *device_; }

  /// The value of a constant operand: dense, in its view's type, and for a side not yet broadcast.
  Tensor constant(std::size_t operand) const {
    return constants_->value(operands_[operand]->node).cast(operands_[operand]->dtype);
  }

  /// Its type, without the work of finding the value.
  TensorType type(std::size_t operand) const {
    return {operands_[operand]->dtype, constants_->shape(operands_[operand]->node)};
  }

  /// A constant operand rearranged by `pack(tensor)`, which gives a `Tensor` or a `Buffer`. The result is shared by
  /// every workload that asks for the same constant in the same `form`, which must name all else that `pack` depends
  /// on. The operand itself is then not uploaded.
  template <class Pack>
  typename B::Buffer packed(std::size_t operand, std::string_view form, Pack pack) {
    return packed(std::span(&operand, 1), form, [&] { return pack(constant(operand)); });
  }

  /// The same for several operands, which `pack()` makes into one.
  template <class Pack>
  typename B::Buffer packed(std::span<const std::size_t> operands, std::string_view form, Pack pack) {
    return shared(operands, form, [&] { return on_device(pack()); });
  }

  /// A tensor on the device, for this workload alone. A device with `adopt(tensor)` shares the memory instead.
  typename B::Buffer upload(const Tensor& tensor) const {
    if constexpr (requires { device_->adopt(tensor); }) {
      return device_->adopt(tensor);
    } else {
      const Address<B> address{device_->allocate(std::max<std::int64_t>(tensor.type().bytes(), 1))};
      if (tensor.elements() > 0) device_->write(address, tensor.bytes());
      return address.buffer;
    }
  }

 private:
  template <class Prepared, class Device>
  friend Prepared detail::with_device(Prepared, Device&);

  friend struct detail::StridedConstant;

  typename B::Buffer shared(std::span<const std::size_t> operands, std::string_view form,
                            const std::function<typename B::Buffer()>& make) {
    std::string key(form);
    for (const std::size_t index : operands) {
      operands_[index]->packed = true;
      key += detail::text(" ", operands_[index]->dtype, " ", constants_->identity(operands_[index]->node));
    }
    auto buffer = cache_->get(key, make);
    held_->push_back(buffer);
    return *buffer;
  }

  typename B::Buffer on_device(const Tensor& tensor) const { return upload(tensor); }
  static typename B::Buffer on_device(typename B::Buffer buffer) { return buffer; }

  typename B::Device* device_;
  detail::ConstantValues* constants_;
  detail::WeakCache<typename B::Buffer>* cache_;
  std::vector<Operand*> operands_;
  std::vector<std::shared_ptr<const void>>* held_;
};

/// A constant operand where its elements already lie: see `ConstantValues::origin`.
struct detail::StridedConstant {
  /// In the operand's type, with the offset of its first element.
  template <class B>
  static View view(const Preparation<B>& preparation, std::size_t operand) {
    View found = preparation.constants_->origin(preparation.operands_[operand]->node).second;
    found.dtype = preparation.operands_[operand]->dtype;
    return found;
  }

  /// What that is a view of.
  template <class B>
  static Tensor memory(const Preparation<B>& preparation, std::size_t operand) {
    const auto& [node, dtype, packed] = *preparation.operands_[operand];
    return preparation.constants_->value(preparation.constants_->origin(node).first).cast(dtype);
  }
};

}  // namespace nnrt
