#pragma once

// Reading and writing the files of the cache folder, which several processes may share.

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <optional>
#include <random>
#include <string>
#include <string_view>

#include "nnrt/core/error.hpp"

namespace nnrt::detail {

/// FNV-1a, which is the same on every machine and in every release.
constexpr std::uint64_t stable_hash(std::string_view bytes) {
  std::uint64_t hash = 0xcbf2'9ce4'8422'2325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100'0000'01b3;
  return hash;
}

/// The contents of a file; empty if it is missing or cannot be read.
inline std::string read_if_present(const std::filesystem::path& path) {
  std::error_code absent;
  const std::uintmax_t size = std::filesystem::file_size(path, absent);
  std::string contents(absent ? 0 : size, '\0');
  std::ifstream file(path, std::ios::binary);
  contents.resize(static_cast<std::size_t>(file.read(contents.data(), std::ssize(contents)).gcount()));
  return contents;
}

/// The file that `path` leads to through any symbolic links, even if it is not there yet.
inline std::filesystem::path link_target(std::filesystem::path path) {
  constexpr int most_links = 40;  // as many as Linux follows
  std::error_code no_link;
  for (int links = 0; links < most_links; ++links) {
    const std::filesystem::path next = std::filesystem::read_symlink(path, no_link);
    if (no_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

/// Writes a temporary file, the draft, beside the target and renames it, so that another process sees either the old
/// contents or the new. A symbolic link is followed, and an existing file keeps its permissions. Returns false on
/// failure.
inline bool write_atomically(const std::filesystem::path& link, std::string_view contents) {
  const std::filesystem::path path = link_target(link);
  std::random_device random;
  std::filesystem::path draft = path;
  draft += text(".", random(), random(), ".part");
  std::error_code failure;
  std::filesystem::create_directories(path.parent_path(), failure);
  const bool written = static_cast<bool>(std::ofstream(draft, std::ios::binary) << contents << std::flush);
  const std::filesystem::file_status old = std::filesystem::status(path, failure);
  if (!failure) std::filesystem::permissions(draft, old.permissions(), failure);
  if (written) std::filesystem::rename(draft, path, failure);
  if (written && !failure) return true;
  std::filesystem::remove(draft, failure);
  return false;
}

/// Removes the drafts that killed processes have left in `folder`. A write takes moments, so a draft that is ten
/// minutes old is taken to be abandoned. Only names of the form that `write_atomically` makes for the cache's files are
/// touched.
inline void remove_abandoned_drafts(const std::filesystem::path& folder) {
  const auto long_ago = std::filesystem::file_time_type::clock::now() - std::chrono::minutes(10);
  std::error_code failure;
  for (std::filesystem::directory_iterator entry(folder, failure), end; !failure && entry != end;
       entry.increment(failure)) {
    const std::filesystem::path& path = entry->path();
    if (path.extension() != ".part") continue;
    const std::string number = path.stem().extension().string();
    const std::filesystem::path kind = path.stem().stem().extension();
    if (number.find_first_not_of(".0123456789") != std::string::npos || (kind != ".json" && kind != ".bin")) continue;
    std::error_code gone;
    if (entry->last_write_time(gone) < long_ago) std::filesystem::remove(path, gone);
  }
}

/// A compiled program, as it is stored. A file in the cache holds one, and an export any number, end to end:
///
///     "nnrt-program-1\n", then the key's size, the binary's size and the hash of both as 8 little-endian bytes each,
///     then the key and the binary
struct StoredProgram {
  static constexpr std::string_view signature = "nnrt-program-1\n";

  std::string_view key;
  std::string_view binary;

  std::string bytes() const {
    const std::string body = text(key, binary);
    std::string header(signature);
    for (const std::uint64_t number : {std::uint64_t{key.size()}, std::uint64_t{binary.size()}, stable_hash(body)}) {
      for (int shift = 0; shift < 64; shift += 8) header += static_cast<char>(number >> shift);
    }
    return header + body;
  }

  /// Parses the program at the front of `rest`, and advances `rest` past it. The result points into the same bytes.
  /// Returns nothing if they are truncated or damaged.
  static std::optional<StoredProgram> take(std::string_view& rest) {
    constexpr std::size_t header = signature.size() + 24;
    if (!rest.starts_with(signature) || rest.size() < header) return std::nullopt;
    std::uint64_t numbers[3] = {};
    for (std::size_t i = 0; i < 24; ++i) {
      numbers[i / 8] |= std::uint64_t{static_cast<unsigned char>(rest[signature.size() + i])} << i % 8 * 8;
    }
    const auto [key_size, binary_size, hash] = numbers;
    std::string_view body = rest.substr(header);
    if (key_size > body.size() || binary_size > body.size() - key_size) return std::nullopt;
    body = body.substr(0, key_size + binary_size);
    if (stable_hash(body) != hash) return std::nullopt;
    rest.remove_prefix(header + body.size());
    return StoredProgram{body.substr(0, key_size), body.substr(key_size)};
  }
};

/// The file that holds the program with this key.
inline std::filesystem::path program_path(const std::filesystem::path& cache_dir, std::string_view key) {
  return cache_dir / "programs" / text(stable_hash(key), ".bin");
}

/// The cached binary of a program; empty if it is missing, damaged or another program's.
inline std::string find_program(const std::filesystem::path& cache_dir, std::string_view key) {
  const std::string file = read_if_present(program_path(cache_dir, key));
  std::string_view rest = file;
  const auto stored = StoredProgram::take(rest);
  return std::string(stored && stored->key == key ? stored->binary : "");
}

/// Adds a program to the cache. A failure is ignored, since a read-only cache only costs time.
inline void store_program(const std::filesystem::path& cache_dir, const StoredProgram& program) {
  write_atomically(program_path(cache_dir, program.key), program.bytes());
}

}  // namespace nnrt::detail
