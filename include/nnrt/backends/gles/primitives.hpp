#pragma once

// Describes the shader of each primitive: an overload of `make_shader` picks the files of glsl/, defines the macros
// that they describe, binds the inputs and adds the epilogue.

#include <algorithm>
#include <string_view>

#include "nnrt/backends/gles/epilogue.hpp"
#include "nnrt/ops/ops.hpp"

namespace nnrt::detail::gles {

/// About as many items as keep a large GPU busy.
inline constexpr std::int64_t enough_items = 1 << 16;

/// How many items should share each of `jobs` loops of `steps` iterations. It is a power of two, doubled until it
/// reaches `most`, there are enough items in all, or each would be left fewer than four steps.
constexpr std::int64_t team_for(std::int64_t jobs, std::int64_t steps, std::int64_t most) {
  std::int64_t team = 1;
  while (team < most && jobs * team < enough_items && steps >= 8 * team) team *= 2;
  return team;
}

/// Completes a shader in which each item computes four columns of one row: sets its size, and adds the epilogue.
inline Shader by_vectors(Shader shader, const Task& task) {
  shader.items = task.output.rows() * ceil_div(task.output.columns(), 4);
  add_vector_epilogue(shader, task);
  return shader;
}

/// Defines the macros of window.comp.
inline void define_window(Shader& shader, const op::Window& window, const Task& task) {
  const auto define = [&](std::string_view macro, const op::Extent& extent) {
    shader.define(macro, "ivec3(", extent[0], ", ", extent[1], ", ", extent[2], ")");
  };
  define("LENGTHS", op::extent_of(task.inputs[0].shape));
  define("STEPS", op::extent_of(task.output.shape));
  define("SIZE", window.size);
  define("STRIDE", window.stride);
  define("DILATION", window.dilation);
  define("BEFORE", window.before);
  define("AFTER", window.after);
  shader.define("PITCH", task.inputs[0].pitch());
}

/// Completes a shader of product.comp, for `batches` matrices whose sums each have `taps` times `depth` terms: chooses
/// the block and the slices, and adds the epilogue.
inline Shader by_blocks(Shader shader, const Task& task, std::int64_t batches, std::int64_t taps, std::int64_t depth) {
  const std::int64_t height = task.output.rows() / batches;
  const std::int64_t block = std::min<std::int64_t>(height, 4);
  const std::int64_t jobs = batches * ceil_div(height, block) * ceil_div(task.output.columns(), 4);
  const std::int64_t steps = depth % 4 == 0 ? depth / 4 : depth;
  const std::int64_t slices = team_for(jobs, steps, 16);
  shader.define("BATCHES", batches).define("HEIGHT", height).define("BLOCK", block).define("SLICES", slices);
  shader.items = jobs * slices;
  shader.iterations = taps * (ceil_div(steps, slices) + 2);
  add_vector_epilogue(shader, task);
  return shader;
}

inline Shader make_shader(const op::Elementwise&, const Task& task) {
  Shader shader("elementwise", {source::elementwise});
  if (can_vectorize_epilogue(task)) return by_vectors(shader.define("LANES", 4), task);
  shader.define("LANES", 1).items = task.output.shape.elements();
  add_scalar_epilogue(shader, task);
  return shader;
}

inline Shader make_shader(const op::Conv& conv, const Task& task) {
  const View& filter = task.inputs[1];
  const std::int64_t depth = filter.columns();
  const std::int64_t filters = filter.shape[0] / conv.groups;
  const std::int64_t taps = conv.window.taps();
  // product.comp needs each four adjacent filters to read the same input channels. depthwise.comp takes the other
  // cases.
  const bool blocked = conv.groups == 1 || filters % 4 == 0;
  Shader shader(blocked ? "convolution" : "depthwise", {source::window, blocked ? source::product : source::depthwise});
  shader.transposes_weights = task.constant[1];
  const View weights = task.constant[1] ? View::dense({filter.dtype, {taps * depth, filter.shape[0]}})
                                        : View::dense({filter.dtype, {filter.shape[0], taps * depth}}).permuted({1, 0});
  define_window(shader, conv.window, task);
  shader.define("DEPTH", depth).define("FILTERS", filters).define("WEIGHT_PITCH", weights.strides[0]);
  shader.reads_vectors("x", task.inputs[0], blocked ? depth % 4 == 0 : depth == 1 && filters == 1);
  shader.reads_vectors("w", weights);
  if (blocked) return by_blocks(shader, task, 1, taps, depth);
  shader.iterations = taps * (depth + 2);
  return by_vectors(shader, task);
}

inline Shader make_shader(const op::MatMul&, const Task& task) {
  const View& left = task.inputs[0];
  const View& right = task.inputs[1];
  const Shape& shape = task.output.shape;
  const std::int64_t depth = left.columns();
  const Shape batches = right.shape.rank() == 2 ? Shape{} : shape.slice(0, shape.rank() - 2);
  Shader shader("matmul", {source::product});
  shader.define("DEPTH", depth).define("FILTERS", shape[-1]).define("WEIGHT_PITCH", "(", right.strides[-2], ")");
  shader.reads_vectors("x", left, depth % 4 == 0).reads_vectors("w", right);
  const View rows = leading(left, 1).broadcast_to(shape.slice(0, shape.rank() - 1));
  shader.line("int row_offset(int row) { return ", offset_in(rows, "row"), "; }");
  shader.line("int matrix_offset(int batch) { return ", offset_in(leading(right, 2).broadcast_to(batches), "batch"),
              "; }");
  return by_blocks(shader, task, batches.elements(), 1, depth);
}

inline Shader make_shader(const op::Pool& pool, const Task& task) {
  constexpr std::string_view kinds[] = {"MAX", "AVERAGE", "PADDED_AVERAGE", "SUM"};
  Shader shader("pool", {source::window, source::pool});
  define_window(shader, pool.window, task);
  shader.define(kinds[pool.kind]).reads_vectors("x", task.inputs[0]).iterations = pool.window.taps();
  return by_vectors(shader, task);
}

inline Shader make_shader(const op::Resample&, const Task& task) {
  const Shape& rows = task.inputs[1].shape;
  const Shape& columns = task.inputs[3].shape;
  Shader shader("resample", {source::resample});
  const auto define = [&](std::string_view macro, std::int64_t height, std::int64_t width) {
    shader.define(macro, "ivec2(", height, ", ", width, ")");
  };
  define("IMAGE", task.inputs[0].shape[1], task.inputs[0].shape[2]);
  define("TABLES", rows[0], columns[0]);
  define("RESULT", rows[1], columns[1]);
  define("TAPS", rows[2], columns[2]);
  shader.reads_vectors("x", task.inputs[0]).reads("rows", task.inputs[1]).reads("row_weights", task.inputs[2]);
  shader.reads("columns", task.inputs[3]).reads("column_weights", task.inputs[4]);
  shader.iterations = rows[2] * (columns[2] + 2);
  return by_vectors(shader, task);
}

/// Completes a shader of lines.comp that makes `passes` passes over the axes from `first` up to, not including, `last`:
/// chooses the team, binds the input and adds the epilogue.
inline Shader by_lines(Shader shader, const Task& task, int first, int last, int passes) {
  const auto [outer, length, inner] = AxisSplit(task.inputs[0].shape, first, last);
  const std::int64_t team = team_for(outer * inner, length, group_size);
  shader.define("OUTER", outer).define("LENGTH", length).define("INNER", inner).define("TEAM", team);
  shader.reads("x", task.inputs[0]);
  shader.items = outer * inner * team;
  shader.iterations = passes * (ceil_div(length, team) + team);
  add_scalar_epilogue(shader, task);
  return shader;
}

inline Shader make_shader(const op::Reduce& reduce, const Task& task) {
  using enum op::Reduce::Kind;
  const op::Reduce::Kind kind = reduce.kind;
  Shader shader("reduce", {source::lines});
  shader.define("COMBINE", kind == max ? "fn_max" : kind == min ? "fn_min" : kind == product ? "fn_mul" : "fn_add");
  shader.define("IDENTITY", literal(kind == max ? -infinity : kind == min ? infinity : kind == product ? 1.0F : 0.0F));
  if (kind == sum || kind == mean) shader.define("SUMS");
  if (kind == mean) shader.define("MEAN");
  return by_lines(shader, task, reduce.first, reduce.last, 1);
}

inline Shader make_shader(const op::Softmax& softmax, const Task& task) {
  Shader shader("softmax", {source::lines});
  return by_lines(shader.define("LOGARITHM", softmax.log ? "true" : "false"), task, softmax.axis, softmax.axis + 1, 3);
}

inline Shader make_shader(const op::Normalize& normalize, const Task& task) {
  Shader shader("normalize", {source::lines});
  if (normalize.center) shader.define("CENTER");
  return by_lines(shader.define("EPSILON", literal(normalize.epsilon)), task, normalize.first, normalize.last, 3);
}

}  // namespace nnrt::detail::gles
