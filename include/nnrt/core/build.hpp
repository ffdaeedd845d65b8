#pragma once

// The two ways to build nnrt, from the same text.
//
// By default it is header-only: a header `x.hpp` ends by including `x-inl.hpp`, which holds the bodies of its
// functions. With NNRT_COMPILED, which the build targets of the libraries define, the files of src/ compile those
// bodies once.

#ifdef NNRT_COMPILED
/// Stands before each definition in a `-inl.hpp` file.
#define NNRT_FUNC
/// Gives a backend other symbols in the libraries than in header-only code, so that the linker never mixes the two.
#define NNRT_BUILD_TAG [[gnu::abi_tag("compiled")]]
#else
#define NNRT_FUNC inline
#define NNRT_BUILD_TAG
#endif

namespace nnrt::detail {
#ifdef NNRT_COMPILED
constexpr bool built_as_libraries = true;
#else
constexpr bool built_as_libraries = false;
#endif
}  // namespace nnrt::detail
