#pragma once

#include <vector>

#include "nnrt/graph/layers/quantized/elementwise.hpp"
#include "nnrt/passes/match.hpp"

// A quantised activation is a table of 256 bytes. This pass works the steps after it into the table, as far as they
// depend on nothing but its index. Exporters spell SiLU as a product with a sigmoid, for example:
//
//   requantize(x * table[x])     becomes     other_table[x]
//
// The new table is the same steps on all 256 values of x. Those are constants, which load evaluates.

namespace nnrt::detail {

constexpr bool is_bytes(Value value) { return value.dtype() == i8 || value.dtype() == u8; }

/// Whether `value` gathers from a constant table that has one byte for each value of its index.
constexpr bool reads_byte_table(Value value) {
  if (!is<op::Gather>(value) || value.is_constant() || std::get<op::Gather>(node_of(value).op).batch != 0) return false;
  const Value table = value.operand(0);
  return table.is_constant() && is_bytes(table) && table.shape() == Shape{256} && is_bytes(value.operand(1));
}

/// The tree of elementwise steps that ends in some bytes. It reaches back to the values that are bytes too, or that
/// have other uses.
class StepsToBytes {
 public:
  constexpr explicit StepsToBytes(Value last) : last_(last) {}

  constexpr Value as_gather() const {
    const Value index = find_index(last_, 0);
    const Value table = index ? tabulate(last_, index, 0) : Value{};
    return table ? gather(table, index) : Value{};
  }

 private:
  static constexpr int max_depth = 24;

  constexpr bool is_inside(Value value, int depth) const {
    return is<op::Elementwise>(value) && value.shape() == last_.shape() && depth < max_depth &&
           (value == last_ || (has_one_use(value) && !is_bytes(value)));
  }

  /// The index of a table that only the tree reads.
  constexpr Value find_index(Value value, int depth) const {
    if (reads_byte_table(value) && has_one_use(value) && value.shape() == last_.shape()) return value.operand(1);
    if (!is_inside(value, depth)) return {};
    for (const Value operand : operands_of(value)) {
      if (const Value index = find_index(operand, depth + 1)) return index;
    }
    return {};
  }

  /// `value` for all 256 values of `index`; empty if it depends on anything else.
  constexpr Value tabulate(Value value, Value index, int depth) const {
    if (value == index) return all_values(*index.graph, index.dtype());
    if (value.is_constant()) return value.shape().elements() == 1 ? reshape(value, {}) : Value{};
    if (reads_byte_table(value) && value.operand(1) == index) return value.operand(0);
    if (!is_inside(value, depth)) return {};
    std::vector<Value> operands = operands_of(value);
    for (Value& operand : operands) {
      operand = tabulate(operand, index, depth + 1);
      if (!operand) return {};
    }
    return with_operands(value, operands, {256});
  }

  Value last_;
};

constexpr void fold_tables(Graph& graph) {
  GraphEditor(graph).rewrite([](Value value) {
    return is<op::Elementwise>(value) && is_bytes(value) ? StepsToBytes(value).as_gather() : Value{};
  });
}

}  // namespace nnrt::detail
