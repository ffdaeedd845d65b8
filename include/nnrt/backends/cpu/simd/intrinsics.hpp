#pragma once

// Includes the vector operations that Eigen lacks. Each instruction set has a file that defines these, with equal
// results:
//
//   load(from, count)             1 to `lanes` elements of 4 bytes, or of 1 byte widened; the other lanes are zero
//   store(to, vector, count)      the reverse, which wraps. Neither touches memory past `count` elements
//   multiply_even(a, b)           the 64-bit products of lanes 0, 2, 4 ...
//   dot(sum, x, w)                adds to each lane the products of the `DotInput`s and `DotWeight`s that fill it
//   saturated(a, b, c, d, add)    the lanes of four vectors in turn, each plus `add` and as the nearest signed byte
//   load_shorts(from, at, count)  in each lane, one byte from each of `short_group` arrays, widened to fill the lane
//   dot_shorts(sum, x, w)         adds to each lane the products of the `short_group` numbers that fill it

#include "nnrt/backends/cpu/simd/simd.hpp"

#if defined(EIGEN_VECTORIZE_AVX512) && defined(__AVX512BW__) && defined(__AVX512VL__)
#include "nnrt/backends/cpu/simd/isa_avx512.hpp"
#elif defined(EIGEN_VECTORIZE_AVX2) && !defined(__AVX512F__)
#include "nnrt/backends/cpu/simd/isa_avx2.hpp"
#elif defined(EIGEN_VECTORIZE_NEON)
#include "nnrt/backends/cpu/simd/isa_neon.hpp"
#else
#include "nnrt/backends/cpu/simd/isa_portable.hpp"
#endif
