#pragma once

#include <initializer_list>

#include "nnrt/graph/graph.hpp"

// Elementwise layers: arithmetic, comparisons, casts and activations. Each function adds a node of its own, and a pass
// later fuses chains of them into one expression.

namespace nnrt {

/// An argument of an elementwise layer: a value, or a number that takes the type of the values beside it.
struct Argument {
  Value value;
  Scalar number;

  constexpr Argument(Value given) : value(given) {}
  constexpr Argument(Scalar given) : number(given) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  constexpr Argument(T given) : number(given) {}
};

namespace detail {

/// One node that applies `fn` to broadcast `arguments`. Numbers among them have the type `common`.
constexpr Value function_node(Graph& graph, Fn fn, DType result, DType common,
                              std::initializer_list<Argument> arguments) {
  Term terms[4];
  Value sides[3];
  Term call{fn, result};
  std::uint8_t count = 0;
  std::uint8_t side_count = 0;
  Shape shape;
  for (const auto& [value, number] : arguments) {
    terms[count] = {Fn::constant, common, {}, number};
    if (value) {
      if (value.graph != &graph) return graph.fail("an operand belongs to another graph");
      const TensorType& type = graph[value.id].type;
      const auto both = broadcast_shapes(shape, type.shape);
      if (!both)
        return graph.fail("shapes do not broadcast: ", shape, " and ", type.shape, " in ", function_of(fn).name);
      shape = *both;
      if (const auto repeated = value.scalar()) {
        terms[count] = {Fn::constant, type.dtype, {}, *repeated};
      } else {
        terms[count] = {Fn::operand, type.dtype, {side_count}};
        sides[side_count++] = value;
      }
    }
    call.args[count] = count;
    ++count;
  }
  terms[count] = call;
  return graph.add_like({op::Elementwise{}, {result, shape}}, {sides, side_count}, {terms, count + 1U});
}

}  // namespace detail

/// Any row of the table of functions, on arguments of one type that broadcast together.
constexpr Value apply(Fn fn, std::initializer_list<Argument> arguments) {
  const FunctionInfo& function = function_of(fn);
  Value first;
  for (const Argument& argument : arguments) {
    if (!first) first = argument.value;
    if (argument.value && argument.value.dtype() != first.dtype()) {
      return first.graph->fail("types differ: ", first.dtype(), " and ", argument.value.dtype(), " in ", function.name);
    }
  }
  Graph& graph = detail::graph_of(first);
  const DType dtype = first.dtype();
  if (fn <= Fn::select || static_cast<int>(arguments.size()) != function.arity) {
    return graph.fail(function.name, " cannot be applied to ", arguments.size(), " arguments");
  }
  if (function.domain == (is_float(dtype) ? FunctionInfo::integer : FunctionInfo::real)) {
    return graph.fail(function.name, " is not defined for ", dtype);
  }
  if (function.domain == FunctionInfo::bits) {
    if (dtype != f32 && dtype != i32) return graph.fail(function.name, " is not defined for ", dtype);
    return detail::function_node(graph, fn, dtype == f32 ? i32 : f32, dtype, arguments);
  }
  return detail::function_node(graph, fn, function.domain == FunctionInfo::test ? boolean : dtype, dtype, arguments);
}

/// Converts as `convert` does.
constexpr Value cast(Value x, DType dtype) {
  return x.dtype() == dtype ? x : detail::function_node(*x.graph, Fn::cast, dtype, dtype, {x});
}

/// `yes` where `condition` holds, and `no` elsewhere. Two numbers give f32.
constexpr Value where(Value condition, Argument yes, Argument no) {
  Graph& graph = detail::graph_of(condition);
  const DType dtype = yes.value ? yes.value.dtype() : no.value ? no.value.dtype() : f32;
  if (condition.dtype() != boolean) return graph.fail("the condition of where is ", condition.dtype(), ", not bool");
  if (no.value && no.value.dtype() != dtype) return graph.fail("types differ: ", dtype, " and ", no.value.dtype());
  return detail::function_node(graph, Fn::select, dtype, dtype, {condition, yes, no});
}

constexpr Value operator-(Value x) { return apply(Fn::neg, {x}); }
constexpr Value operator+(Argument a, Argument b) { return apply(Fn::add, {a, b}); }
constexpr Value operator-(Argument a, Argument b) { return apply(Fn::sub, {a, b}); }
constexpr Value operator*(Argument a, Argument b) { return apply(Fn::mul, {a, b}); }
/// Integers truncate.
constexpr Value operator/(Argument a, Argument b) { return apply(Fn::div, {a, b}); }

constexpr Value floor_div(Argument a, Argument b) { return apply(Fn::floor_div, {a, b}); }
/// The remainder with the sign of `b`.
constexpr Value floor_mod(Argument a, Argument b) { return apply(Fn::floor_mod, {a, b}); }
constexpr Value pow(Argument a, Argument b) { return apply(Fn::pow, {a, b}); }
constexpr Value minimum(Argument a, Argument b) { return apply(Fn::min, {a, b}); }
constexpr Value maximum(Argument a, Argument b) { return apply(Fn::max, {a, b}); }
constexpr Value clamp(Value x, Argument low, Argument high) { return minimum(maximum(x, low), high); }
constexpr Value square(Value x) { return x * x; }
constexpr Value squared_difference(Argument a, Argument b) { return square(a - b); }

constexpr Value equal(Argument a, Argument b) { return apply(Fn::equal, {a, b}); }
constexpr Value not_equal(Argument a, Argument b) { return apply(Fn::not_equal, {a, b}); }
constexpr Value less(Argument a, Argument b) { return apply(Fn::less, {a, b}); }
constexpr Value less_equal(Argument a, Argument b) { return apply(Fn::less_equal, {a, b}); }
constexpr Value greater(Argument a, Argument b) { return less(b, a); }
constexpr Value greater_equal(Argument a, Argument b) { return less_equal(b, a); }
constexpr Value is_nan(Value x) { return apply(Fn::is_nan, {x}); }

constexpr Value logical_and(Value a, Value b) { return apply(Fn::bit_and, {cast(a, boolean), cast(b, boolean)}); }
constexpr Value logical_or(Value a, Value b) { return apply(Fn::bit_or, {cast(a, boolean), cast(b, boolean)}); }
constexpr Value logical_not(Value x) { return equal(x, 0); }

constexpr Value abs(Value x) { return apply(Fn::abs, {x}); }
constexpr Value sign(Value x) { return apply(Fn::sign, {x}); }
constexpr Value floor(Value x) { return apply(Fn::floor, {x}); }
constexpr Value ceil(Value x) { return apply(Fn::ceil, {x}); }
/// Ties go to even.
constexpr Value round(Value x) { return apply(Fn::round, {x}); }
constexpr Value sqrt(Value x) { return apply(Fn::sqrt, {x}); }
constexpr Value rsqrt(Value x) { return apply(Fn::rsqrt, {x}); }
constexpr Value exp(Value x) { return apply(Fn::exp, {x}); }
constexpr Value log(Value x) { return apply(Fn::log, {x}); }
constexpr Value sin(Value x) { return apply(Fn::sin, {x}); }
constexpr Value cos(Value x) { return apply(Fn::cos, {x}); }
constexpr Value erf(Value x) { return apply(Fn::erf, {x}); }

constexpr Value relu(Value x) { return maximum(x, 0); }
constexpr Value bounded_relu(Value x, float high = 6) { return clamp(x, 0, high); }
constexpr Value prelu(Value x, Argument slope) { return apply(Fn::prelu, {x, slope}); }
constexpr Value leaky_relu(Value x, float slope = 0.01F) { return prelu(x, slope); }
constexpr Value elu(Value x, float alpha = 1) { return where(less(x, 0), (exp(x) - 1) * alpha, x); }
constexpr Value linear(Value x, float scale, float shift) { return x * scale + shift; }
constexpr Value sigmoid(Value x) { return apply(Fn::sigmoid, {x}); }
constexpr Value tanh(Value x) { return apply(Fn::tanh, {x}); }
/// a * tanh(b * x).
constexpr Value tanh(Value x, float a, float b) { return tanh(x * b) * a; }
constexpr Value softplus(Value x) { return apply(Fn::softplus, {x}); }
constexpr Value silu(Value x) { return apply(Fn::silu, {x}); }
constexpr Value hard_sigmoid(Value x, float alpha, float beta) { return clamp(linear(x, alpha, beta), 0, 1); }
constexpr Value hard_swish(Value x) { return apply(Fn::hard_swish, {x}); }
constexpr Value gelu(Value x) { return apply(Fn::gelu, {x}); }
constexpr Value gelu_tanh(Value x) { return apply(Fn::gelu_tanh, {x}); }

}  // namespace nnrt
