#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "nnrt/backends/opencl/launch.hpp"

// Generates the end of a kernel: the fused expression, the loads of its side operands and the store.

namespace nnrt::detail::opencl {

/// Where a kernel's results go, and what is done to them on the way.
struct EpilogueSpec {
  View output;
  Pointer target = {};
  std::vector<Term> expression = {};
  std::vector<View> sides = {};
  std::size_t first_side = 0;  ///< among the task's operands

  static EpilogueSpec of(const Task& task) { return {task.output, {}, task.epilogue, task.sides, task.inputs.size()}; }

  template <class F>
  EpilogueSpec transformed(F f) const {
    EpilogueSpec epilogue = *this;
    epilogue.output = f(output);
    std::ranges::transform(sides, epilogue.sides.begin(), f);
    return epilogue;
  }
};

/// The axes of a view from `first` up to, not including, `last`.
inline View axes_of(const View& view, int first, int last) {
  return {view.dtype, view.shape.slice(first, last), view.strides.slice(first, last), view.offset};
}

/// Writes `epilogue` and `store` for a kernel that sees the output as a matrix: the axes before `split` are its rows.
class EpilogueWriter {
 public:
  EpilogueWriter(Launch& launch, const EpilogueSpec& epilogue, int split, int lanes, DType result)
      : launch_(launch), epilogue_(epilogue), split_(split), lanes_(lanes), result_(result) {
    const std::int64_t columns = epilogue_.output.shape.slice(split_).elements();
    if (columns % lanes_ != 0) last_column_ = launch_.parameter(i32, columns - 1);
  }

  /// `in_place` says that the output may be one of the sides.
  void write(bool in_place) {
    launch_.define("LANES", lanes_).define("INTEGER", is_float(result_) ? 0 : 1);
    launch_.define("SUM_TYPE", number_type(result_)).define("TO_RESULT", "convert_", number_type(result_, lanes_));
    code_ = text("typedef ", number_type(result_, lanes_), " Result;\ntypedef ", number_type(outcome(), lanes_),
                 " Outcome;\n");
    write_function("epilogue", in_place);
    write_store(in_place);
    launch_.generated(code_);
  }

  /// Only the function that `epilogue` would be, under another name: for a value that the kernel goes on with.
  void write_as(std::string_view name) {
    write_function(name, false);
    launch_.generated(code_);
  }

 private:
  /// How the lanes of a vector lie in one operand.
  struct Access {
    std::string row;  ///< a pointer to the row's first element
    View columns;
    bool contiguous = false;
    bool repeated = false;
    bool aligned = false;
  };

  DType outcome() const { return epilogue_.expression.empty() ? result_ : epilogue_.expression.back().type; }

  Access access(const View& view, const Pointer& pointer, bool writes, bool aliased) {
    Access found{launch_.parameter(pointer, view.dtype, writes, aliased),
                 axes_of(view, split_, view.shape.rank()).collapsed()};
    const View rows = axes_of(view, 0, split_);
    // A single row is spelt like several, so that a larger batch needs no new program.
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

  std::string term_value(std::string_view owner, const Term& term) {
    const auto argument = [&](int i) { return text("t", term.args[i]); };
    const DType from = epilogue_.expression[term.args[0] % epilogue_.expression.size()].type;
    switch (term.fn) {
      case Fn::result: return "result";
      case Fn::operand: return text("side", term.args[0]);
      case Fn::constant: return launch_.parameter(term.type, term.value);
      case Fn::select: return text(argument(0), " != 0 ? ", argument(1), " : ", argument(2));
      case Fn::cast:
        if (term.type == boolean) return argument(0) + " != 0";
        if (term.type == f16) return text("widen(narrow(", argument(0), "))");
        // Some drivers saturate NaN to the least integer, though the specification says 0.
        if (is_float(from) && !is_float(term.type))
          return text("isnan(", argument(0), ") ? 0 : convert_", number_type(term.type), "_sat(", argument(0), ")");
        return text("convert_", number_type(term.type), "(", argument(0), ")");
      default: break;
    }
    // Each use is a function of its own, whose parameters are the formula's a, b and c.
    const FunctionInfo& function = function_of(term.fn);
    const std::string name = text(owner, "_formula", formulas_++);
    const std::string type = number_type(from);
    code_ += text("INLINE ", number_type(term.type), " ", name, "(", type, " a, ", type, " b, ", type, " c) {\n");
    if (!is_float(from)) code_ += text("  typedef ", type, " T;\n  typedef u", type, " U;\n");
    code_ += text("  return ", is_float(from) ? function.real_formula : function.integer_formula, ";\n}\n");
    return text(name, "(", argument(0), ", ", function.arity > 1 ? argument(1) : "0", ", ",
                function.arity > 2 ? argument(2) : "0", ")");
  }

  void write_expression(std::string_view owner) {
    code_ += "#ifndef FUNCTION_HELPERS\n#define FUNCTION_HELPERS\ntypedef long L;\ntypedef ulong UL;\n";
#define NNRT_HELPER(...) code_ += "INLINE " #__VA_ARGS__ "\n";
    NNRT_FUNCTION_HELPERS(NNRT_HELPER)
#undef NNRT_HELPER
    code_ += "#endif\n";
    std::string body;
    for (std::size_t i = 0; i < epilogue_.expression.size(); ++i) {
      const Term& term = epilogue_.expression[i];
      std::string value = term_value(owner, term);
      if (!is_float(term.type) && term.type != compute_type(term.type) && term.fn >= Fn::constant) {
        value = term.type == boolean ? text("(", value, ") != 0") : text("(", stored_type(term.type), ")(", value, ")");
      }
      body += text("  const ", number_type(term.type), " t", i, " = ", value, ";\n");
    }
    code_ += text("INLINE ", number_type(outcome()), " ", owner, "_expression(", number_type(result_), " result");
    for (std::size_t i = 0; i < epilogue_.sides.size(); ++i)
      code_ += text(", ", number_type(epilogue_.sides[i].dtype), " side", i);
    code_ += text(" GENERATED_PARAMS) {\n", body, "  return t", epilogue_.expression.size() - 1, ";\n}\n");
  }

  template <class F>
  std::string each_lane(F f) const {
    std::string list;
    for (int lane = 0; lane < lanes_; ++lane) list += text(lane == 0 ? "" : ", ", f(lane));
    return list;
  }

  void write_function(std::string_view name, bool aliased) {
    if (!epilogue_.expression.empty()) write_expression(name);
    std::string body;
    for (std::size_t i = 0; i < epilogue_.sides.size(); ++i) {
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
      for (std::size_t i = 0; i < epilogue_.sides.size(); ++i)
        arguments += ", " + lane_of(text("side", i), lanes_, lane);
      return text(name, "_expression(", arguments, " GENERATED_ARGS)");
    };
    const std::string vector = number_type(outcome(), lanes_);
    code_ += text("INLINE ", vector, " ", name, "(int row, int column, ", number_type(result_, lanes_),
                  " result GENERATED_PARAMS) {\n", body, "  return (", vector, ")(",
                  epilogue_.expression.empty() ? "result" : each_lane(call), ");\n}\n");
  }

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
  std::string last_column_;  ///< the parameter that holds it, if the last vector is not full
  std::string code_;
  int formulas_ = 0;
};

/// Ends a kernel that gives `lanes` results at a time, in the compute type of `result`.
inline Launch& add_epilogue(Launch& launch, const EpilogueSpec& epilogue, int split, int lanes, DType result,
                            bool in_place = false) {
  EpilogueWriter(launch, epilogue, split, lanes, result).write(in_place);
  return launch;
}

}  // namespace nnrt::detail::opencl
