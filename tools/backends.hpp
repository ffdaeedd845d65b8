#pragma once

// The runtime of the command and of the tests: every backend that the build has.

#include "nnrt/backends/cpu.hpp"

#ifdef NNRT_WITH_OPENCL
#include "nnrt/backends/opencl.hpp"
#define NNRT_IF_OPENCL(...) __VA_ARGS__
#else
#define NNRT_IF_OPENCL(...)
#endif

#ifdef NNRT_WITH_GLES
#include "nnrt/backends/gles.hpp"
#define NNRT_IF_GLES(...) __VA_ARGS__
#else
#define NNRT_IF_GLES(...)
#endif

#define NNRT_BACKENDS NNRT_IF_OPENCL(nnrt::OpenCl, ) NNRT_IF_GLES(nnrt::Gles, ) nnrt::Cpu

namespace nnrt::tools {

using AnyRuntime = Runtime<NNRT_BACKENDS>;
using AnyExecutor = Executor<NNRT_BACKENDS>;
using AnyHandle = AnyExecutor::Handle;

template <class... Backends>
struct BackendList {
  using Options = std::tuple<typename Backends::Options...>;

  /// Calls `f.operator()<B>()` for each backend.
  template <class F>
  static void for_each(F f) {
    (f.template operator()<Backends>(), ...);
  }

  static AnyRuntime runtime(const std::vector<std::string>& order, const Options& options = {}) {
    return {order, std::get<typename Backends::Options>(options)...};
  }
};
using AllBackends = BackendList<NNRT_BACKENDS>;

}  // namespace nnrt::tools
