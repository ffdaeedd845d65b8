// The memory of an executor's inputs, outputs and state.

#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "nnrt/memory/tensor_handle.hpp"
#include "nnrt/runtime/overlap.hpp"
#include "nnrt/runtime/port_names.hpp"
#include "nnrt/runtime/resources.hpp"

namespace nnrt::detail {

/// Copies dense bytes between two backends, through whichever is the host's own memory.
template <class From, class To>
void transfer(Region<From> from, Region<To> to, std::int64_t bytes) {
  const auto size = static_cast<std::size_t>(bytes);
  if constexpr (std::is_same_v<From, To>) {
    to.device.copy(from.address, to.address, bytes);
  } else {
    const auto through = [&](auto& mapped, Access access, auto use) {
      const auto unmap = [&](std::byte* memory) { mapped.device.unmap(mapped.address, memory); };
      const std::unique_ptr<std::byte, decltype(unmap)> memory(mapped.device.map(mapped.address, bytes, access), unmap);
      use(std::span(memory.get(), size));
    };
    if constexpr (To::capabilities.host_memory) {
      through(to, Access::write, [&](std::span<std::byte> host) { from.device.read(from.address, host); });
    } else {
      through(from, Access::read, [&](std::span<const std::byte> host) { to.device.write(to.address, host); });
    }
  }
}

/// The tensors that outlive a plan. Each keeps its slot for good, so a user's handle follows it through every change of
/// shape. Its memory only ever grows.
template <class... Backends>
class Ports {
  using Handle = TensorHandle<Backends...>;

 public:
  using Slot = detail::Slot<Backends...>;

  explicit Ports(AllResources<Backends...> resources) : resources_(std::move(resources)) {}

  /// The tensor of this name. A new one has no memory until `fit` gives it some.
  PortId find(const PortName& name) {
    if (const auto known = ids_.find(name); known != ids_.end()) return known->second;
    std::shared_ptr<Slot> slot;
    resources_.for_each([&]<class B>(Resources<B>& any) {
      if (!slot) slot = std::make_shared<Slot>(Slot{name.name, {}, Region<B>{any.device, {}}, no_memory});
    });
    slot->role = {identity_, name.kind == PortName::output};
    initial_.resize(slots_.size());
    initial_.push_back(name.initial);
    slots_.push_back(slot);
    return ids_[name] = slots_.size() - 1;
  }

  const Slot& operator[](PortId id) const { return *slots_[id]; }
  Handle handle(PortId id) const { return Handle(slots_[id]); }

  /// Gives a tensor this type, on this backend. If its type stays, so do its contents; if not, a state starts anew.
  void fit(PortId id, const TensorType& type, std::size_t backend) {
    Slot& slot = *slots_[id];
    const bool same = slot.capacity != no_memory && slot.type == type;
    if (slot.region.index() != backend || slot.capacity < type.bytes()) {
      if (slot.ownership == Ownership::imported) {
        throw Error(ErrorCode::invalid_state, "the memory imported for ", slot.title(), " cannot hold ", type,
                    ": unimport() it first");
      }
      reallocate(slot, backend, type.bytes(), same ? type.bytes() : 0);
    }
    slot.type = type;
    if (!same) reset(id);
  }

  /// Copies a tensor to `offset` bytes into another, which grows if it must and keeps what lies before that.
  void copy(PortId from, PortId to, std::int64_t offset = 0) {
    const std::int64_t bytes = slots_[from]->type.bytes();
    Slot& target = *slots_[to];
    if (target.capacity < offset + bytes) reallocate(target, target.region.index(), 2 * offset + bytes, offset);
    copy(*slots_[from], target.region, offset, bytes);
  }

  /// Gives every state its first value again.
  void reset() {
    for (PortId id = 0; id < slots_.size(); ++id) reset(id);
  }

  /// Hands out the tensors that the user sees.
  void expose(std::vector<Handle>& inputs, std::vector<Handle>& outputs) const {
    for (const auto& [name, id] : ids_) {
      if (name.kind <= PortName::output) (name.kind == PortName::input ? inputs : outputs).push_back(handle(id));
    }
  }

  void check_unmapped() const {
    for (const auto& slot : slots_) {
      if (*slot->maps > 0) throw Error(ErrorCode::invalid_state, slot->title(), " is mapped: end the mapping first");
    }
  }

  /// Throws unless a run may use the tensors.
  void check_usable() const {
    check_unmapped();
    for (const auto& slot : slots_) {
      if (!slot->source_moved || !slot->source_moved(slot->type)) continue;
      throw Error(ErrorCode::invalid_state, "the tensor that ", slot->title(),
                  " imported has moved or changed its shape: import it again");
    }
  }

  void check_apart() const { check_ports_apart(slots_); }

  /// What `restore` needs to give each tensor its present type and memory again.
  std::vector<Slot> snapshot() const {
    std::vector<Slot> saved;
    for (const auto& slot : slots_) saved.push_back(*slot);
    return saved;
  }
  void restore(std::vector<Slot>& saved) {
    for (PortId id = 0; id < saved.size(); ++id) *slots_[id] = std::move(saved[id]);
    ++restorations_;
  }

  /// A restored slot has its old version again, so whoever compares versions must compare this too.
  std::uint64_t restorations() const { return restorations_; }

 private:
  using AnyRegion = std::variant<Region<Backends>...>;
  static constexpr std::int64_t no_memory = -1;

  static void copy(const Slot& from, const AnyRegion& to, std::int64_t offset, std::int64_t bytes) {
    if (bytes == 0) return;
    const auto move = [&]<class From, class To>(const Region<From>& source, const Region<To>& target) {
      transfer<From, To>(source, {target.device, target.address + offset}, bytes);
    };
    std::visit(move, from.region, to);
  }

  /// Moves a tensor to new memory of `bytes`, of which the first `kept` are copied.
  void reallocate(Slot& slot, std::size_t backend, std::int64_t bytes, std::int64_t kept) {
    auto maps = std::make_shared<int>();
    with_backend<Backends...>(backend, [&]<class B>() {
      AnyRegion fresh = Region<B>::allocate(resources_.template on<B>().device, bytes);
      copy(slot, fresh, 0, kept);
      slot.region = std::move(fresh);
    });
    slot.capacity = bytes;
    slot.maps = std::move(maps);
    ++slot.version;
  }

  void reset(PortId id) {
    if (!initial_[id] || slots_[id]->capacity == no_memory) return;
    Tensor first = Tensor::uninitialized(slots_[id]->type);
    with_element(first.dtype(),
                 [&]<class T>(T) { std::fill_n(first.values<T>().data(), first.elements(), initial_[id]->as<T>()); });
    handle(id).write(first);
  }

  AllResources<Backends...> resources_;
  std::shared_ptr<const void> identity_ = std::make_shared<char>();  ///< see `Role`
  std::map<PortName, PortId> ids_;
  std::vector<std::shared_ptr<Slot>> slots_;
  std::vector<std::optional<Scalar>> initial_;  ///< of the states
  std::uint64_t restorations_ = 0;
};

}  // namespace nnrt::detail
