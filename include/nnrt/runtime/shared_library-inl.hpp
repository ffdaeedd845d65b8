#pragma once

// The bodies of `SharedLibrary`.

#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#endif

#include <cstdlib>
#include <string>
#include <system_error>
#include <utility>

#include "nnrt/core/build.hpp"
#include "nnrt/core/error.hpp"
#include "nnrt/runtime/shared_library.hpp"

namespace nnrt::detail {

#ifdef _WIN32
inline void* open_library(const std::filesystem::path& path) { return LoadLibraryW(path.c_str()); }
inline std::string why_not_opened(const std::filesystem::path& path) {
  const auto code = static_cast<int>(GetLastError());
  return text(path.string(), ": ", std::system_category().message(code));
}
inline auto find_symbol(void* library, const char* name) { return GetProcAddress(static_cast<HMODULE>(library), name); }
#else
inline void* open_library(const std::filesystem::path& path) { return dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL); }
inline std::string why_not_opened(const std::filesystem::path&) { return dlerror(); }
inline auto find_symbol(void* library, const char* name) { return dlsym(library, name); }
#endif

NNRT_FUNC SharedLibrary::SharedLibrary(std::string title, const char* variable,
                                       std::vector<std::filesystem::path> usual)
    : title_(std::move(title)), variable_(variable), candidates_(std::move(usual)) {
  if (const char* given = std::getenv(variable); given != nullptr && *given != '\0') candidates_ = {given};
}

NNRT_FUNC void SharedLibrary::use(const std::filesystem::path& path) {
  {
    const std::scoped_lock lock(mutex_);
    if (handle_ != nullptr && path != opened_) {
      throw Error(ErrorCode::invalid_state, "the ", title_, " library '", opened_.string(), "' is open already");
    }
    if (path.empty()) throw Error(ErrorCode::invalid_argument, "the path of the ", title_, " library is empty");
    candidates_ = {path};
    failure_.clear();
  }
  require();
}

NNRT_FUNC void SharedLibrary::open_once() {
  for (const std::filesystem::path& path : std::exchange(candidates_, {})) {
    if (handle_ != nullptr) return;
    handle_ = open_library(path);
    if (handle_ == nullptr) failure_ += text(failure_.empty() ? "" : "; ", why_not_opened(path));
    opened_ = path;
  }
}

NNRT_FUNC bool SharedLibrary::is_present() {
  const std::scoped_lock lock(mutex_);
  open_once();
  return handle_ != nullptr;
}

NNRT_FUNC void SharedLibrary::require() {
  if (is_present()) return;
  const std::scoped_lock lock(mutex_);
  throw Error(ErrorCode::no_device, "no ", title_, " library could be loaded (", failure_,
              "): install your GPU's driver, or name the file in ", variable_);
}

NNRT_FUNC SharedLibrary::Function SharedLibrary::find(const char* name) {
  return is_present() ? reinterpret_cast<Function>(find_symbol(handle_, name)) : nullptr;
}

}  // namespace nnrt::detail
