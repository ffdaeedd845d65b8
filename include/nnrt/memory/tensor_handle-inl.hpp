#pragma once

// The members of `TensorHandle` that copy to and from the host. With the compiled libraries, only runtime/executor.hpp
// includes this file, so that they are instantiated along with the executor.

#include <algorithm>
#include <span>
#include <variant>

#include "nnrt/memory/tensor_handle.hpp"

namespace nnrt {

template <MemoryBackend... Backends>
void TensorHandle<Backends...>::write(const Tensor& tensor) {
  if (tensor.type() != type()) throw bad("cannot be written from ", tensor.type());
  write_bytes(tensor.bytes());
}

template <MemoryBackend... Backends>
Tensor TensorHandle<Backends...>::read() const {
  Tensor tensor = Tensor::uninitialized(type());
  read_bytes(tensor.bytes());
  return tensor;
}

template <MemoryBackend... Backends>
void TensorHandle<Backends...>::read(Tensor& tensor) const {
  if (tensor.type() != type()) throw bad("cannot be read into ", tensor.type());
  read_bytes(tensor.bytes());
}

template <MemoryBackend... Backends>
void TensorHandle<Backends...>::write_bytes(std::span<const std::byte> bytes) {
  if (layout() != Layout::dense) {
    for_each_row(Access::read_write, [&](std::byte* row, auto at, auto size) { std::copy_n(&bytes[at], size, row); });
  } else if (!bytes.empty()) {
    std::visit([&]<class B>(detail::Region<B>& region) { region.device.write(address<B>(), bytes); }, slot_->region);
  }
}

template <MemoryBackend... Backends>
void TensorHandle<Backends...>::read_bytes(std::span<std::byte> bytes) const {
  if (layout() != Layout::dense) {
    for_each_row(Access::read, [&](std::byte* row, auto at, auto size) { std::copy_n(row, size, &bytes[at]); });
  } else if (!bytes.empty()) {
    std::visit([&]<class B>(detail::Region<B>& region) { region.device.read(address<B>(), bytes); }, slot_->region);
  }
}

}  // namespace nnrt
