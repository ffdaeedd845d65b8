#pragma once

#include "nnrt/core/hide_macros.inc"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <string_view>

#include "nnrt/eval/movement.hpp"
#include "nnrt/io/file.hpp"

// Reads and writes NumPy's .npy files: a short text header, then the elements.

namespace nnrt {

namespace detail::npy {

inline constexpr std::string_view magic = "\x93NUMPY";

template <class... Parts>
Error damaged(const Parts&... cause) {
  return Error(ErrorCode::invalid_model, "not a valid .npy file: ", cause...);
}

/// The text after `key` in the header, which is a Python dictionary.
inline std::string_view field(std::string_view header, std::string_view key) {
  const std::size_t start =
      header.find_first_not_of("'\": \t\n\r\f", std::min(header.find(key), header.size()) + key.size());
  if (start == std::string_view::npos) throw damaged("its header has no ", key);
  return header.substr(start);
}

inline DType parse_dtype(std::string_view descr) {
  descr = descr.substr(0, descr.find_first_of("'\""));
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  for (const TypeTraits& row : type_table) {
    if (row.npy == code) return row.type;
  }
  throw Error(ErrorCode::unsupported, "the array holds '", descr.substr(0, 20), "'", code == "u8" ? " (uint64)" : "",
              ": save it as float16, float32, float64, int8 to int64, uint8 to uint32, or bool");
}

inline Shape parse_shape(std::string_view tuple) {
  if (!tuple.starts_with('(')) throw damaged("its shape is not a tuple");
  Shape shape;
  for (std::size_t at = 1; (at = tuple.find_first_not_of(", L\t\n\r\f", at)) != std::string_view::npos;) {
    if (tuple[at] == ')') return shape;
    std::int64_t size = 0;
    const auto [end, failure] = std::from_chars(tuple.data() + at, tuple.data() + tuple.size(), size);
    if (failure != std::errc{}) break;
    shape.push_back(size);
    at = static_cast<std::size_t>(end - tuple.data());
  }
  throw damaged("its shape is not a tuple of sizes");
}

inline Tensor parse(const FileBytes& file, const Limits& limits) {
  const std::string_view text = file.text();
  if (!text.starts_with(magic) || text.size() < 12) {
    throw damaged(text.starts_with("PK") ? "it is a zip archive, such as .npz" : "it lacks NumPy's signature");
  }
  if (text[6] < 1 || text[6] > 3) throw damaged("its version is not 1, 2 or 3");
  const std::size_t start = text[6] == 1 ? 10 : 12;
  std::size_t length = 0;
  for (std::size_t i = start; i-- > 8;) length = length << 8 | static_cast<unsigned char>(text[i]);
  if (length > text.size() - start) throw damaged("it ends inside its header");

  const std::string_view header = text.substr(start, length);
  const std::string_view descr = field(header, "descr");
  const std::string_view order_flag = field(header, "fortran_order");
  const bool fortran = order_flag.starts_with("True");
  if (!fortran && !order_flag.starts_with("False")) throw damaged("its fortran_order is neither True nor False");
  TensorType type{parse_dtype(descr), parse_shape(field(header, "shape"))};
  check_size("array", type, limits);
  if (fortran) std::ranges::reverse(type.shape);
  Tensor tensor = file.tensor(type, start + length);
  for (auto *at = tensor.bytes().data(), *end = at + type.bytes(); descr[0] == '>' && at != end;
       at += size_of(type.dtype)) {
    std::reverse(at, at + size_of(type.dtype));
  }
  Dims order = Dims::iota(type.shape.rank());
  if (fortran) std::ranges::reverse(order);
  return eval::pick(tensor, View::dense(type).permuted(order));
}

}  // namespace detail::npy

/// Reads a NumPy array of any version, byte order and axis order.
inline Tensor read_npy(std::span<const std::byte> bytes, const Limits& limits = {}) {
  return detail::npy::parse({bytes, limits}, limits);
}
inline Tensor read_npy(const std::filesystem::path& path, const Limits& limits = {}) {
  const detail::FileBytes file(path, limits);
  try {
    return detail::npy::parse(file, limits);
  } catch (const Error& error) {
    throw Error(error.code(), "'", path.string(), "': ", error.what());
  }
}

/// Writes a NumPy array of version 1, little-endian and row-major.
inline void write_npy(const std::filesystem::path& path, const Tensor& tensor) {
  std::string header = detail::text("{'descr': '", size_of(tensor.dtype()) == 1 ? "|" : "<",
                                    detail::traits_of(tensor.dtype()).npy, "', 'fortran_order': False, 'shape': (");
  for (const std::int64_t size : tensor.shape()) header += detail::text(size, ", ");
  header += ")}";
  constexpr std::int64_t prefix = 10;
  header.resize(static_cast<std::size_t>(detail::round_up(prefix + std::ssize(header) + 1, 64) - prefix), ' ');
  header.back() = '\n';
  std::ofstream file(path, std::ios::binary);
  file << detail::npy::magic << '\1' << '\0' << static_cast<char>(header.size() & 0xff)
       << static_cast<char>(header.size() >> 8) << header;
  file.write(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.type().bytes());
  if (!file.flush()) throw Error(ErrorCode::io, "cannot write '", path.string(), "'");
}

}  // namespace nnrt

#include "nnrt/core/restore_macros.inc"
