#pragma once

// Generates a kernel's epilogue as OpenCL C. The epilogue is the elementwise work that is fused after a primitive, such
// as a bias, an activation or a residual addition. It is an expression (a list of `Term`s) of the primitive's result
// and of side operands, which are further tensors broadcast to the output's shape, or tables of bytes.
//
// A kernel knows nothing of the expression, the side operands or the output's strides. It sees its output as a matrix,
// and hands over LANES adjacent columns of one row at a time:
//
//     kernel --Result--> epilogue(row, column, result) --Outcome--> store(row, column, outcome) --> output
//                            ^ loads the side operands
//
// Kernels call these two functions through APPLY_EPILOGUE, STORE and EMIT of common.cl. `column` must be a multiple of
// LANES, and both it and `row` must lie inside the matrix. Only the later lanes of a row's last vector may lie outside:
// their loads are clamped and their stores are skipped.
//
// For result + bias in two lanes, the generated code is in outline:
//
//     typedef float2 Result;
//     typedef float2 Outcome;
//     float epilogue_formula0(float a, float b, float c) { return a + b; }     one for each use of a function
//     float epilogue_expression(float result, float side0) { ... }             the terms t0, t1, ... for one lane
//     #define epilogue_side0(column) ...                                       the address of an element of the bias
//     float2 epilogue(int row, int column, float2 result) { ... }              loads side0, and evaluates each lane
//     #define OUTPUT(column) ...                                               the address of an element of the output
//     void store(int row, int column, Outcome outcome) { ... }
//
// Addresses, strides and the expression's constants come from `Launch::parameter`, so layers that differ only in those
// values can share a program. They reach the generated functions through GENERATED_PARAMS, which the outline omits.
//
// The kernel also gets these macros: LANES; SUM_TYPE, the type of one lane of a Result; INTEGER, which is 1 if that is
// an integer type and else 0; and TO_RESULT, which converts a vector to a Result.

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "nnrt/backends/opencl/kernels/launch.hpp"
#include "nnrt/runtime/kernel_text.hpp"

namespace nnrt::detail::opencl {

/// What the generator needs to know: the expression, its side operands, and where its value is stored.
struct EpilogueSpec {
  View output;
  Pointer target = {};                ///< the memory of `output`; by default the task's output
  std::vector<Term> expression = {};  ///< empty if the result is stored as it is
  std::vector<View> sides = {};       ///< each has the shape of `output`
  std::size_t first_side = 0;         ///< the index of `sides[0]` among the task's operands

  static EpilogueSpec of(const Task& task) { return {task.output, {}, task.epilogue, task.sides, task.inputs.size()}; }

  /// A prologue that gives `values`. Its side operands are the task's inputs from `first_side` on.
  static EpilogueSpec of(const op::Prologue& prologue, const Task& task, const View& values, std::size_t first_side) {
    EpilogueSpec spec{values, {}, {prologue.terms().begin(), prologue.terms().end()}, {}, first_side};
    for (const View& side : std::span(task.inputs).subspan(first_side, prologue.side_count))
      spec.sides.push_back(side.broadcast_to(values.shape));
    return spec;
  }

  /// A copy with `f` applied to the view of the output and of each side operand, to reshape or permute them together.
  template <class F>
  EpilogueSpec transformed(F f) const {
    EpilogueSpec epilogue = *this;
    epilogue.output = f(output);
    std::ranges::transform(sides, epilogue.sides.begin(), f);
    return epilogue;
  }
};

/// The words of an expression in OpenCL C, for `expression_text`. Constants become generated arguments of `launch`.
struct TermSpelling {
  Launch& launch;
  std::string& code;       ///< receives a helper function for each call
  int& formulas;           ///< counts those helpers, to give each a name of its own
  std::string_view owner;  ///< the start of their names
  bool quick;              ///< the activations of ptx.cl are there, and accurate enough
  std::size_t first_side;  ///< as in `EpilogueSpec`

  std::string constant(const Term& term) const { return launch.parameter(term.type, term.value); }

  static std::string cast(const Term& term, DType from, const std::string& argument) {
    if (term.type == boolean) return argument + " != 0";
    if (term.type == f16) return text("widen(narrow(", argument, "))");
    // Some drivers saturate NaN to the least integer, though the specification says 0.
    if (is_float(from) && !is_float(term.type))
      return text("isnan(", argument, ") ? 0 : convert_", number_type(term.type), "_sat(", argument, ")");
    return text("convert_", number_type(term.type), "(", argument, ")");
  }

  /// A formula in ops/functions.hpp calls its arguments a, b and c, so it is wrapped in a function with those
  /// parameters.
  std::string call(const Term& term, DType from, std::span<const std::string> arguments) const {
    if (term.fn == Fn::look_up) {
      const Pointer table = Pointer::to_operand(first_side + term.args[1]);
      return text(launch.parameter(table, term.type, false, false), "[", arguments[0], " & 255]");
    }
    const FunctionInfo& function = function_of(term.fn);
    if (quick && (term.fn == Fn::sigmoid || term.fn == Fn::silu || term.fn == Fn::gelu || term.fn == Fn::gelu_tanh))
      return text("quick_", function.name, "(", arguments[0], ")");
    const std::string name = text(owner, "_formula", formulas++);
    const std::string type = number_type(from);
    code += text("INLINE ", number_type(term.type), " ", name, "(", type, " a, ", type, " b, ", type, " c) {\n");
    if (!is_float(from)) code += text("  typedef ", type, " T;\n  typedef u", type, " U;\n");
    code += text("  return ", is_float(from) ? function.real_formula : function.integer_formula, ";\n}\n");
    const auto argument = [&](std::size_t i) { return i < arguments.size() ? arguments[i] : "0"; };
    return text(name, "(", argument(0), ", ", argument(1), ", ", argument(2), ")");
  }

  static std::string declare(const Term& term, const std::string& name, std::string value) {
    if (!is_float(term.type) && term.type != compute_type(term.type) && term.fn >= Fn::constant) {
      value = term.type == boolean ? text("(", value, ") != 0") : text("(", stored_type(term.type), ")(", value, ")");
    }
    return text("const ", number_type(term.type), " ", name, " = ", value, ";");
  }
};

/// Adds the generated code, and the arguments that it needs, to a launch. The output's axes before `split` form the
/// rows of the matrix, and the rest form its columns. The kernel gives `lanes` results at a time, in the compute type
/// of `result`.
class EpilogueWriter {
 public:
  EpilogueWriter(Launch& launch, const EpilogueSpec& epilogue, int split, int lanes, DType result)
      : launch_(launch), epilogue_(epilogue), split_(split), lanes_(lanes), result_(result) {
    const std::int64_t columns = epilogue_.output.shape.slice(split_).elements();
    if (columns % lanes_ != 0) last_column_ = launch_.parameter(i32, columns - 1);
  }

  /// Generates all that the top of this file lists. `in_place` says that the output may be one of the side operands, so
  /// that no pointer may be `restrict`.
  void write(bool in_place) {
    launch_.define("LANES", lanes_).define("INTEGER", is_float(result_) ? 0 : 1);
    launch_.define("SUM_TYPE", number_type(result_)).define("TO_RESULT", "convert_", number_type(result_, lanes_));
    code_ = text("typedef ", number_type(result_, lanes_), " Result;\ntypedef ", number_type(outcome(), lanes_),
                 " Outcome;\n");
    write_function("epilogue", in_place);
    write_store(in_place);
    launch_.generated(code_);
  }

  /// Generates only the function that evaluates the expression, under `name`, with no store. It is for a value that the
  /// kernel goes on computing with, as in a prologue, or between the two halves of a separable convolution.
  void write_as(std::string_view name) {
    write_function(name, false);
    launch_.generated(code_);
  }

 private:
  /// How the lanes of a vector lie in one tensor, which decides between one vector access and an access for each lane.
  struct Access {
    std::string row;          ///< OpenCL C for a pointer to the row's first element
    View columns;             ///< the axes that form the columns, merged where possible
    bool contiguous = false;  ///< the lanes are adjacent in memory
    bool repeated = false;    ///< all lanes are the same element, as when the tensor is broadcast along the row
    bool aligned = false;     ///< a vector may be accessed through a pointer cast
  };

  /// The type of the expression's value.
  DType outcome() const { return epilogue_.expression.empty() ? result_ : epilogue_.expression.back().type; }

  /// The side operands that are loaded for each element, which is all but the tables.
  std::vector<std::size_t> loaded_sides() const {
    std::vector<std::size_t> found;
    for (std::size_t i = 0; i < epilogue_.sides.size(); ++i) {
      if (!is_table(epilogue_.expression, i)) found.push_back(i);
    }
    return found;
  }

  /// Passes a tensor as a generated argument, and works out how to address it.
  Access access(const View& view, const Pointer& pointer, bool writes, bool aliased) {
    Access found{launch_.parameter(pointer, view.dtype, writes, aliased),
                 axes_of(view, split_, view.shape.rank()).collapsed()};
    const View rows = axes_of(view, 0, split_);
    // A single row would need no offset. It gets the same text as several rows, so that a larger batch needs no new
    // program.
    const bool single = rows.shape.elements() == 1 &&
                        std::ranges::any_of(rows.strides, [](std::int64_t stride) { return stride != 0; });
    found.row += single ? " + (0 + row * " + launch_.parameter(i32, 0) + ")" : " + " + launch_.offset_in(rows, "row");
    const View& columns = found.columns;
    const bool whole = columns.columns() % lanes_ == 0;
    found.repeated = std::ranges::all_of(columns.strides, [](std::int64_t stride) { return stride == 0; }) ||
                     (whole && columns.strides[-1] == 0);
    found.contiguous = lanes_ == 1 || (whole && columns.strides[-1] == 1);
    found.aligned = launch_.casts() && is_aligned({view.dtype, rows.collapsed().shape + columns.shape,
                                                   rows.collapsed().strides + columns.strides, view.offset},
                                                  lanes_);
    return found;
  }

  /// Defines the macro `name(column)` as a pointer to that column of the row.
  void write_locator(std::string_view name, const Access& operand) {
    code_ += text("#define ", name, "(column) (", operand.row, " + ",
                  launch_.offset_in(operand.columns, "(column)", true), ")\n");
  }

  /// Defines the function `<owner>_expression`, which evaluates the terms in order for one lane.
  void write_expression(std::string_view owner) {
    code_ += "#if !defined(FUNCTION_HELPERS) && !defined(NO_INT64)\n#define FUNCTION_HELPERS\n";
    code_ += "typedef long L;\ntypedef ulong UL;\n";
#define NNRT_HELPER(...) code_ += "INLINE " #__VA_ARGS__ "\n";
    NNRT_FUNCTION_HELPERS(NNRT_HELPER)
#undef NNRT_HELPER
    code_ += "#endif\n";
    const bool quick = launch_.has_ptx() && epilogue_.output.dtype == f16;
    const std::string body = expression_text(
        epilogue_.expression, TermSpelling{launch_, code_, formulas_, owner, quick, epilogue_.first_side});
    code_ += text("INLINE ", number_type(outcome()), " ", owner, "_expression(", number_type(result_), " result");
    for (const std::size_t i : loaded_sides()) code_ += text(", ", number_type(epilogue_.sides[i].dtype), " side", i);
    code_ += text(" GENERATED_PARAMS) {\n", body, "}\n");
  }

  /// The texts `f(0)`, `f(1)`, ... for all lanes, separated by commas.
  template <class F>
  std::string each_lane(F f) const {
    std::string list;
    for (int lane = 0; lane < lanes_; ++lane) list += text(lane == 0 ? "" : ", ", f(lane));
    return list;
  }

  /// Defines `name(row, column, result)`, which loads a vector of each side operand and evaluates the expression by
  /// lanes.
  void write_function(std::string_view name, bool aliased) {
    if (!epilogue_.expression.empty()) write_expression(name);
    std::string body;
    for (const std::size_t i : loaded_sides()) {
      const DType dtype = epilogue_.sides[i].dtype;
      const Access side = access(epilogue_.sides[i], Pointer::to_operand(epilogue_.first_side + i), false, aliased);
      const std::string at = text(name, "_side", i);
      write_locator(at, side);
      const auto one = [&](int lane) {
        const std::string column = text("column + ", lane);
        return load(dtype, 1, true,
                    text(at, "(", last_column_.empty() ? column : text("min(", column, ", ", last_column_, ")"), ")"));
      };
      const std::string vector = number_type(dtype, lanes_);
      const std::string value = side.repeated     ? one(0)
                                : side.contiguous ? load(dtype, lanes_, side.aligned, at + "(column)")
                                                  : each_lane(one);
      body += text("  const ", vector, " side", i, " = (", vector, ")(", value, ");\n");
    }
    const auto call = [&](int lane) {
      std::string arguments = lane_of("result", lanes_, lane);
      for (const std::size_t i : loaded_sides()) arguments += ", " + lane_of(text("side", i), lanes_, lane);
      return text(name, "_expression(", arguments, " GENERATED_ARGS)");
    };
    const std::string vector = number_type(outcome(), lanes_);
    code_ += text("INLINE ", vector, " ", name, "(int row, int column, ", number_type(result_, lanes_),
                  " result GENERATED_PARAMS) {\n", body, "  return (", vector, ")(",
                  epilogue_.expression.empty() ? "result" : each_lane(call), ");\n}\n");
  }

  /// Defines `store(row, column, outcome)`, which converts to the output's stored type and writes.
  void write_store(bool aliased) {
    const DType dtype = epilogue_.output.dtype;
    const Access output = access(epilogue_.output, epilogue_.target, true, aliased);
    write_locator("OUTPUT", output);
    code_ += "INLINE void store(int row, int column, Outcome outcome GENERATED_PARAMS) {\n";
    if (output.contiguous) code_ += text("  ", store(dtype, lanes_, output.aligned, "OUTPUT(column)", "outcome"), "\n");
    for (int lane = 0; !output.contiguous && lane < lanes_; ++lane) {
      code_ += text("  ", last_column_.empty() ? "" : text("if (column + ", lane, " <= ", last_column_, ") "),
                    store(dtype, 1, true, text("OUTPUT(column + ", lane, ")"), lane_of("outcome", lanes_, lane)), "\n");
    }
    code_ += "}\n";
  }

  Launch& launch_;
  const EpilogueSpec& epilogue_;
  int split_;
  int lanes_;
  DType result_;
  std::string last_column_;  ///< text that reads the last column's index; empty if rows are whole vectors
  std::string code_;
  int formulas_ = 0;
};

/// Generates the epilogue of `launch`, and returns the launch. See `EpilogueWriter` for the parameters.
inline Launch& add_epilogue(Launch& launch, const EpilogueSpec& epilogue, int split, int lanes, DType result,
                            bool in_place = false) {
  EpilogueWriter(launch, epilogue, split, lanes, result).write(in_place);
  return launch;
}

}  // namespace nnrt::detail::opencl
