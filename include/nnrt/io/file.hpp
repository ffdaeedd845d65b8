#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <filesystem>
#include <fstream>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "nnrt/core/limits.hpp"
#include "nnrt/core/tensor.hpp"
#include "nnrt/io/paged_file.hpp"

namespace nnrt::detail {

/// The contents of a file, in aligned memory that tensors can share.
class FileBytes {
 public:
  FileBytes() = default;

  FileBytes(const std::filesystem::path& path, const Limits& limits) {
    std::error_code failure;
    const std::uintmax_t size = std::filesystem::file_size(path, failure);
    if (failure) throw Error(ErrorCode::io, "cannot read '", path.string(), "': ", failure.message());
    allocate(size, limits);
    if (size >= least_paged_file) paged_ = std::make_shared<PagedFile>(path);
    std::ifstream file(path, std::ios::binary);
    if (!file.read(reinterpret_cast<char*>(data_.get()), static_cast<std::streamsize>(size))) {
      throw Error(ErrorCode::io, "cannot read '", path.string(), "'");
    }
  }

  /// A copy of `contents`.
  FileBytes(std::span<const std::byte> contents, const Limits& limits) {
    allocate(contents.size(), limits);
    std::ranges::copy(contents, data_.get());
  }

  std::span<std::byte> bytes() const { return {data_.get(), size_}; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data_.get()), size_}; }

  /// The tensor that starts at `offset`. It shares this memory if it is aligned there, and is a copy if not.
  Tensor tensor(const TensorType& type, std::uint64_t offset) const {
    const auto length = static_cast<std::uint64_t>(type.bytes());
    if (offset > size_ || length > size_ - offset) {
      throw Error(ErrorCode::invalid_model, "the file ends before the data of a tensor ", type, " does");
    }
    std::byte* first = data_.get() + offset;
    if (type.dtype != boolean && offset % size_of(type.dtype) == 0) return {type, {data_, first}};
    unpack(length);
    Tensor copy = Tensor::uninitialized({type.dtype == boolean ? u8 : type.dtype, type.shape});
    std::copy_n(first, length, copy.data().get());
    return copy.cast(type.dtype);  // a file's bool may be any byte
  }

  /// The same for the tensors of a model, which must all come from here. With `may_defer`, a large one of a large file
  /// is deferred: see paged_file.hpp. `moved` says by how many bytes the caller has moved it towards the start.
  Tensor weight(const TensorType& type, std::uint64_t offset, bool may_defer, std::uint64_t moved = 0) const {
    const Tensor found = tensor(type, offset - moved);
    if (!paged_ || found.data().get() != data_.get() + (offset - moved)) return found;
    return paged_->manage(found, offset, may_defer && type.bytes() >= least_paged_weight);
  }

  /// Counts memory that is about to be filled from this file. Many tables or tensors may name the same bytes, and
  /// sparse tensors grow, so a small file can describe a huge model.
  void unpack(std::uint64_t bytes) const {
    constexpr std::uint64_t least_size = 1 << 18;  // in a smaller file, proportions mean little
    unpacked_ += bytes;
    if (std::cmp_less(unpacked_ / std::max<std::uint64_t>(size_, least_size), expansion_)) return;
    throw past_limit("expansion", expansion_, "unpacking a file of ", size_, " bytes to ", unpacked_, " or more");
  }

 private:
  static constexpr std::uintmax_t least_paged_file = 32 << 20;
  static constexpr std::int64_t least_paged_weight = 16 << 10;

  void allocate(std::uintmax_t size, const Limits& limits) {
    if (std::cmp_greater(size, limits.file_bytes)) {
      throw past_limit("file_bytes", limits.file_bytes, "a file of ", size, " bytes");
    }
    expansion_ = limits.expansion;
    size_ = size;
    data_ = allocate_aligned(static_cast<std::int64_t>(size));
  }

  std::shared_ptr<std::byte> data_;
  std::shared_ptr<PagedFile> paged_;  ///< null for a small file
  std::size_t size_ = 0;
  int expansion_ = 0;
  mutable std::uint64_t unpacked_ = 0;
};

/// A bfloat16 is the upper half of a float.
inline Tensor widen_bfloat16(const Tensor& bits) {
  Tensor wide = Tensor::uninitialized({f32, bits.shape()});
  std::ranges::transform(bits.values<std::int16_t>(), wide.values<float>().begin(), [](std::int16_t upper) {
    return std::bit_cast<float>(static_cast<std::uint32_t>(upper) << 16);
  });
  return wide;
}

/// Unpacks integers of `bits` bits each into bytes of `type`. The first lies in the lowest bits of its byte.
inline Tensor widen_bits(const Tensor& packed, const TensorType& type, int bits) {
  return derived(packed, type, [=](const Tensor& stored) {
    Tensor wide = Tensor::uninitialized(type);
    const int sign_bit = type.dtype == i8 ? 1 << (bits - 1) : 0;
    const std::byte* const in = stored.data().get();
    std::byte* const out = wide.data().get();
    for (std::int64_t i = 0, count = type.bytes(); i < count; ++i) {
      const int code = std::to_integer<int>(in[i * bits >> 3]) >> (i * bits & 7) & ((1 << bits) - 1);
      out[i] = static_cast<std::byte>((code ^ sign_bit) - sign_bit);
    }
    return wide;
  });
}

/// Refuses a tensor that a file declares, before anything is allocated for it.
inline void check_size(std::string_view name, const TensorType& type, const Limits& limits) {
  if (!fits(type, limits)) throw past_limit("tensor_bytes", limits.tensor_bytes, "the tensor '", name, "' ", type);
}

}  // namespace nnrt::detail
