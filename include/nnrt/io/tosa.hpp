#pragma once

#include "nnrt/core/hide_macros.inc"

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <utility>
#include <vector>

#include "nnrt/io/tosa/lowering.hpp"
#include "nnrt/io/tosa/serializer.hpp"

namespace nnrt {

/// A network as a TOSA 1.0 FlatBuffer. One error lists all that has no lowering.
inline std::vector<std::byte> write_tosa(Network network) {
  detail::tosa::TosaGraph program;
  detail::tosa::Lowering(network, program).run();
  return detail::tosa::Serializer(program).finish();
}

/// The same, to a file. A network that is refused leaves the file as it was.
inline void write_tosa(const std::filesystem::path& path, Network network) {
  const std::vector<std::byte> bytes = write_tosa(std::move(network));
  std::ofstream file(path, std::ios::binary);
  if (!file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes)).flush()) {
    throw Error(ErrorCode::io, "cannot write '", path.string(), "'");
  }
}

}  // namespace nnrt

#include "nnrt/core/restore_macros.inc"
