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
#include <string_view>

#include "nnrt/backends/gles/shader.hpp"
#include "nnrt/runtime/backend.hpp"
#include "nnrt/runtime/kernel_text.hpp"

namespace nnrt::detail::gles {

/// Why this backend cannot call the function `name` on arguments of type `from`; empty if it can. It looks for the
/// function's definition in functions.comp, so that no second list has to agree with that file.
inline Message refuse_function(std::string_view name, DType from) {
  const std::string definition = text(" fn_", name, "(", number_type(from), " ");
  if (source::functions.find(definition) != std::string_view::npos) return {};
  if (!is_float(from)) return Message::of("it has no ", name, " of ", from);
  return Message::of("it has no ", name, " of ", from, "; define fn_", name, "(float ...) in glsl/functions.comp");
}

/// Why this backend cannot evaluate an expression; empty if it can.
inline Message refuse_expression(std::span<const Term> expression) {
  for (const Term& term : expression) {
    if (term.type == f64 || term.type == u32) return Message::of("it has no ", term.type);
    if (term.fn <= Fn::operand) continue;
    const DType from = term.fn == Fn::constant ? term.type : expression[term.args[0]].type;
    if (from == i64 || term.type == i64) return Message::of("it has no arithmetic on i64");
    if (term.fn <= Fn::cast || term.fn == Fn::select) continue;
    if (const Message reason = refuse_function(function_of(term.fn).name, from)) return reason;
  }
  return {};
}

/// The words of an expression in GLSL, for `expression_text`.
struct TermSpelling {
  static std::string constant(const Term& term) {
    return is_float(term.type) ? literal(term.value.as<float>())
                               : text(static_cast<std::uint32_t>(term.value.integer), "u");
  }

  static std::string cast(const Term& term, DType from, const std::string& argument) {
    if (term.type == boolean) return text("fn_not_equal(", argument, is_float(from) ? ", 0.0)" : ", 0)");
    if (term.type == f16) return text("round_to_half(float(", argument, "))");
    return is_float(from) && !is_float(term.type) ? text("saturate_to_int(", argument, ")") : argument;
  }

  static std::string call(const Term& term, DType, std::span<const std::string> arguments) {
    std::string list;
    for (const std::string& argument : arguments) list += text(list.empty() ? "" : ", ", argument);
    return text("fn_", function_of(term.fn).name, "(", list, ")");
  }

  /// GLSL ES converts nothing implicitly, so the value goes through its type's constructor.
  static std::string declare(const Term& term, const std::string& name, std::string value) {
    const DType dtype = term.type;
    value = text(number_type(dtype), "(", value, ")");
    if (dtype == i8 || dtype == i16) value = text("bitfieldExtract(", value, ", 0, ", 8 * size_of(dtype), ")");
    if (dtype == u8 || dtype == u16) value += text(" & ", highest(dtype).integer);
    if (dtype == boolean) value = text("int(", value, " != 0)");
    return text(number_type(dtype), " ", name, " = ", value, ";");
  }
};

/// Defines `expression(result, side0, side1, ...)`, which evaluates the terms in order for one element.
inline void write_expression(Shader& shader, const Task& task) {
  std::string parameters;
  for (std::size_t i = 0; i < task.sides.size(); ++i)
    parameters += text(", ", number_type(task.sides[i].dtype), " side", i);
  shader.line(number_type(task.output.dtype), " expression(float result", parameters, ") {\n",
              expression_text(task.epilogue, TermSpelling{}), "}");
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
