#pragma once

// Builds and caches OpenCL programs.

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "nnrt/backends/opencl/device/features.hpp"
#include "nnrt/backends/opencl/device/hopper.hpp"
#include "nnrt/backends/opencl/hardware.hpp"
#include "nnrt/runtime/cache_files.hpp"

namespace nnrt::detail::opencl {

/// A program that starts with these words, as a comment, is built with the version that follows them. Others get 1.2.
inline constexpr std::string_view language_line = "// -cl-std=";

/// The programs of one device, keyed by their source. Each is looked for in memory, then among the binaries that the
/// application shipped (`Options::programs`), then in the cache folder, and is compiled only if all those fail. Safe to
/// use from several threads.
class Programs {
  struct State {
    std::mutex mutex;
    cl::Program program;
    std::string shipped;             ///< a binary from `Options::programs`, or empty
    std::optional<Error> rejection;  ///< why the driver's compiler does not take it
    bool requested = false;
  };
  using Entry = std::pair<const std::string, State>;

 public:
  /// Identifies a requested program for as long as this object lives.
  using Ticket = Entry*;

  Programs(cl::Context context, const OpenClDeviceInfo& device, const Features& features,
           std::filesystem::path cache_dir, std::span<const std::byte> shipped)
      : context_(std::move(context)),
        device_(device.id),
        options_(build_options(device, features)),
        key_prefix_(text(device.name, "\n", device.platform, "\n", device.driver, "\n", features.version, "\n",
                         features.platform_version, "\n", options_, "\n")),
        cache_dir_(std::move(cache_dir)),
        // Oclgrind's compiler crashes if two threads use it.
        builders_(device.platform == "Oclgrind" ? 1 : std::thread::hardware_concurrency()) {
    for (std::string_view rest(reinterpret_cast<const char*>(shipped.data()), shipped.size()); !rest.empty();) {
      const auto stored = StoredProgram::take(rest);
      if (!stored) throw Error(ErrorCode::invalid_argument, "the shipped programs are damaged, or from a newer nnrt");
      if (stored->key.starts_with(key_prefix_))
        entry(stored->key.substr(key_prefix_.size())).second.shipped = stored->binary;
    }
  }

  /// Notes that `source` will be needed, for `build_requested`.
  Ticket request(std::string_view source) {
    Entry& wanted = entry(source);
    const std::scoped_lock lock(mutex_);
    if (!std::exchange(wanted.second.requested, true)) requested_.push_back(&wanted);
    return &wanted;
  }

  /// Builds the programs requested since the last call, in parallel. A build error is not reported until `get`.
  void build_requested() {
    std::unique_lock lock(mutex_);
    const std::vector<Entry*> jobs = std::exchange(requested_, {});
    lock.unlock();
    std::atomic<std::size_t> next = 0;
    const auto work = [&] {
      for (std::size_t i = next++; i < jobs.size(); i = next++) {
        try {
          build(*jobs[i]);
        } catch (const Error&) {  // NOLINT(bugprone-empty-catch): `get` throws it again
        }
      }
    };
    std::vector<std::future<void>> helpers;
    while (helpers.size() + 1 < std::min<std::size_t>(jobs.size(), builders_)) {
      helpers.push_back(std::async(std::launch::async, work));
    }
    work();
    for (std::future<void>& helper : helpers) helper.get();
  }

  /// Returns the program, building it first if need be. If the compiler rejects it, the error's code is `unsupported`.
  cl::Program get(Ticket ticket) { return build(*ticket); }

  /// How many programs were compiled from source.
  int compiled() const { return compiled_; }

  /// The binaries of all programs built or shipped so far, in the form that the constructor takes as `shipped`.
  std::vector<std::byte> export_all() {
    const std::scoped_lock lock(mutex_);
    std::string all;
    for (auto& [source, state] : entries_) {
      const std::scoped_lock built(state.mutex);
      const std::string binary = state.program() != nullptr ? binary_of(state.program) : state.shipped;
      if (!binary.empty()) all += StoredProgram{key_prefix_ + source, binary}.bytes();
    }
    const auto bytes = std::as_bytes(std::span(all));
    return {bytes.begin(), bytes.end()};
  }

 private:
  Entry& entry(std::string_view source) {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(source);
    return found != entries_.end() ? *found : *entries_.try_emplace(std::string(source)).first;
  }

  cl::Program build(Entry& entry) {
    auto& [source, state] = entry;
    const std::scoped_lock lock(state.mutex);
    if (state.rejection) throw Error(*state.rejection);
    if (state.program() == nullptr) state.program = from_binary(state.shipped, source);
    try {
      if (state.program() == nullptr) state.program = cache_dir_.empty() ? from_source(source) : through_cache(source);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::unsupported) state.rejection = error;
      throw;
    }
    return state.program;
  }

  std::string options_for(std::string_view source) const {
    const std::string_view first_line = source.substr(0, source.find('\n'));
    return text("-cl-std=", first_line.starts_with(language_line) ? first_line.substr(language_line.size()) : "CL1.2",
                " ", options_);
  }

  cl::Program through_cache(const std::string& source) {
    const std::string key = key_prefix_ + source;
    cl::Program program = from_binary(find_program(cache_dir_, key), source);
    if (program() != nullptr) return program;
    program = from_source(source);
    store_program(cache_dir_, {key, binary_of(program)});
    return program;
  }

  cl::Program from_source(const std::string& source) {
    const char* text = source.c_str();
    auto program =
        create<cl::Program>("clCreateProgramWithSource", clCreateProgramWithSource, context_(), 1U, &text, nullptr);
    const cl_int status = clBuildProgram(program(), 1, &device_, options_for(source).c_str(), nullptr, nullptr);
    if (status == CL_OUT_OF_RESOURCES || status == CL_OUT_OF_HOST_MEMORY) check(status, "clBuildProgram");  // may pass
    if (status != CL_SUCCESS) {
      throw Error(ErrorCode::unsupported, "the OpenCL driver cannot build a kernel (error ", status, "):\n",
                  query<std::string>(clGetProgramBuildInfo, program(), device_, CL_PROGRAM_BUILD_LOG));
    }
    if (has_covered_lines(source)) program = from_binary(uncover(binary_of(program)), source);
    if (program() == nullptr) throw Error(ErrorCode::unsupported, "the OpenCL driver refuses a kernel for sm_90a");
    ++compiled_;
    return program;
  }

  /// Returns a null program if the binary is empty or the driver rejects it.
  cl::Program from_binary(std::string_view binary, std::string_view source) const {
    if (binary.empty()) return {};
    const std::size_t size = binary.size();
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    cl::Program program;
    program() = clCreateProgramWithBinary(context_(), 1, &device_, &size, &bytes, nullptr, nullptr);
    const bool built = program() != nullptr && clBuildProgram(program(), 1, &device_, options_for(source).c_str(),
                                                              nullptr, nullptr) == CL_SUCCESS;
    return built ? program : cl::Program();
  }

  /// The program's binary for this device. A user's context may have other devices too, and the query covers all of
  /// them.
  std::string binary_of(const cl::Program& program) const {
    const auto devices = query<std::vector<cl_device_id>>(clGetProgramInfo, program(), CL_PROGRAM_DEVICES);
    const auto sizes = query<std::vector<std::size_t>>(clGetProgramInfo, program(), CL_PROGRAM_BINARY_SIZES);
    const auto ours = static_cast<std::size_t>(std::ranges::find(devices, device_) - devices.begin());
    if (ours >= sizes.size()) return {};
    std::string binary(sizes[ours], '\0');
    std::vector<char*> targets(sizes.size());
    targets[ours] = binary.data();
    check(clGetProgramInfo(program(), CL_PROGRAM_BINARIES, targets.size() * sizeof(char*), targets.data(), nullptr),
          "clGetProgramInfo");
    return binary;
  }

  cl::Context context_;
  cl_device_id device_;
  std::string options_;
  std::string key_prefix_;
  std::filesystem::path cache_dir_;
  std::size_t builders_;
  std::mutex mutex_;
  std::map<std::string, State, std::less<>> entries_;
  std::vector<Entry*> requested_;
  std::atomic<int> compiled_ = 0;
};

}  // namespace nnrt::detail::opencl
