#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "nnrt/graph/layers/products.hpp"
#include "nnrt/graph/layers/reductions.hpp"

// Lowers an Einstein summation to transposes, sums and batched matrix products.

namespace nnrt {

namespace detail {

/// An equation's axes are named by their letters' codes; those under an ellipsis by 0 to 7, counted from the right.
class Einsum {
 public:
  constexpr Einsum(std::string_view equation, std::span<const Value> operands)
      : graph_(graph_of(operands.empty() ? Value{} : operands[0])), equation_(equation) {
    sizes_.fill(1);
    const std::size_t arrow = equation.find("->");
    std::string_view rest = equation.substr(0, arrow);
    if (std::ranges::count(rest, ',') + 1 != std::ssize(operands)) refuse();
    for (const Value operand : operands) {
      const std::size_t comma = std::min(rest.find(','), rest.size());
      add(operand, labels_of(rest.substr(0, comma), operand.rank()));
      rest.remove_prefix(std::min(comma + 1, rest.size()));
    }
    if (arrow != std::string_view::npos) {
      output_ = labels_of(equation.substr(arrow + 2), -1);
      return;
    }
    output_ = labels_of("...", -1);
    for (int letter = max_rank; letter < label_count; ++letter) {
      if (uses_[letter] == 1) output_.push_back(letter);
    }
  }

  constexpr Value result() {
    for (const std::int64_t label : output_) {
      if (uses_[label] == 0 || std::ranges::count(output_, label) > 1) refuse();
    }
    if (graph_.error()) return operands_[0].value;
    for (Labelled& operand : operands_) operand = distinct(operand);
    Labelled product = operands_[0];
    for (std::size_t next = 1; next < operands_.size(); ++next) product = multiply(product, operands_[next], next + 1);
    return reshape(arrange(product, common(output_, product.labels)), sizes_of(output_));
  }

 private:
  static constexpr int label_count = 128;

  struct Labelled {
    Value value;
    Dims labels;
  };

  constexpr void refuse() { graph_.fail("the equation '", equation_, "' does not suit its operands"); }
  static constexpr bool has(const Dims& labels, std::int64_t label) { return std::ranges::count(labels, label) > 0; }
  static constexpr Dims common(const Dims& labels, const Dims& others, bool present = true) {
    Dims found;
    for (const std::int64_t label : labels) {
      if (has(others, label) == present) found.push_back(label);
    }
    return found;
  }
  constexpr Shape sizes_of(Dims labels) const {
    for (std::int64_t& label : labels) label = sizes_[label];
    return labels;
  }

  /// `rank` is -1 for the output, whose ellipsis is the longest of the operands'.
  constexpr Dims labels_of(std::string_view term, int rank) {
    const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
    const auto hidden = rank < 0 ? hidden_ : rank - std::ranges::count_if(term, is_letter);
    Dims labels;
    for (std::size_t i = 0; i < term.size(); ++i) {
      if (is_letter(term[i])) {
        labels.push_back(term[i]);
      } else if (term.substr(i, 3) == "...") {
        for (auto axis = hidden; axis-- > 0;) labels.push_back(axis);
        hidden_ = std::max(hidden_, hidden);
        i += 2;
      } else if (term[i] != ' ') {
        refuse();
      }
    }
    return labels;
  }

  constexpr void add(Value value, const Dims& labels) {
    if (labels.rank() != value.rank()) refuse();
    for (int axis = 0; axis < labels.rank(); ++axis) {
      std::int64_t& size = sizes_[labels[axis]];
      if (size == 1) size = value.dim(axis);
      if (value.dim(axis) != 1 && value.dim(axis) != size) refuse();
      ++uses_[labels[axis]];
    }
    operands_.push_back({value, labels});
  }

  /// Drops axes of size one, which broadcast, and takes the diagonal where a label repeats.
  constexpr Labelled distinct(const Labelled& x) const {
    const View view = View::dense(x.value.type());
    Dims labels;
    Dims steps;
    bool diagonal = false;
    for (int axis = 0; axis < x.labels.rank(); ++axis) {
      if (view.shape[axis] == 1) continue;
      const auto at = std::ranges::find(labels, x.labels[axis]) - labels.begin();
      diagonal = diagonal || at < labels.rank();
      if (at == labels.rank()) {
        labels.push_back(x.labels[axis]);
        steps.push_back(0);
      }
      steps[at] += view.strides[axis];
    }
    if (!diagonal) return {reshape(x.value, sizes_of(labels)), labels};
    const op::Copy copy{{}, sizes_of(labels), Dims::filled(labels.rank(), 0), steps, {0}};
    return {strided_copy(reshape(x.value, {view.shape.elements()}), copy), labels};
  }

  /// Orders the axes as `labels`, and sums over the others.
  static constexpr Value arrange(const Labelled& x, const Dims& labels) {
    Dims order = labels + common(x.labels, labels, false);
    for (std::int64_t& label : order) label = std::ranges::find(x.labels, label) - x.labels.begin();
    const Value ordered = transpose(x.value, order);
    if (order.rank() == labels.rank()) return ordered;
    return cast(sum(ordered, Dims::iota(order.rank()).slice(labels.rank())), ordered.dtype());
  }

  /// One batched matrix product. It keeps the axes of the output and of the operands from `later` on.
  constexpr Labelled multiply(const Labelled& a, const Labelled& b, std::size_t later) const {
    const auto kept = [&](const Dims& labels) {
      Dims found;
      for (const std::int64_t label : labels) {
        bool needed = has(output_, label);
        for (std::size_t i = later; i < operands_.size(); ++i) needed = needed || has(operands_[i].labels, label);
        if (needed) found.push_back(label);
      }
      return found;
    };
    const Dims batch = kept(common(a.labels, b.labels));
    const Dims depth = common(common(a.labels, b.labels), batch, false);
    const Dims rows = kept(common(a.labels, b.labels, false));
    const Dims columns = kept(common(b.labels, a.labels, false));
    const auto count = [&](const Dims& labels) { return sizes_of(labels).elements(); };
    const Value left = reshape(arrange(a, batch + rows + depth), {count(batch), count(rows), count(depth)});
    const Value right = reshape(arrange(b, batch + depth + columns), {count(batch), count(depth), count(columns)});
    const Dims labels = batch + rows + columns;
    return {reshape(cast(nnrt::matmul(left, right), left.dtype()), sizes_of(labels)), labels};
  }

  Graph& graph_;
  std::string_view equation_;
  std::vector<Labelled> operands_;
  Dims output_;
  std::ptrdiff_t hidden_ = 0;
  std::array<std::int64_t, label_count> sizes_ = {};
  std::array<int, label_count> uses_ = {};
};

}  // namespace detail

/// NumPy's einsum, such as "bij,bjk->bik". Operands are multiplied from left to right.
constexpr Value einsum(std::string_view equation, std::span<const Value> operands) {
  return detail::Einsum(equation, operands).result();
}
constexpr Value einsum(std::string_view equation, std::initializer_list<Value> operands) {
  return einsum(equation, std::span(operands.begin(), operands.size()));
}

}  // namespace nnrt
