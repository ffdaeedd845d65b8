#pragma once

#include <charconv>
#include <cstring>
#include <filesystem>
#include <map>
#include <utility>
#include <vector>

#include "nnrt/io/onnx/proto.hpp"
#include "nnrt/io/onnx/wire.hpp"

// Reads the tensors of an ONNX file: from raw bytes, from lists of numbers, or from external files.

namespace nnrt::detail::onnx {

/// Turns the TensorProto messages of one file into tensors, with as few copies as alignment allows.
class TensorReader {
 public:
  /// `folder` holds the external data; it is empty if there may be none.
  TensorReader(FileBytes file, std::filesystem::path folder, const Limits& limits)
      : file_(std::move(file)), folder_(std::move(folder)), limits_(limits) {}

  /// `message` lies in the file, and cannot be read twice. Doubles become f32, unless
  /// there is only one: see `add_constant`. With `may_defer` the tensor may be deferred.
  Tensor read(std::string_view message, bool may_defer) {
    Stored stored = parse(message);
    stored.may_defer = may_defer && stored.code != double_type;
    if (stored.code == bfloat16_type)
      return derived(as_stored(stored, {i16, Shape(stored.dims)}, 2), {f32, Shape(stored.dims)}, widen_bfloat16);
    if (stored.code == uint4_type || stored.code == int4_type) return widen_nibbles(stored);
    const TensorType type{declared_type(stored.code, stored.name), Shape(stored.dims)};
    const Tensor tensor = as_stored(stored, type);
    return type.dtype == f64 && tensor.elements() != 1 ? tensor.cast(f32) : tensor;
  }

  /// Whether a tensor's elements are integers of 4 bits, which `read` widens to bytes.
  static bool has_four_bits(std::string_view message) {
    for (Fields fields(message); const auto field = fields.next(); fields.skip()) {
      if (field != 2) continue;
      const std::int64_t code = fields.integer();
      return code == uint4_type || code == int4_type;
    }
    return false;
  }

  /// Only the name of a tensor.
  static std::string_view name_in(std::string_view message) {
    for (Fields fields(message); const auto field = fields.next(); fields.skip()) {
      if (field == 8) return fields.bytes();
    }
    return {};
  }

 private:
  struct Stored {
    std::string_view name;
    std::int64_t code = 0;
    std::vector<std::int64_t> dims;
    std::vector<std::int64_t> integers;
    std::vector<float> reals;
    std::vector<double> doubles;
    std::string_view raw;
    bool external = false;
    bool may_defer = false;
    std::map<std::string_view, std::string_view> place;

    std::string title() const { return name.empty() ? "the tensor" : text("the tensor '", name, "'"); }
  };

  static Stored parse(std::string_view message) {
    Stored stored;
    for (Fields fields(message); const auto field = fields.next();) {
      switch (field) {
        case 1: fields.append(stored.dims); break;
        case 2: stored.code = fields.integer(); break;
        case 4: fields.append(stored.reals); break;
        case 5:
        case 7:
        case 11: fields.append(stored.integers); break;
        case 8: stored.name = fields.bytes(); break;
        case 9: stored.raw = fields.bytes(); break;
        case 10: fields.append(stored.doubles); break;
        case 13: stored.place.insert(parse_entry(fields.bytes())); break;
        case 14: stored.external = fields.integer() == 1; break;
        default: fields.skip();
      }
    }
    return stored;
  }

  static std::pair<std::string_view, std::string_view> parse_entry(std::string_view message) {
    std::pair<std::string_view, std::string_view> entry;
    for (Fields fields(message); const auto field = fields.next();) {
      (field == 1 ? entry.first : entry.second) = fields.bytes();
    }
    return entry;
  }

  /// `growth` says how many times larger the caller will make it.
  Tensor as_stored(const Stored& stored, const TensorType& type, int growth = 0) {
    check_size(stored.name, type, limits_);
    const bool listed = !stored.external && stored.raw.empty();
    return listed ? from_numbers(stored, type) : from_bytes(stored, type, growth);
  }

  Tensor widen_nibbles(const Stored& stored) {
    const TensorType type{stored.code == int4_type ? i8 : u8, Shape(stored.dims)};
    check_size(stored.name, type, limits_);
    return widen_bits(as_stored(stored, {u8, {ceil_div(type.shape.elements(), 2)}}, 2), type, 4);
  }

  static void check_length(const Stored& stored, std::uint64_t given, std::int64_t wanted, const char* unit) {
    if (given == static_cast<std::uint64_t>(wanted)) return;
    throw Error(ErrorCode::invalid_model, stored.title(), " has ", given, unit, ", but its shape ", Shape(stored.dims),
                " needs ", wanted);
  }

  static Tensor from_numbers(const Stored& stored, const TensorType& type) {
    const std::size_t count = type.dtype == f32   ? stored.reals.size()
                              : type.dtype == f64 ? stored.doubles.size()
                                                  : stored.integers.size();
    check_length(stored, count, type.shape.elements(), " values");
    if (type.dtype == f32) return {type.shape, stored.reals};
    if (type.dtype == f64) return {type.shape, stored.doubles};
    const Tensor wide(type.shape, stored.integers);
    return type.dtype == f16 ? Tensor(type, wide.cast(i16).data()) : wide.cast(type.dtype);  // halves come as bits
  }

  Tensor from_bytes(const Stored& stored, const TensorType& type, int growth) {
    if (stored.external) return from_external_file(stored, type, growth);
    check_length(stored, stored.raw.size(), type.bytes(), " bytes");
    // A large tensor slides back over its own field's header, which has been read, and so is aligned without a second
    // copy in memory. From this length on, the header has four bytes.
    constexpr std::size_t long_field = 1 << 14;
    const auto offset = static_cast<std::size_t>(stored.raw.data() - file_.text().data());
    const std::size_t excess = offset % static_cast<std::size_t>(size_of(type.dtype));
    if (excess == 0 || excess > 4 || stored.raw.size() < long_field)
      return file_.weight(type, offset, stored.may_defer);
    std::memmove(file_.bytes().data() + offset - excess, stored.raw.data(), stored.raw.size());
    return file_.weight(type, offset, stored.may_defer, excess);
  }

  Tensor from_external_file(const Stored& stored, const TensorType& type, int growth) {
    const auto entry = [&](std::string_view key) { return stored.place.contains(key) ? stored.place.at(key) : ""; };
    const auto number = [&](std::string_view key, std::uint64_t value) {
      const std::string_view digits = entry(key);
      const auto [end, failure] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
      if (digits.empty() || (failure == std::errc{} && end == digits.data() + digits.size())) return value;
      throw Error(ErrorCode::invalid_model, "the ", key, " of ", stored.title(), " is not a number");
    };
    // Only the name is checked, and links are followed: a Hugging Face cache links each file to a blob elsewhere.
    const std::string_view location = entry("location");
    const auto name = std::filesystem::path(std::u8string(location.begin(), location.end())).lexically_normal();
    if (name.empty() || name.has_root_path() || *name.begin() == ".." || location.find('\0') != location.npos) {
      throw Error(ErrorCode::invalid_model, "the external data '", location, "' is named outside the model's folder");
    }
    if (folder_.empty()) {
      throw Error(ErrorCode::invalid_argument, "the model has external data '", location, "': give its folder");
    }
    check_length(stored, number("length", type.bytes()), type.bytes(), " bytes");
    const FileBytes& file = external_.try_emplace(name, folder_ / name, limits_).first->second;
    Tensor tensor = file.weight(type, number("offset", 0), stored.may_defer);
    if (stored.code == double_type) file.unpack(host_size(type.bytes()) / 2);
    file.unpack(static_cast<std::uint64_t>(type.bytes()) * static_cast<std::uint64_t>(growth));
    return tensor;
  }

  FileBytes file_;
  std::filesystem::path folder_;
  Limits limits_;
  std::map<std::filesystem::path, FileBytes> external_;
};

}  // namespace nnrt::detail::onnx
