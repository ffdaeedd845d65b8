#pragma once

// The reader of safetensors files: 8 bytes of length, a JSON header that places each tensor, and then the data.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <string_view>
#include <tuple>

#include "nnrt/core/build.hpp"
#include "nnrt/io/file.hpp"
#include "nnrt/io/safetensors.hpp"

namespace nnrt {

namespace detail::safetensors {

template <class... Parts>
Error damaged(const Parts&... cause) {
  return Error(ErrorCode::invalid_model, "not a valid safetensors file: ", cause...);
}

inline std::int64_t size_in(const nlohmann::json& number, const std::string& name) {
  if (!number.is_number_unsigned() || number.get<std::int64_t>() < 0)
    throw damaged("'", name, "' has a wrong size or offset");
  return number.get<std::int64_t>();
}

inline Tensor parse_entry(const FileBytes& file, std::uint64_t data, const std::string& name,
                          const nlohmann::json& entry, const Limits& limits) {
  const auto code = entry.at("dtype").get<std::string>();
  const auto* known = std::ranges::find(type_table, code == "BF16" ? "I16" : code, &TypeTraits::safetensors);
  if (known == std::end(type_table)) throw Error(ErrorCode::unsupported, "the tensor '", name, "' has the type ", code);
  TensorType type{known->type, {}};
  for (const nlohmann::json& size : entry.at("shape")) type.shape.push_back(size_in(size, name));
  check_size(name, type, limits);
  const std::int64_t first = size_in(entry.at("data_offsets").at(0), name);
  if (size_in(entry.at("data_offsets").at(1), name) - first != type.bytes()) {
    throw damaged("the data of '", name, "' is not the size of ", type);
  }
  const Tensor tensor = file.tensor(type, data + static_cast<std::uint64_t>(first));
  if (code != "BF16") return tensor;
  file.unpack(2 * tensor.bytes().size());
  return widen_bfloat16(tensor);
}

inline Weights parse(const FileBytes& file, const Limits& limits) {
  using Event = nlohmann::json::parse_event_t;
  constexpr std::uint64_t max_header = 100'000'000;  // the format's own limit
  const std::string_view text = file.text();
  if (text.size() < 8) throw damaged("it is too short");
  const auto length = static_cast<std::uint64_t>(file.tensor({i64, {}}, 0).values<std::int64_t>()[0]);
  if (length > std::min<std::uint64_t>(text.size() - 8, max_header)) throw damaged("its header's length is wrong");
  Weights weights;
  std::string name;
  // Each entry is taken as it ends, and dropped: with a callback, the parser scans all that it has kept after each one.
  const auto take = [&](int depth, Event event, nlohmann::json& parsed) {
    const bool opens = event == Event::object_start || event == Event::array_start;
    if (depth == 0 && event != Event::object_start && event != Event::object_end) {
      throw damaged("its header is not an object");
    }
    if (opens && depth > (event == Event::array_start ? 2 : 1)) throw damaged("its header is nested too deeply");
    if (depth != 1 || opens) return true;
    if (event == Event::key) {
      name = parsed.get<std::string>();
      return true;
    }
    if (name != "__metadata__" && !weights.emplace(name, parse_entry(file, 8 + length, name, parsed, limits)).second) {
      throw damaged("it has two tensors '", name, "'");
    }
    return false;
  };
  try {
    std::ignore = nlohmann::json::parse(text.substr(8, length), take);
    return weights;
  } catch (const nlohmann::json::exception& error) {
    throw damaged(error.what());
  }
}

}  // namespace detail::safetensors

NNRT_FUNC Weights read_safetensors(std::span<const std::byte> bytes, const Limits& limits) {
  return detail::safetensors::parse({bytes, limits}, limits);
}
NNRT_FUNC Weights read_safetensors(const std::filesystem::path& path, const Limits& limits) {
  return detail::safetensors::parse({path, limits}, limits);
}

}  // namespace nnrt
