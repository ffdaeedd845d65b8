#pragma once

#include <array>
#include <optional>
#include <span>

#include "nnrt/ops/products.hpp"
#include "nnrt/ops/reductions.hpp"

// The primitives for one token of a decoder. Its steps are so short that a launch costs more than their arithmetic, so
// each of these also does the step before it. Only a pass makes them, and only for a backend that has them.

namespace nnrt::op {

/// An expression that a primitive evaluates on an input as it reads it. In the terms that input is `Fn::result`. The
/// side operands are further inputs of the primitive, and may have any strides.
struct Prologue {
  std::array<Term, 12> storage = {};
  std::uint8_t term_count = 0;  ///< 0 if the input is read as it is
  std::uint8_t side_count = 0;

  constexpr std::span<const Term> terms() const { return {storage.data(), term_count}; }
};

/// One row of floats times constant weights. The row is first normalised, if `norm` is set, and then goes through the
/// prologue. The inputs are x [K]; the weights as `PackedMatMul` takes them, or else as floats [K, N]; and the
/// prologue's side operands, [K] or [1]. The result has N elements.
struct RowProduct : detail::Primitive {
  static constexpr const char* name = "row_product";
  static constexpr bool has_epilogue = true;
  static constexpr int min_inputs = 2;
  static constexpr int max_inputs = PackedMatMul::max_inputs + max_side_operands;

  std::optional<Normalize> norm;
  Prologue prologue;
  std::optional<PackedMatMul> packed;

  constexpr Layout layout(int input, detail::Types in) const {
    const bool side = input >= std::ssize(in) - prologue.side_count;
    return side || (input == 1 && !packed) ? Layout::strided : Layout::dense;
  }

  constexpr detail::Inferred infer(detail::Types in) const { return {in[0].dtype, {in[1].shape[packed ? 0 : 1]}}; }
};

/// `CachedAttention` for one token, whose queries and keys first go through the prologue, such as a rotation. The side
/// operands follow the inputs of `CachedAttention`.
struct TokenAttention : CachedAttention {
  static constexpr const char* name = "token_attention";
  static constexpr int max_inputs = CachedAttention::max_inputs + 2 * max_side_operands;

  /// Where the queries, or the keys, find their side operands.
  struct Sides {
    std::size_t input = 0;   ///< the index of the first among the inputs
    Shape shape;             ///< that they broadcast to
    std::int64_t first = 0;  ///< the element of that shape, in row-major order, that goes with the first of q or k
  };

  bool masked = false;
  Prologue prologue;
  Sides of_queries;
  Sides of_keys;

  constexpr detail::Inferred infer(detail::Types in) const { return CachedAttention::infer(in.first(masked ? 7 : 6)); }
};

}  // namespace nnrt::op
