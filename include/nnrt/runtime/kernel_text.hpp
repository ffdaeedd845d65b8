#pragma once

// Writes elementwise expressions and strided offsets as source text, for the backends that generate their kernels.
//
// OpenCL C and GLSL share C's operators and statements, so the structure of the text is decided here, once. A backend
// supplies the few words in which its language differs, as a small class that satisfies one of the two concepts below.

#include <concepts>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "nnrt/core/view.hpp"
#include "nnrt/ops/functions.hpp"

namespace nnrt::detail {

/// The axes of a view from `first` up to, not including, `last`.
constexpr View axes_of(const View& view, int first, int last) {
  return {view.dtype, view.shape.slice(first, last), view.strides.slice(first, last), view.offset};
}

/// How a backend writes arithmetic on an index. The number is a size or a stride, which the backend may write as a
/// literal or pass as an argument. `innermost` says that the stride is that of the last axis.
template <class S>
concept OffsetSpelling = requires(S spelling, std::string index, std::int64_t number, bool innermost) {
  { spelling.quotient(index, number) } -> std::same_as<std::string>;
  { spelling.modulo(index, number) } -> std::same_as<std::string>;
  { spelling.times(index, number, innermost) } -> std::same_as<std::string>;
};

/// Text for the offset, in elements, of the element of `view` whose row-major position is `index`. It leaves out the
/// view's own offset. Axes are merged where possible, and broadcast axes add nothing. For the shape [2, 3, 4] with the
/// strides [100, 0, 2], it is in effect
///
///     (0 + index / 12 * 100 + index % 4 * 2)
template <OffsetSpelling Spelling>
std::string offset_text(const View& view, std::string_view index, Spelling spelling) {
  const View merged = view.collapsed();
  std::string sum = "0";
  for (int axis = 0; axis < merged.shape.rank(); ++axis) {
    if (merged.strides[axis] == 0) continue;
    const bool innermost = axis == merged.shape.rank() - 1;
    std::string coordinate(index);
    if (!innermost) coordinate = spelling.quotient(coordinate, merged.shape.slice(axis + 1).elements());
    if (axis > 0) coordinate = spelling.modulo(coordinate, merged.shape[axis]);
    sum += " + " + spelling.times(coordinate, merged.strides[axis], innermost);
  }
  return "(" + sum + ")";
}

/// How a backend writes the parts of an expression. `from` is the type of a term's first argument.
///
///     constant(term)                   the value of a constant term
///     cast(term, from, argument)       the argument, converted to the term's type
///     call(term, from, arguments)      a function of ops/functions.hpp, on as many arguments as it takes
///     declare(term, name, value)       a statement that defines a variable. Narrow integers and booleans are computed
///                                      in a wider type, so it must bring such a value back into its type's range
template <class S>
concept ExpressionSpelling =
    requires(S spelling, Term term, DType from, std::string words, std::span<const std::string> arguments) {
      { spelling.constant(term) } -> std::same_as<std::string>;
      { spelling.cast(term, from, words) } -> std::same_as<std::string>;
      { spelling.call(term, from, arguments) } -> std::same_as<std::string>;
      { spelling.declare(term, words, words) } -> std::same_as<std::string>;
    };

/// Text for the value of one term of `expression`, in which term i is `ti`.
template <ExpressionSpelling Spelling>
std::string term_text(std::span<const Term> expression, const Term& term, Spelling& spelling) {
  if (term.fn == Fn::result) return "result";
  if (term.fn == Fn::operand) return text("side", term.args[0]);
  if (term.fn == Fn::constant) return spelling.constant(term);
  std::string arguments[] = {text("t", term.args[0]), text("t", term.args[1]), text("t", term.args[2])};
  // a + b and b + a get the same text, and so share a program.
  if ((term.fn == Fn::add || term.fn == Fn::mul) && term.args[0] > term.args[1]) std::swap(arguments[0], arguments[1]);
  if (term.fn == Fn::select) return text(arguments[0], " != 0 ? ", arguments[1], " : ", arguments[2]);
  const DType from = expression[term.args[0]].type;
  if (term.fn == Fn::cast) return spelling.cast(term, from, arguments[0]);
  return spelling.call(term, from, std::span(arguments, static_cast<std::size_t>(function_of(term.fn).arity)));
}

/// The body of a function that evaluates `expression` for one element. That function's parameters must be named
/// `result`, for what the primitive computed, and `side0`, `side1`, ... for the side operands. For `result + side0` the
/// body is in effect
///
///     float t0 = result;
///     float t1 = side0;
///     float t2 = add(t0, t1);
///     return t2;
template <ExpressionSpelling Spelling>
std::string expression_text(std::span<const Term> expression, Spelling spelling) {
  std::string body;
  for (std::size_t i = 0; i < expression.size(); ++i) {
    const std::string value = term_text(expression, expression[i], spelling);
    body += text("  ", spelling.declare(expression[i], text("t", i), value), "\n");
  }
  return text(body, "  return ", expression.empty() ? "result" : text("t", expression.size() - 1), ";\n");
}

}  // namespace nnrt::detail
