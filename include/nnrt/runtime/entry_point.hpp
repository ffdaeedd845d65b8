#pragma once

// Defines a function of a C API as a call into a library that is opened at run time.
//
// The functions keep their own names, because CLHPP and the user's code call them by name. Each takes its types from
// its declaration in the API's header, so a list of them gives only the number of parameters, and the compiler checks
// that.

#include <atomic>
#include <cstddef>
#include <tuple>

#include "nnrt/runtime/shared_library.hpp"

#if defined(_WIN32) && !defined(_WIN64)
#define NNRT_API_CALL __stdcall
#else
#define NNRT_API_CALL
#endif

namespace nnrt::detail {

template <class Function>
struct Signature;

template <class R, class... Parameters>
struct Signature<R(NNRT_API_CALL*)(Parameters...)> {
  using Result = R;
  static constexpr std::size_t count = sizeof...(Parameters);
  template <std::size_t Index>
  using Parameter = std::tuple_element_t<Index, std::tuple<Parameters...>>;
};

/// Calls the library's version of `Declared`, or gives `Api::absent<Result>(arguments...)` if `Api::find(name)` has
/// none.
template <class Api, auto Declared, class... Arguments>
auto call_library(const char* name, Arguments... arguments) {
  static std::atomic<SharedLibrary::Function> found = nullptr;
  if (found.load() == nullptr) found = Api::find(name);
  if (const auto function = reinterpret_cast<decltype(Declared)>(found.load())) return function(arguments...);
  return Api::template absent<typename Signature<decltype(Declared)>::Result>(arguments...);
}

}  // namespace nnrt::detail

/// It is `inline`, so that any number of files may hold it and a loader of the user's own takes its place, and `used`,
/// so that it is there for files that include nothing of nnrt.
#define NNRT_ENTRY_POINT(Api, f, n)                                                                  \
  static_assert(nnrt::detail::Signature<decltype(&f)>::count == (n));                                \
  [[gnu::used, gnu::noinline]] inline nnrt::detail::Signature<decltype(&f)>::Result NNRT_API_CALL f( \
      NNRT_PARAMETERS_##n(f)) {                                                                      \
    return nnrt::detail::call_library<Api, &f>(#f NNRT_ARGUMENTS_##n);                               \
  }

#define NNRT_PARAMETER(f, index) nnrt::detail::Signature<decltype(&f)>::Parameter<index> a##index
#define NNRT_PARAMETERS_0(f)
#define NNRT_PARAMETERS_1(f) NNRT_PARAMETER(f, 0)
#define NNRT_PARAMETERS_2(f) NNRT_PARAMETERS_1(f), NNRT_PARAMETER(f, 1)
#define NNRT_PARAMETERS_3(f) NNRT_PARAMETERS_2(f), NNRT_PARAMETER(f, 2)
#define NNRT_PARAMETERS_4(f) NNRT_PARAMETERS_3(f), NNRT_PARAMETER(f, 3)
#define NNRT_PARAMETERS_5(f) NNRT_PARAMETERS_4(f), NNRT_PARAMETER(f, 4)
#define NNRT_PARAMETERS_6(f) NNRT_PARAMETERS_5(f), NNRT_PARAMETER(f, 5)
#define NNRT_PARAMETERS_7(f) NNRT_PARAMETERS_6(f), NNRT_PARAMETER(f, 6)
#define NNRT_PARAMETERS_8(f) NNRT_PARAMETERS_7(f), NNRT_PARAMETER(f, 7)
#define NNRT_PARAMETERS_9(f) NNRT_PARAMETERS_8(f), NNRT_PARAMETER(f, 8)
#define NNRT_PARAMETERS_10(f) NNRT_PARAMETERS_9(f), NNRT_PARAMETER(f, 9)
#define NNRT_PARAMETERS_11(f) NNRT_PARAMETERS_10(f), NNRT_PARAMETER(f, 10)
#define NNRT_PARAMETERS_12(f) NNRT_PARAMETERS_11(f), NNRT_PARAMETER(f, 11)
#define NNRT_PARAMETERS_13(f) NNRT_PARAMETERS_12(f), NNRT_PARAMETER(f, 12)
#define NNRT_PARAMETERS_14(f) NNRT_PARAMETERS_13(f), NNRT_PARAMETER(f, 13)
#define NNRT_ARGUMENTS_0
#define NNRT_ARGUMENTS_1 NNRT_ARGUMENTS_0, a0
#define NNRT_ARGUMENTS_2 NNRT_ARGUMENTS_1, a1
#define NNRT_ARGUMENTS_3 NNRT_ARGUMENTS_2, a2
#define NNRT_ARGUMENTS_4 NNRT_ARGUMENTS_3, a3
#define NNRT_ARGUMENTS_5 NNRT_ARGUMENTS_4, a4
#define NNRT_ARGUMENTS_6 NNRT_ARGUMENTS_5, a5
#define NNRT_ARGUMENTS_7 NNRT_ARGUMENTS_6, a6
#define NNRT_ARGUMENTS_8 NNRT_ARGUMENTS_7, a7
#define NNRT_ARGUMENTS_9 NNRT_ARGUMENTS_8, a8
#define NNRT_ARGUMENTS_10 NNRT_ARGUMENTS_9, a9
#define NNRT_ARGUMENTS_11 NNRT_ARGUMENTS_10, a10
#define NNRT_ARGUMENTS_12 NNRT_ARGUMENTS_11, a11
#define NNRT_ARGUMENTS_13 NNRT_ARGUMENTS_12, a12
#define NNRT_ARGUMENTS_14 NNRT_ARGUMENTS_13, a13
