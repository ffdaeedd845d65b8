#pragma once

// Builds the text of a compute shader, and records the buffers and the number of invocations (items) that it needs.
// Nothing here calls the driver; `Kernel` in kernel.hpp compiles and runs the result. The text is, in order:
//
//     #define ...                    from `define`
//     uniform int origins[]          for each binding, the index in its buffer range of the view's first element
//     common.comp, functions.comp
//     generated code                 from `reads`, `writes` and `line`: buffer declarations, accessors and the epilogue
//     the shader's files
//
// Each call to `reads`, `reads_vectors` or `writes` takes the next binding. `Kernel::bind` matches bindings by
// position, so those calls must follow the order of the task's operands, with the output last.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "nnrt/backends/gles/sources.hpp"
#include "nnrt/core/view.hpp"
#include "nnrt/runtime/kernel_text.hpp"

namespace nnrt::detail::gles {

/// The items in each work-group: the most that every device allows. At this size, no shader uses more than half of the
/// 16 KiB of shared memory that every device has.
inline constexpr std::int64_t group_size = 128;

/// The GLSL type that holds a `dtype`. An i64 is a pair of words, which can be copied but not computed with.
constexpr std::string_view number_type(DType dtype) {
  return is_float(dtype) ? "float" : dtype == i64 ? "ivec2" : "int";
}

/// GLSL for a float, by its bits, so that it is exact and may be infinite or NaN.
inline std::string literal(float value) { return text("uintBitsToFloat(", std::bit_cast<std::uint32_t>(value), "u)"); }

/// Returns GLSL for the offset, in elements, of the element of `view` whose row-major position is `index`.
inline std::string offset_in(const View& view, std::string_view index) {
  struct Spelling {
    static std::string quotient(const std::string& x, std::int64_t by) { return text(x, " / ", by); }
    static std::string modulo(const std::string& x, std::int64_t by) { return text(x, " % ", by); }
    static std::string times(const std::string& x, std::int64_t stride, bool) { return text(x, " * ", stride); }
  };
  // An empty view would divide by the literal 0, which does not compile.
  return view.shape.elements() == 0 ? "0" : offset_text(view, index, Spelling{});
}

/// `view` without its last `count` axes.
constexpr View leading(const View& view, int count) { return axes_of(view, 0, std::max(view.shape.rank() - count, 0)); }

/// Whether `view` holds floats whose rows divide into aligned, contiguous vectors of four.
constexpr bool has_vectors(const View& view) {
  if (!is_float(view.dtype) || view.columns() % 4 != 0 || view.strides[-1] != 1) return false;
  for (int axis = 0; axis < view.shape.rank() - 1; ++axis) {
    if (view.shape[axis] != 1 && view.strides[axis] % 4 != 0) return false;
  }
  return view.offset % 4 == 0;
}

/// A builder for the compute shader of one task. Sizes and strides are constants in the text, so that the compiler can
/// simplify divisions by them. Only the addresses are given later.
class Shader {
 public:
  Shader(std::string_view kernel, std::initializer_list<std::string_view> files) : name(kernel), files_(files) {}

  std::string_view name;
  std::vector<View> views;          ///< by binding: the task's operands, then its output
  std::int64_t items = 0;           ///< the invocations needed; the dispatch may have more
  std::int64_t iterations = 0;      ///< the most loop iterations of one item, which some devices limit
  bool transposes_weights = false;  ///< operand 1 is a constant [O, ...] that is to be stored as [..., O]

  template <class... Parts>
  Shader& define(std::string_view macro, const Parts&... value) {
    defines_ += text("#define ", macro, " ", value..., "\n");
    return *this;
  }

  /// Adds a line of code before the shader's files.
  template <class... Parts>
  void line(const Parts&... parts) {
    generated_ += text(parts..., "\n");
  }

  /// Binds the next operand, and defines `id(offset)`, which loads one element. GLSL ES has no 8-bit or 16-bit storage,
  /// so such elements are extracted from 32-bit words.
  Shader& reads(std::string_view id, const View& view) {
    declare(id, view, "readonly ", false);
    const std::string word = text(id, "_data[i / ", std::max<std::int64_t>(4 / size_of(view.dtype), 1), "]");
    const std::string field = text(", ", bit_of(view.dtype), ", ", 8 * size_of(view.dtype), ")");
    line(number_type(view.dtype), " ", id, "(int i) { i += ", origin(), "; return ",
         size_of(view.dtype) >= 4         ? word
         : view.dtype == f16              ? text("unpackHalf2x16(bitfieldExtract(", word, field, ").x")
         : lowest(view.dtype).integer < 0 ? text("bitfieldExtract(int(", word, ")", field)
                                          : text("int(bitfieldExtract(", word, field, ")"),
         "; }");
    return *this;
  }

  /// Binds the next operand, which holds floats, and defines `id4(offset, column)`, which loads four columns. That is
  /// one access if the view allows it and `aligned` promises that `column` is always a multiple of four. Otherwise it
  /// is four, and `id(offset)` is defined too.
  Shader& reads_vectors(std::string_view id, const View& view, bool aligned = true) {
    const std::string head = text("vec4 ", id, "4(int offset, int column) { ");
    if (aligned && has_vectors(view)) {
      declare(id, view, "readonly ", true);
      line(head, "return ", view.dtype == f16 ? "widen(" : "(", id, "_data[(", origin(),
           " + offset + column) >> 2]); }");
      return *this;
    }
    reads(id, view);
    line(head, "ivec4 i = offset + min(column + ivec4(0, 1, 2, 3), ", view.columns() - 1, ") * ", view.strides[-1],
         "; return vec4(", id, "(i.x), ", id, "(i.y), ", id, "(i.z), ", id, "(i.w)); }");
    return *this;
  }

  /// Binds the output, and defines `store(offset, value)` for one number, or for a vec4 if `vectors`.
  void writes(const View& view, bool vectors) {
    declare("y", view, "", vectors);
    line("void store(int i, ", vectors ? "vec4" : number_type(view.dtype), " value) {\n  i += ", origin(), ";");
    if (vectors) {
      line("  y_data[i >> 2] = ", view.dtype == f16 ? "narrow(value);" : "value;");
    } else if (size_of(view.dtype) >= 4) {
      line("  y_data[i] = value;");
    } else {
      // The rest of the word belongs to other items or to another tensor, so this element's bits are cleared and set
      // atomically. Masks are used since llvmpipe gets bitfieldInsert wrong here.
      const std::string word = text("y_data[i / ", 4 / size_of(view.dtype), "]");
      const std::string_view mask = size_of(view.dtype) == 1 ? "0xffu" : "0xffffu";
      const std::string_view bits = view.dtype == f16 ? "narrow(value, 0.0)" : "uint(value)";
      line("  atomicAnd(", word, ", ~(", mask, " << ", bit_of(view.dtype), "));");
      line("  atomicOr(", word, ", (", bits, " & ", mask, ") << ", bit_of(view.dtype), ");");
    }
    line("}");
  }

  std::string source() const {
    std::string all = text("#version 310 es\nprecision highp float;\nprecision highp int;\n#define GROUP ", group_size,
                           "\n", defines_, "uniform int origins[", views.size(), "];\n");
    all.append(source::common).append(source::functions).append(generated_);
    for (const std::string_view file : files_) all += file;
    return all;
  }

 private:
  /// GLSL for the position of element i's lowest bit in its 32-bit word.
  static std::string bit_of(DType dtype) { return text("((i * ", 8 * size_of(dtype), ") & 31)"); }

  /// GLSL for the origin of the latest binding.
  std::string origin() const { return text("origins[", views.size() - 1, "]"); }

  /// Declares the next binding as the array `<id>_data`, of elements, words or vectors.
  void declare(std::string_view id, const View& view, std::string_view access, bool vectors) {
    if (view.dtype == f64)
      throw Error(ErrorCode::unsupported, "gles: it has no f64; cast it to f32 on another backend");
    const std::string_view stored = vectors                   ? (view.dtype == f16 ? "uvec2" : "vec4")
                                    : size_of(view.dtype) < 4 ? "uint"
                                                              : number_type(view.dtype);
    line("layout(std430, binding = ", views.size(), ") ", access, "buffer ", id, "_block { ", stored, " ", id,
         "_data[]; };");
    views.push_back(view);
  }

  std::vector<std::string_view> files_;
  std::string defines_, generated_;
};

}  // namespace nnrt::detail::gles
