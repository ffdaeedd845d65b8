#pragma once

// `TensorHandle`, through which a user reads, writes, maps and imports a tensor in a backend's memory.

#include <algorithm>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>
#include <variant>

#include "nnrt/core/view.hpp"
#include "nnrt/memory/mapping.hpp"
#include "nnrt/memory/slot.hpp"

namespace nnrt {

/// Contiguous elements in host memory, such as a vector, an array or a span.
template <class Range>
concept HostElements = std::ranges::contiguous_range<Range> && Element<std::ranges::range_value_t<Range>>;

/// A tensor in the memory of one of `Backends`. Copies refer to the same tensor and keep it alive. The handle of an
/// executor's input or output follows it through `reshape`.
template <MemoryBackend... Backends>
class TensorHandle {
  using Slot = detail::Slot<Backends...>;
  using First = std::tuple_element_t<0, std::tuple<Backends...>>;

 public:
  /// Allocates a tensor that belongs to no executor.
  TensorHandle(const typename First::Device& device, DType dtype, const Shape& shape)
    requires(sizeof...(Backends) == 1)
  {
    const TensorType type{dtype, shape};
    slot_ = std::make_shared<Slot>(
        Slot{{}, type, detail::Region<First>::allocate(device, type.bytes()), type.bytes(), Ownership::allocated});
  }
  explicit TensorHandle(std::shared_ptr<Slot> slot) : slot_(std::move(slot)) {}

  /// The name of the input or output; empty if the tensor belongs to no executor.
  const std::string& name() const { return slot_->name; }
  TensorType type() const { return view().type(); }
  DType dtype() const { return view().dtype; }
  Shape shape() const { return view().shape; }
  /// The strides, in elements.
  Dims strides() const { return view().strides; }
  Layout layout() const { return view().layout(); }
  Ownership ownership() const { return slot_->ownership; }
  /// The name of the backend whose memory holds it.
  std::string_view backend() const {
    return std::visit([]<class B>(const detail::Region<B>&) { return std::string_view(B::name); }, slot_->region);
  }

  /// The part of `shape` that starts at `origin`, in the same memory.
  TensorHandle sub_tensor(const Dims& origin, const Shape& shape) const {
    View part = view();
    const auto refuse = [&] { return bad("has no part ", shape, " at ", origin); };
    if (origin.rank() != part.shape.rank() || shape.rank() != part.shape.rank()) throw refuse();
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (origin[axis] < 0 || shape[axis] < 0 || origin[axis] > part.shape[axis] - shape[axis]) throw refuse();
      part = part.narrowed(axis, origin[axis], shape[axis]);
    }
    TensorHandle child(slot_);
    child.part_ = std::make_shared<Part>(Part{*this, part, slot_->type});
    return child;
  }
  /// The handle that `sub_tensor` made this one from, if any.
  std::optional<TensorHandle> parent() const { return part_ ? std::optional(part_->parent) : std::nullopt; }

  /// Copies from the host, after checking type and size.
  void write(const Tensor& tensor);
  template <HostElements Range>
  void write(const Range& values) {
    write_bytes(std::as_bytes(checked(values)));
  }

  /// Starts a copy from the host that may overlap a run. It begins after the event `after`, if one is given. `values`
  /// must stay valid until the returned event is complete.
  template <HostElements Range, class B = First>
  typename B::Event write_async(const Range& values, const typename B::Event& after = {}) {
    if (layout() != Layout::dense) throw bad("has gaps, so it cannot be written in the background");
    return region<B>().device.write_async(address<B>(), std::as_bytes(checked(values)), after);
  }

  /// Waits for all enqueued work, and copies the tensor to the host.
  Tensor read() const;
  void read(Tensor& tensor) const;
  template <HostElements Range>
  void read(Range&& values) const {
    read_bytes(std::as_writable_bytes(checked(values)));
  }

  /// Maps the memory for the host. Use `map<const T>` if it is only read, which is cheaper. Running the network is an
  /// error while the mapping exists.
  template <class T>
    requires Element<std::remove_const_t<T>>
  Mapping<T> map() const {
    if (dtype_of<std::remove_const_t<T>> != dtype())
      throw bad("cannot be mapped as ", dtype_of<std::remove_const_t<T>>);
    return map_as<T>(std::is_const_v<T> ? Access::read : Access::read_write);
  }

  /// The kinds of memory that `import` can take. `export_sources` gives the kinds as which this tensor's memory can be
  /// used elsewhere without a copy.
  MemorySource import_sources() const {
    return std::visit([](const auto& region) { return region.device.import_sources(); }, slot_->region);
  }
  MemorySource export_sources() const {
    const bool host =
        std::visit([]<class B>(const detail::Region<B>&) { return B::capabilities.host_memory; }, slot_->region);
    return host ? MemorySource::buffer | MemorySource::host : MemorySource::buffer;
  }

  /// Where the first element is, to use the memory elsewhere. Throws unless the tensor is on `B`.
  template <class B>
  Address<B> address() const {
    const View part = view();
    return region<B>().address + part.offset * size_of(part.dtype);
  }

  /// Why `source` cannot be imported; empty if it can. A source is `HostMemory`, an `Address` in a backend's buffer, a
  /// `DmaBuf`, or another handle.
  template <class Source>
  Message import_refusal(const Source& source) const {
    if (part_) return Message::of("a sub-tensor has no memory of its own to replace");
    if (*slot_->maps > 0) return Message::of("it is mapped");
    return std::visit([&](const auto& region) { return refusal(region, source); }, slot_->region);
  }
  template <class Source>
  bool can_import(const Source& source) const {
    return !import_refusal(source);
  }

  /// Makes the tensor use the memory of `source` from now on, without a copy. Throws if `import_refusal` gives a
  /// reason. Host memory must stay valid for as long as the tensor uses it.
  template <class Source>
  void import(const Source& source) {
    if (const Message reason = import_refusal(source)) throw bad("cannot import: ", reason);
    std::visit([&](auto& region) { adopt(region, source); }, slot_->region);
    slot_->ownership = Ownership::imported;
    ++slot_->version;
  }

  /// Stops using imported memory, and allocates new memory for the tensor.
  void unimport() {
    if (ownership() != Ownership::imported) return;
    auto maps = std::make_shared<int>();
    std::visit([&](auto& region) { region = region.allocate(region.device, slot_->type.bytes()); }, slot_->region);
    slot_->capacity = slot_->type.bytes();
    slot_->ownership = name().empty() ? Ownership::allocated : Ownership::managed;
    slot_->maps = std::move(maps);
    slot_->host.reset();
    slot_->source_moved = {};
    ++slot_->version;
  }

 private:
  template <MemoryBackend...>
  friend class TensorHandle;

  struct Part;

  template <class... Parts>
  Error bad(const Parts&... cause) const {
    return Error(ErrorCode::invalid_argument, slot_->title(), " ", cause...);
  }

  View view() const {
    if (!part_) return View::dense(slot_->type);
    if (part_->whole != slot_->type) throw bad("was reshaped after this sub-tensor was made");
    return part_->view;
  }

  template <class B>
  detail::Region<B>& region() const {
    if (auto* found = std::get_if<detail::Region<B>>(&slot_->region)) return *found;
    throw bad("is on ", backend(), ", not on ", B::name);
  }

  template <class Range>
  auto checked(Range& values) const {
    const std::span span(std::ranges::data(values), std::ranges::size(values));
    const TensorType given{dtype_of<std::ranges::range_value_t<Range>>, {std::ssize(span)}};
    if (given.dtype != dtype() || given.shape[0] != shape().elements()) throw bad("does not match the host's ", given);
    return span;
  }

  template <class T>
  Mapping<T> map_as(Access access) const {
    const View part = view();
    const std::int64_t count = part.shape.elements();
    if (count == 0) return {{}, {}};
    const std::int64_t bytes = (part.offset_of(count - 1) - part.offset + 1) * size_of(part.dtype);
    const auto open = [&]<class B>(detail::Region<B> region) -> Mapping<T> {
      region.address = address<B>();
      auto memory = std::make_shared<std::byte*>();
      std::function<void()> close = [region, memory, maps = slot_->maps]() mutable {
        --*maps;
        region.device.unmap(region.address, *memory);
      };
      *memory = region.device.map(region.address, bytes, access);
      ++*slot_->maps;
      return {{reinterpret_cast<T*>(*memory), static_cast<std::size_t>(bytes) / sizeof(T)}, std::move(close)};
    };
    return std::visit(open, slot_->region);
  }

  /// Maps a sub-tensor, and calls `f(address in the mapping, offset in a dense copy, bytes)` for each of its rows.
  template <class F>
  void for_each_row(Access access, F f) const {
    const View part = view();
    const Mapping<std::byte> memory = map_as<std::byte>(access);
    const std::int64_t element = size_of(part.dtype);
    for (std::int64_t done = 0; done < part.shape.elements(); done += part.columns()) {
      f(memory.data() + (part.offset_of(done) - part.offset) * element, done * element, part.columns() * element);
    }
  }

  void write_bytes(std::span<const std::byte> bytes);
  void read_bytes(std::span<std::byte> bytes) const;

  template <class B, class Source>
  Message refusal(const detail::Region<B>& region, const Source& source) const {
    if constexpr (requires { region.device.import_refusal(source, std::int64_t{}); }) {
      if constexpr (std::same_as<Source, HostMemory>) {
        if (reinterpret_cast<std::uintptr_t>(source.data) % size_of(dtype()) != 0) {
          return Message::of("the memory is not aligned for ", dtype());
        }
      }
      return region.device.import_refusal(source, slot_->type.bytes());
    } else {
      return Message::of("the tensor is on ", B::name, ", which cannot use that kind of memory without a copy");
    }
  }

  template <class B, class... Others>
  Message refusal(const detail::Region<B>& region, const TensorHandle<Others...>& source) const {
    if (source.type() != slot_->type) return Message::of("the other tensor is ", source.type());
    if (source.layout() != Layout::dense) return Message::of("the other tensor has gaps");
    const detail::Role& ours = slot_->role;
    const detail::Role& theirs = source.slot_->role;
    if (ours.executor && ours.executor == theirs.executor && (ours.output || theirs.output)) {
      return Message::of("it would share memory with ", source.slot_->title(),
                         " of the same executor, and a run writes "
                         "its outputs while it still reads its inputs");
    }
    const auto ask = [&]<class Other>(const detail::Region<Other>&) {
      return refusal(region, source.template address<Other>());
    };
    return std::visit(ask, source.slot_->region);
  }

  template <class B, class Source>
  void adopt(detail::Region<B>& region, const Source& source) {
    if constexpr (requires { region.device.import(source); }) {
      auto maps = std::make_shared<int>();
      region.address = region.device.import(source);
      slot_->maps = std::move(maps);
      slot_->capacity = slot_->type.bytes();
      slot_->host.reset();
      slot_->source_moved = {};
      if constexpr (std::same_as<Source, HostMemory>) slot_->host = detail::Location::on_host(source.data);
      if constexpr (requires { source.bytes; }) slot_->capacity = source.bytes;
    }
  }

  template <class B, class... Others>
  void adopt(detail::Region<B>& region, const TensorHandle<Others...>& source) {
    const std::shared_ptr<int> maps = source.slot_->maps;
    decltype(slot_->source_moved) moved;
    if (source.slot_->role.executor) {
      moved = [watched = std::weak_ptr(source.slot_), version = source.slot_->version,
               type = source.slot_->type](const TensorType& present) {
        const auto port = watched.lock();
        return port && (port->version != version || (port->type != type && port->type != present));
      };
    }
    std::visit([&]<class Other>(const detail::Region<Other>&) { adopt(region, source.template address<Other>()); },
               source.slot_->region);
    slot_->maps = maps;
    slot_->source_moved = std::move(moved);
  }

  std::shared_ptr<Slot> slot_;
  std::shared_ptr<const Part> part_;
};

template <MemoryBackend... Backends>
struct TensorHandle<Backends...>::Part {
  TensorHandle parent;
  View view;
  TensorType whole;
};

}  // namespace nnrt

#ifndef NNRT_COMPILED
#include "nnrt/memory/tensor_handle-inl.hpp"
#endif
