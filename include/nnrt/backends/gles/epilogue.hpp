#pragma once

// Generates a shader's epilogue as GLSL. The epilogue is the elementwise work that is fused after a primitive: an
// expression (a list of `Term`s) of the primitive's result and of side operands, which are further tensors broadcast to
// the output's shape.
//
// A shader hands each result to a generated function, and need not know the expression or the output's strides:
//
//     emit(index, result)           one element, by its row-major index
//     emit4(row, column, result)    four adjacent columns
//
// Both load the side operands, call `expression` for each element, and store. The expression's functions are those of
// functions.comp, and its constants are literals in the text.

#include <algorithm>
#include <span>
#include <string>

#include "nnrt/backends/gles/shader.hpp"
#include "nnrt/runtime/backend.hpp"

namespace nnrt::detail::gles {

/// Why this backend cannot evaluate an expression; empty if it can.
inline Message refuse_expression(std::span<const Term> expression) {
  constexpr Fn on_integers[] = {Fn::equal, Fn::not_equal, Fn::less, Fn::less_equal, Fn::add,    Fn::sub,
                                Fn::mul,   Fn::min,       Fn::max,  Fn::bit_and,    Fn::bit_or, Fn::bit_xor};
  for (const Term& term : expression) {
    if (term.type == f64 || term.type == u32) return Message::of("it has no ", term.type);
    if (term.fn <= Fn::operand) continue;
    const DType from = term.fn == Fn::constant ? term.type : expression[term.args[0]].type;
    if (from == i64 || term.type == i64) return Message::of("it has no arithmetic on i64");
    if (term.fn > Fn::select && !is_float(from) && std::ranges::count(on_integers, term.fn) == 0) {
      return Message::of("it has no ", function_of(term.fn).name, " of ", from);
    }
  }
  return {};
}

/// Returns GLSL for the value of one term, in which term i is `ti` and side operand i is `si`.
inline std::string term_value(std::span<const Term> expression, const Term& term) {
  const auto argument = [&](int i) { return text("t", term.args[i]); };
  switch (term.fn) {
    case Fn::result: return "result";
    case Fn::operand: return text("s", term.args[0]);
    case Fn::constant:
      return is_float(term.type) ? literal(term.value.as<float>())
                                 : text(static_cast<std::uint32_t>(term.value.integer), "u");
    case Fn::select: return text(argument(0), " != 0 ? ", argument(1), " : ", argument(2));
    case Fn::cast: {
      const bool real = is_float(expression[term.args[0]].type);
      if (term.type == boolean) return text("fn_not_equal(", argument(0), real ? ", 0.0)" : ", 0)");
      if (term.type == f16) return text("round_to_half(float(", argument(0), "))");
      return real && !is_float(term.type) ? text("saturate_to_int(", argument(0), ")") : argument(0);
    }
    default: break;
  }
  const FunctionInfo& function = function_of(term.fn);
  return text("fn_", function.name, "(", argument(0), function.arity > 1 ? ", " + argument(1) : "", ")");
}

/// Defines `expression(result, sides...)`, which evaluates the terms in order for one element. Narrow integers are
/// computed as int, and wrapped to their own range after each term.
inline void write_expression(Shader& shader, const Task& task) {
  std::string parameters;
  for (std::size_t i = 0; i < task.sides.size(); ++i)
    parameters += text(", ", number_type(task.sides[i].dtype), " s", i);
  shader.line(number_type(task.output.dtype), " expression(float result", parameters, ") {");
  for (std::size_t i = 0; i < task.epilogue.size(); ++i) {
    const DType dtype = task.epilogue[i].type;
    std::string value = text(number_type(dtype), "(", term_value(task.epilogue, task.epilogue[i]), ")");
    if (dtype == i8 || dtype == i16) value = text("bitfieldExtract(", value, ", 0, ", 8 * size_of(dtype), ")");
    if (dtype == u8 || dtype == u16) value += text(" & ", highest(dtype).integer);
    if (dtype == boolean) value = text("int(", value, " != 0)");
    shader.line("  ", number_type(dtype), " t", i, " = ", value, ";");
  }
  shader.line("  return ", task.epilogue.empty() ? "result" : text("t", task.epilogue.size() - 1), ";\n}");
}

/// Whether the epilogue can work on vec4s: the output must take aligned vector stores, and all side operands be floats.
inline bool can_vectorize_epilogue(const Task& task) {
  return has_vectors(task.output) && std::ranges::all_of(task.sides, is_float, &View::dtype);
}

/// Defines what both forms of the epilogue need: ROWS, COLUMNS and `expression`.
inline void begin_epilogue(Shader& shader, const Task& task) {
  shader.define("ROWS", task.output.rows()).define("COLUMNS", task.output.columns());
  write_expression(shader, task);
}

/// Binds the side operands and the output, and defines `emit`. The primitive's inputs must be bound already, since
/// bindings follow the order of the task's operands.
inline void add_scalar_epilogue(Shader& shader, const Task& task) {
  begin_epilogue(shader, task);
  std::string arguments;
  for (std::size_t i = 0; i < task.sides.size(); ++i) {
    shader.reads(text("side", i), task.sides[i]);
    arguments += text(", side", i, "(", offset_in(task.sides[i], "index"), ")");
  }
  shader.writes(task.output, false);
  shader.line("void emit(int index, float result) { store(", offset_in(task.output, "index"), ", expression(result",
              arguments, ")); }");
}

/// The same for a shader that calls `emit4`. Where vectors are not possible, that calls `emit` for each column.
inline void add_vector_epilogue(Shader& shader, const Task& task) {
  constexpr std::string_view head = "void emit4(int row, int column, vec4 result) {\n";
  if (!can_vectorize_epilogue(task)) {
    add_scalar_epilogue(shader, task);
    shader.line(head,
                "  for (int i = 0; i < min(4, COLUMNS - column); ++i) emit(row * COLUMNS + column + i, result[i]);\n}");
    return;
  }
  begin_epilogue(shader, task);
  std::string loads;
  std::string arguments;
  for (std::size_t i = 0; i < task.sides.size(); ++i) {
    shader.reads_vectors(text("side", i, "x"), task.sides[i]);
    loads += text("  vec4 s", i, " = side", i, "x4(", offset_in(leading(task.sides[i], 1), "row"), ", column);\n");
    arguments += text(", s", i, "[i]");
  }
  shader.writes(task.output, true);
  shader.line(head, loads, "  for (int i = 0; i < 4; ++i) result[i] = expression(result[i]", arguments, ");\n  store(",
              offset_in(leading(task.output, 1), "row"), " + column, result);\n}");
}

}  // namespace nnrt::detail::gles
