#pragma once

#include <array>
#include <string_view>
#include <type_traits>
#include <variant>

#include "nnrt/ops/forward.hpp"
#include "nnrt/ops/functions.hpp"
#include "nnrt/ops/image.hpp"
#include "nnrt/ops/movement.hpp"
#include "nnrt/ops/products.hpp"
#include "nnrt/ops/recurrent.hpp"
#include "nnrt/ops/reductions.hpp"
#include "nnrt/ops/single_token.hpp"

// The list of all primitives, as the variant `Op`.

/// The primitives that every layer is lowered to. Images are channels-last.
namespace nnrt::op {

/// A node that has only an expression. Its side operands and its output may have any strides.
struct Elementwise : detail::Primitive {
  static constexpr const char* name = "elementwise";
  static constexpr bool has_epilogue = true;
};

/// A user's operator, on dense tensors. Each backend that is to run it is given its code under `key`.
struct Custom : detail::Primitive {
  static constexpr const char* name = "custom";
  static constexpr int max_inputs = 16;

  std::array<char, 64> key = {};  ///< ends at the first zero
  TensorType result;
  std::array<float, 8> attributes = {};

  constexpr detail::Inferred infer(detail::Types) const { return result; }
};

/// Data that is not computed.
struct Source : detail::Primitive {
  static constexpr const char* name = "source";

  enum Kind : std::uint8_t {
    input,      ///< given for each run
    parameter,  ///< one of the weights, named by the node's label
    literal,    ///< bytes in the graph itself, from `offset`
  };
  Kind kind = input;
  std::size_t offset = 0;
};

}  // namespace nnrt::op

namespace nnrt {

static_assert(std::is_trivially_copyable_v<Op>, "clang's constant evaluator is too slow on anything else");

namespace detail {

template <class Variant>
struct OpTable;
template <class... Ops>
struct OpTable<std::variant<Ops...>> {
  static constexpr const char* names[sizeof...(Ops)] = {Ops::name...};
  static constexpr bool has_epilogue[sizeof...(Ops)] = {Ops::has_epilogue...};
  template <class T>
  static constexpr std::size_t index = [] {
    std::size_t i = 0;
    (void)((!std::is_same_v<T, Ops> && (++i, true)) && ...);
    return i;
  }();
};

template <class T>
inline constexpr std::size_t op_index = OpTable<Op>::index<T>;

constexpr bool has_epilogue(const Op& op) { return OpTable<Op>::has_epilogue[op.index()]; }

}  // namespace detail

/// The primitive's name, as messages and profiles show it.
constexpr std::string_view name_of(const Op& op) { return detail::OpTable<Op>::names[op.index()]; }

}  // namespace nnrt
