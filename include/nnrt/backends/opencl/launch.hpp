#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "nnrt/backends/opencl/context.hpp"
#include "nnrt/backends/opencl/device.hpp"
#include "nnrt/backends/opencl/sources.hpp"
#include "nnrt/backends/opencl/spelling.hpp"
#include "nnrt/ops/ops.hpp"

namespace nnrt::detail::opencl {

/// Memory that a kernel is given when its workload is bound.
struct Pointer {
  enum Kind : std::uint8_t { operand, output, scratch, fixed };
  Kind kind = output;
  std::int64_t at = 0;  ///< the operand's index, or bytes into the scratch or the buffer
  cl::Buffer buffer = {};

  static Pointer to_operand(std::size_t index) { return {operand, static_cast<std::int64_t>(index)}; }
  static Pointer to_buffer(cl::Buffer buffer) { return {fixed, 0, std::move(buffer)}; }
};

constexpr cl_int int32(std::int64_t value) { return static_cast<cl_int>(value); }

/// The kernels' struct of the same name.
struct Divisor {
  cl_int value = 1;
  cl_uint magic = 0;
  cl_uint shift = 0;

  constexpr Divisor(std::int64_t divisor = 1)
      : value(int32(std::max<std::int64_t>(divisor, 1))),
        shift(31 + static_cast<cl_uint>(std::bit_width(static_cast<cl_uint>(value - 1)))) {
    magic = static_cast<cl_uint>(ceil_div(std::int64_t{1} << shift, value));
  }
};

/// Likewise: axis 0, 1 or 2 of a window from `input` to `output`.
struct Axis {
  cl_int length = 1;
  Divisor steps, size;
  cl_int stride = 1, dilation = 1, before = 0, after = 0;

  Axis() = default;
  Axis(const op::Window& window, int axis, const Shape& input, const Shape& output)
      : length(int32(op::extent_of(input)[axis])),
        steps(op::extent_of(output)[axis]),
        size(window.size[axis]),
        stride(int32(window.stride[axis])),
        dilation(int32(window.dilation[axis])),
        before(int32(window.before[axis])),
        after(int32(window.after[axis])) {}
};

/// What a kernel is called with. A driver's time to enqueue grows with each argument, and most with each buffer. So the
/// generated numbers travel as one struct, and a fixed buffer travels once however many pointers lead into it.
struct Arguments {
  using Own = std::variant<Pointer, std::string>;  ///< memory, or the bytes of a value

  std::vector<Own> own;
  std::vector<Pointer> pointers;  ///< the generated ones, whose offsets lead the struct
  std::string numbers;            ///< the rest of the struct

  /// The first of the pointers into the buffer of the one at `index`.
  std::size_t first_into_buffer_of(std::size_t index) const {
    if (pointers[index].kind != Pointer::fixed) return index;
    const auto buffer = [](const Pointer& pointer) { return pointer.buffer(); };
    return static_cast<std::size_t>(std::ranges::find(pointers, buffer(pointers[index]), buffer) - pointers.begin());
  }

  /// The struct with its offsets still zero; empty if nothing was generated.
  std::string generated() const {
    std::string bytes = std::string(pointers.size() * sizeof(cl_ulong), 0) + numbers;
    bytes.resize(static_cast<std::size_t>(round_up(std::ssize(bytes), sizeof(cl_ulong))));
    return bytes;
  }
};

/// One kernel launch: its source, its arguments and its grid. Sizes are arguments, so that layers share programs.
class Launch {
 public:
  Launch(const OpenClDeviceInfo& device, std::string kernel, std::initializer_list<std::string_view> files)
      : kernel_(std::move(kernel)), casts_(device.family != DeviceFamily::cpu), max_group_(device.max_group) {
    for (const std::string_view file : files) body_ += file;
  }

  template <class... Parts>
  Launch& define(std::string_view name, const Parts&... value) {
    defines_ += text("#define ", name, " ", value..., "\n");
    return *this;
  }

  /// Defines NAME_STORED, NAME_NUMBER and `load_name(pointer)`, which gives `lanes` numbers.
  Launch& reads(std::string_view name, DType dtype, int lanes = 1, bool aligned = true) {
    std::string upper(name);
    std::ranges::transform(upper, upper.begin(), [](unsigned char c) { return std::toupper(c); });
    define(upper + "_STORED", stored_type(dtype)).define(upper + "_NUMBER", number_type(dtype));
    return define(text("load_", name, "(at)"), load(dtype, lanes, aligned && casts_, "(at)"));
  }

  /// The kernel's own arguments, in order. A 64-bit integer is passed as an int.
  template <class... Values>
  Launch& pass(const Values&... values) {
    (arguments_.own.push_back(argument(values)), ...);
    return *this;
  }
  /// A number as the compute type of `dtype`.
  Launch& pass_number(DType dtype, Scalar value) {
    arguments_.own.emplace_back(number(dtype, value));
    return *this;
  }

  /// Adds to GENERATED_PARAMS, and gives the name for generated code to use.
  std::string parameter(DType dtype, Scalar value) {
    const std::string bytes = number(dtype, value);
    return field(number_type(dtype), bytes, std::ssize(bytes));
  }
  std::string parameter(const Divisor& divisor) { return field("Divisor", bytes_of(divisor), alignof(Divisor)); }
  /// Gives an expression for the pointer.
  std::string parameter(const Pointer& pointer, DType dtype, bool writes, bool aliased) {
    const std::string space = writes ? "global " : "global const ";
    const std::size_t index = buffer_types_.size();
    buffer_types_.push_back(text(space, "uchar*", aliased ? "" : " restrict"));
    arguments_.pointers.push_back(pointer);
    return text("((", space, stored_type(dtype), "*)(generated_buffer", index, " + generated.offset", index, "))");
  }

  /// An expression for the offset of the element of `view` that is `index`-th in row-major order.
  std::string offset_in(const View& view, std::string_view index, bool unit_steps = false) {
    const View runs = view.collapsed();
    std::string sum = "0";
    for (int axis = 0; axis < runs.shape.rank(); ++axis) {
      if (runs.strides[axis] == 0) continue;
      const bool last = axis == runs.shape.rank() - 1;
      std::string step = last ? std::string(index)
                              : text("quotient(", index, ", ", parameter(runs.shape.slice(axis + 1).elements()), ")");
      if (axis > 0) step = text("modulo(", step, ", ", parameter(runs.shape[axis]), ")");
      sum += text(" + ", step,
                  last && unit_steps && runs.strides[axis] == 1 ? "" : " * " + parameter(i32, runs.strides[axis]));
    }
    return "(" + sum + ")";
  }

  /// Code that goes between ptx.cl and the kernel's files.
  Launch& generated(std::string_view code) {
    generated_ += code;
    return *this;
  }
  /// Whether aligned vectors are moved by casts. CPUs are better off without.
  bool casts() const { return casts_; }

  /// So many work-groups of so many items; or, if `size` is zeros, so many items in groups that the driver chooses.
  Launch& groups(std::array<std::int64_t, 3> count, std::array<std::int64_t, 2> size) {
    group_ = {static_cast<std::size_t>(size[0]), static_cast<std::size_t>(size[1]), 1};
    for (std::size_t axis = 0; axis < 3; ++axis)
      items_[axis] = static_cast<std::size_t>(count[axis]) * std::max<std::size_t>(group_[axis], 1);
    return *this;
  }
  /// At least `count` items along one axis.
  Launch& items(std::int64_t count, std::int64_t group = 128) {
    group = std::min(group, max_group_);
    return groups({ceil_div(count, group), 1, 1}, {group, 1});
  }

  /// Replaces each pointer by `f(pointer)`.
  template <class F>
  void redirect(F f) {
    for (Arguments::Own& argument : arguments_.own) {
      if (auto* pointer = std::get_if<Pointer>(&argument)) *pointer = f(*pointer);
    }
    for (Pointer& pointer : arguments_.pointers) pointer = f(pointer);
  }

  const std::string& kernel() const { return kernel_; }
  const std::array<std::size_t, 3>& items() const { return items_; }
  const std::array<std::size_t, 3>& group() const { return group_; }
  const Arguments& arguments() const { return arguments_; }
  std::string source() const {
    return defines_ + std::string(source::common) + std::string(source::ptx) + declarations() + generated_ + body_;
  }

 private:
  template <class T>
  static std::string bytes_of(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    return {reinterpret_cast<const char*>(&value), sizeof(T)};
  }
  static Arguments::Own argument(const Pointer& pointer) { return pointer; }
  static Arguments::Own argument(std::int64_t value) { return bytes_of(int32(value)); }
  template <class T>
  static Arguments::Own argument(const T& value) {
    return bytes_of(value);
  }
  static std::string number(DType dtype, Scalar value) {
    return is_float(dtype)              ? bytes_of(value.as<float>())
           : compute_type(dtype) == i64 ? bytes_of(value.integer)
                                        : bytes_of(int32(value.integer));
  }

  std::string field(std::string_view type, std::string_view bytes, std::int64_t alignment) {
    std::string& numbers = arguments_.numbers;
    numbers.resize(static_cast<std::size_t>(round_up(std::ssize(numbers), alignment)));
    const std::string name = text("at", numbers.size());
    numbers += bytes;
    fields_ += text("  ", type, " ", name, ";\n");
    return "generated." + name;
  }

  /// Defines GENERATED_PARAMS and GENERATED_ARGS.
  std::string declarations() const {
    if (buffer_types_.empty() && fields_.empty()) return "#define GENERATED_PARAMS\n#define GENERATED_ARGS\n";
    std::string offsets;
    std::string aliases;
    std::string parameters = "#define GENERATED_PARAMS , GeneratedNumbers generated";
    std::string names = "#define GENERATED_ARGS , generated";
    for (std::size_t i = 0; i < buffer_types_.size(); ++i) {
      offsets += text("  ulong offset", i, ";\n");
      if (const std::size_t first = arguments_.first_into_buffer_of(i); first != i) {
        aliases += text("#define generated_buffer", i, " generated_buffer", first, "\n");
      } else {
        parameters += text(", ", buffer_types_[i], " generated_buffer", i);
        names += text(", generated_buffer", i);
      }
    }
    return text("typedef struct __attribute__((aligned(8))) {\n", offsets, fields_, "} GeneratedNumbers;\n", aliases,
                parameters, "\n", names, "\n");
  }

  std::string kernel_;
  bool casts_;
  std::int64_t max_group_;
  std::string defines_, fields_, generated_, body_;
  std::vector<std::string> buffer_types_;
  Arguments arguments_;
  std::array<std::size_t, 3> items_{}, group_{};
};

/// How a task is done: launches in order, and the scratch memory between them.
struct Recipe {
  std::vector<Launch> launches;
  std::int64_t scratch_bytes = 0;
  std::string variant = {};

  /// Adds the recipe of a part of the task, whose operands and output are these.
  void append(Recipe part, const std::vector<Pointer>& operands, const Pointer& output) {
    const std::int64_t start = std::exchange(scratch_bytes, scratch_bytes + part.scratch_bytes);
    for (Launch& launch : part.launches) {
      launch.redirect([&](Pointer pointer) {
        if (pointer.kind == Pointer::scratch) pointer.at += start;
        return pointer.kind == Pointer::operand  ? operands[pointer.at]
               : pointer.kind == Pointer::output ? output
                                                 : pointer;
      });
      launches.push_back(std::move(launch));
    }
    if (!part.variant.empty()) variant += (variant.empty() ? "" : " ") + part.variant;
  }

  /// Room for a tensor in the scratch.
  Pointer reserve(const TensorType& type) {
    return {Pointer::scratch,
            std::exchange(scratch_bytes, scratch_bytes + round_up(type.bytes(), OpenCl::capabilities.alignment))};
  }
};

}  // namespace nnrt::detail::opencl
