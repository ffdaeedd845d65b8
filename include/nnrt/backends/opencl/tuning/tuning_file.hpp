#pragma once

// Reads and writes the tuner's results.

#include <cmath>
#include <filesystem>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>

#include "nnrt/backends/opencl/device/folder_lock.hpp"
#include "nnrt/runtime/cache_files.hpp"

namespace nnrt::detail::opencl {

/// The fastest kernel variant for each problem that was measured, in `tuning.json` of the cache folder:
///
///     {"version": 1, "devices": {"DEVICE": {"PROBLEM": {"variant": "NAME", "microseconds": 12.5}}}}
///
/// Saving keeps all else that the file holds. Safe to use from several threads and processes.
class TuningFile {
 public:
  static constexpr int version = 1;

  /// Loads the results for `device`. Those under `shared`, a key that several chips may have in common, count where it
  /// has none of its own. With an empty `cache_dir`, results are kept in memory only.
  TuningFile(const std::filesystem::path& cache_dir, std::string device, const std::string& shared = {})
      : path_(cache_dir.empty() ? cache_dir : cache_dir / "tuning.json"), device_(std::move(device)) {
    if (path_.empty()) return;
    const Json file = parse(read_if_present(path_));
    for (const std::string& key : {shared, device_}) {
      const Json ours = file["devices"].value(key, Json::object());
      for (const auto& [problem, result] : ours.items()) variants_[problem] = result["variant"].get<std::string>();
    }
  }

  /// Empty if `problem` was never measured.
  std::string variant(const std::string& problem) {
    const std::scoped_lock lock(mutex_);
    const auto found = variants_.find(problem);
    return found == variants_.end() ? std::string() : found->second;
  }

  /// Stores a result, and rewrites the file under a lock.
  void record(const std::string& problem, const std::string& variant, double microseconds) {
    const std::scoped_lock lock(mutex_);
    variants_[problem] = variant;
    if (path_.empty()) return;
    const std::filesystem::path folder = link_target(path_).parent_path();
    std::error_code reported_below;
    std::filesystem::create_directories(folder, reported_below);
    const FolderLock turn(folder);
    Json file = parse(read_if_present(path_));  // again, since another process may have added to it
    file["devices"][device_][problem] = {{"variant", variant}, {"microseconds", std::round(microseconds * 10) / 10}};
    if (!write_atomically(path_, file.dump(1, ' ', false, Json::error_handler_t::replace) + '\n')) {
      throw Error(ErrorCode::io, "cannot write '", path_.string(), "'");
    }
  }

 private:
  using Json = nlohmann::json;

  template <class... Parts>
  Error damaged(const Parts&... cause) const {
    return Error(ErrorCode::invalid_model, "the tuning file '", path_.string(), "' ", cause..., "; mend or delete it");
  }

  /// Parses and validates the file's text. An empty text gives an empty table, and a malformed one throws.
  Json parse(const std::string& contents) const {
    if (contents.find_first_not_of(" \t\r\n") == std::string::npos)
      return {{"version", version}, {"devices", Json::object()}};
    const auto shallow = [this](int depth, Json::parse_event_t, Json&) {
      if (depth > 16) throw damaged("is nested too deeply");
      return true;
    };
    try {
      Json file = Json::parse(contents, shallow, true, /*ignore_comments=*/true);
      if (file.at("version") != version) throw damaged("has the version ", file["version"].dump(), ", not ", version);
      if (!file.at("devices").is_object()) throw damaged("has no table of devices");
      for (const auto& [device, results] : file["devices"].items()) {
        if (!results.is_object()) throw damaged("has no table for '", device, "'");
        for (const auto& [problem, result] : results.items()) {
          if (!result.contains("variant") || !result["variant"].is_string())
            throw damaged("has no variant for '", problem, "'");
        }
      }
      return file;
    } catch (const Json::exception& error) {
      throw damaged("is not valid: ", error.what());
    }
  }

  std::filesystem::path path_;
  std::string device_;
  std::mutex mutex_;
  std::map<std::string, std::string> variants_;
};

}  // namespace nnrt::detail::opencl
