#pragma once

// Describes kernel launches on the host: the source of each program, its arguments and its grid. Nothing here calls the
// driver; `Kernels` in kernels.hpp builds and runs what is described.
//
// A `Launch` and its kernel must agree in two ways. The C++ compiler checks neither.
//
// 1. Macros. The text of a program is put together in this order:
//
//     #define ...          from `define` and `reads`: types, tile sizes and vector widths
//     common.cl, ptx.cl    helpers for all kernels
//     GeneratedNumbers     the struct of generated arguments, with the macros GENERATED_PARAMS and GENERATED_ARGS
//     generated code       from `generated`: usually `epilogue` and `store`, which epilogue.hpp writes
//     the kernel's files   in the order given to the constructor
//
// Programs are cached by this text, so each new value of a macro costs a compilation. Tensor sizes, strides and offsets
// are therefore arguments where possible, which lets layers share a program.
//
// 2. Arguments, which are matched by position. First come those that the kernel declares by hand, in the order of the
// calls to `pass`. Then come the generated ones, which the kernel declares by ending its list with GENERATED_PARAMS:
//
//     on the host                  in the kernel's parameter list
//     pass(Pointer)                TENSOR(name) or TARGET(name): two arguments, a buffer and an offset in bytes
//     pass(std::int64_t)           int
//     pass(any other value)        a type with the same bytes, such as int, float, Divisor or Axis
//     pass_number(dtype, value)    float, int or long: the compute type of `dtype`
//     all calls to `parameter`     GENERATED_PARAMS: one struct, and then the buffers
//
// For example, these two go together:
//
//     launch.pass(Pointer::to_operand(0), x.pitch(), patches);
//     kernel void winograd_inputs(TENSOR(x), int pitch, Patches p GENERATED_PARAMS)
//
// The tests check each argument's address space and size against the kernel: see tests/support/kernel_arguments.hpp.
// Two arguments of one type that are swapped only give wrong results.

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "nnrt/backends/opencl/device.hpp"
#include "nnrt/backends/opencl/device/context.hpp"
#include "nnrt/backends/opencl/kernels/sources.hpp"
#include "nnrt/backends/opencl/kernels/spelling.hpp"
#include "nnrt/ops/ops.hpp"
#include "nnrt/runtime/kernel_text.hpp"

namespace nnrt::detail::opencl {

/// Names the memory that a kernel argument refers to. Addresses are not known until the workload is bound, so it names
/// one of the task's operands, its output (the default), a place in its scratch memory, or a fixed buffer that the
/// workload holds, such as packed weights.
struct Pointer {
  enum Kind : std::uint8_t { operand, output, scratch, fixed };
  Kind kind = output;
  std::int64_t at = 0;  ///< the operand's index, or an offset in bytes into the scratch or `buffer`
  cl::Buffer buffer = {};

  static Pointer to_operand(std::size_t index) { return {operand, static_cast<std::int64_t>(index)}; }
  static Pointer to_buffer(cl::Buffer buffer) { return {fixed, 0, std::move(buffer)}; }
};

constexpr cl_int int32(std::int64_t value) { return static_cast<cl_int>(value); }

/// A divisor, prepared so that a kernel can divide by a multiplication and a shift: n / value is (n * magic) >> shift
/// for 0 <= n < 2^31. A divisor below 1 is taken as 1. The layout must match `Divisor` in common.cl.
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

/// One spatial axis (0 depth, 1 height, 2 width) of a window that slides over `input` to give `output`. `length` is the
/// input's extent, `steps` the output's and `size` the window's; `before` and `after` are the padding. The layout must
/// match `Axis` in common.cl.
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

/// The arguments of one launch. A driver's time to enqueue grows with each argument, and most with each buffer. So the
/// generated values are passed as one struct, and a fixed buffer or an operand is passed once however many generated
/// pointers lead into it:
///
///     own[0], own[1], ...,  {an offset for each of `pointers`, then `numbers`},  the buffers of `pointers`
struct Arguments {
  using Own = std::variant<Pointer, std::string>;  ///< memory, or the bytes of a value

  std::vector<Own> own;           ///< those that the kernel declares by hand, in order
  std::vector<Pointer> pointers;  ///< the memory that generated code uses
  std::string numbers;            ///< the bytes of the scalars and divisors that generated code uses
  bool first_is_shared = false;   ///< any other argument that has the buffer of `pointers[0]` is passed as null

  /// The index of the first pointer that shares a fixed buffer or an operand with `pointers[index]`, or else `index`.
  /// Only that first pointer has a buffer argument.
  std::size_t first_into_buffer_of(std::size_t index) const {
    const Pointer& own = pointers[index];
    if (own.kind != Pointer::fixed && own.kind != Pointer::operand) return index;
    const auto shares = [&](const Pointer& other) {
      return other.kind == own.kind &&
             (own.kind == Pointer::fixed ? other.buffer() == own.buffer() : other.at == own.at);
    };
    return static_cast<std::size_t>(std::ranges::find_if(pointers, shares) - pointers.begin());
  }

  /// The bytes of the struct, padded to a multiple of 8; empty if nothing was generated. The offsets are zero until
  /// `Kernels::bind` fills them in.
  std::string generated() const {
    std::string bytes = std::string(pointers.size() * sizeof(cl_ulong), 0) + numbers;
    bytes.resize(static_cast<std::size_t>(round_up(std::ssize(bytes), sizeof(cl_ulong))));
    return bytes;
  }
};

/// A builder for one kernel launch. The top of this file says how it must match the kernel.
class Launch {
 public:
  /// `kernel` is the name of the kernel function, and `files` are the texts from sources.hpp that it needs.
  Launch(const OpenClDeviceInfo& device, std::string kernel, std::initializer_list<std::string_view> files)
      : kernel_(std::move(kernel)),
        casts_(device.family != DeviceFamily::cpu),
        ptx_(device.tensor_cores),
        max_group_(device.max_group) {
    for (const std::string_view file : files) body_ += file;
  }

  /// Adds `#define name value`. The name may have a parameter list, and the parts of the value are joined as text.
  template <class... Parts>
  Launch& define(std::string_view name, const Parts&... value) {
    defines_ += text("#define ", name, " ", value..., "\n");
    return *this;
  }

  /// Has the program built as a later version of OpenCL C than 1.2, such as "CL3.0".
  Launch& language(std::string_view version) {
    if (version != "CL1.2") defines_.insert(0, text(language_line, version, "\n"));
    return *this;
  }

  /// Tells the kernel how to read a tensor. For the name "x" it defines X_STORED, the type in memory, X_NUMBER, the
  /// type to compute in, and `load_x(pointer)`, which loads and converts `lanes` elements. `aligned` promises that
  /// every such load is aligned. The tensor itself is given to `pass` separately.
  Launch& reads(std::string_view name, DType dtype, int lanes = 1, bool aligned = true) {
    std::string upper(name);
    std::ranges::transform(upper, upper.begin(), [](unsigned char c) { return std::toupper(c); });
    define(upper + "_STORED", stored_type(dtype)).define(upper + "_NUMBER", number_type(dtype));
    return define(text("load_", name, "(at)"), load(dtype, lanes, aligned && casts_, "(at)"));
  }

  /// Appends arguments that the kernel declares by hand. A `std::int64_t` is narrowed to an int.
  template <class... Values>
  Launch& pass(const Values&... values) {
    (arguments_.own.push_back(argument(values)), ...);
    return *this;
  }
  /// Appends one such argument, converted to the compute type of `dtype`.
  Launch& pass_number(DType dtype, Scalar value) {
    arguments_.own.emplace_back(number(dtype, value));
    return *this;
  }

  /// Adds a generated argument, and returns the OpenCL C that reads it, such as "generated.at4". That text is valid in
  /// any function that has GENERATED_PARAMS.
  std::string parameter(DType dtype, Scalar value) {
    const std::string bytes = number(dtype, value);
    return field(number_type(dtype), bytes, std::ssize(bytes));
  }
  std::string parameter(const Divisor& divisor) { return field("Divisor", bytes_of(divisor), alignof(Divisor)); }
  /// The same for memory: the returned text is a pointer to the stored type of `dtype`. The pointer is const unless
  /// `writes`, and its buffer is declared `restrict` unless `aliased`.
  std::string parameter(const Pointer& pointer, DType dtype, bool writes, bool aliased) {
    const std::string space = writes ? "global " : "global const ";
    const std::size_t index = buffer_types_.size();
    buffer_types_.push_back(text(space, "uchar*", aliased ? "" : " restrict"));
    arguments_.pointers.push_back(pointer);
    return text("((", space, stored_type(dtype), "*)(OR_SHARED(generated_buffer", index,
                ") + OFFSET_BYTES(generated.offset", index, ")))");
  }

  /// Has the output's buffer passed only once, however many tensors lie in it, as all in an arena do. NVIDIA's driver
  /// takes 4 us for a launch and 0.3 us more for each buffer that is not null, which matters to kernels that run for
  /// less than that. Call this before `parameter`.
  Launch& share_buffer() {
    parameter(Pointer{}, u8, true, true);
    arguments_.first_is_shared = true;
    return define("SHARED_BUFFER", "generated_buffer0");
  }

  /// Returns OpenCL C for the offset, in elements, of the element of `view` whose row-major position is `index`. Sizes
  /// and strides become generated arguments. With `unit_steps`, an innermost stride of 1 is left out of the text
  /// instead.
  std::string offset_in(const View& view, std::string_view index, bool unit_steps = false) {
    struct Spelling {
      Launch& launch;
      bool unit_steps;

      std::string quotient(const std::string& x, Divisor by) { return call("quotient", x, by); }
      std::string modulo(const std::string& x, Divisor by) { return call("modulo", x, by); }
      std::string times(const std::string& x, std::int64_t stride, bool innermost) {
        return innermost && unit_steps && stride == 1 ? x : x + " * " + launch.parameter(i32, stride);
      }
      std::string call(const char* function, const std::string& x, Divisor by) {
        return text(function, "(", x, ", ", launch.parameter(by), ")");
      }
    };
    return offset_text(view, index, Spelling{*this, unit_steps});
  }

  /// Appends code that goes just before the kernel's files.
  Launch& generated(std::string_view code) {
    generated_ += code;
    return *this;
  }
  /// Whether aligned vectors are loaded and stored through pointer casts. On CPUs, vloadn and vstoren are used instead.
  bool casts() const { return casts_; }
  /// Whether the helpers of ptx.cl are there.
  bool has_ptx() const { return ptx_; }

  /// Sets the grid to `count` work-groups of `size` work-items each. If `size` is zeros, `count` is in work-items and
  /// the driver chooses the work-group size.
  Launch& groups(std::array<std::int64_t, 3> count, std::array<std::int64_t, 2> size) {
    group_ = {static_cast<std::size_t>(size[0]), static_cast<std::size_t>(size[1]), 1};
    for (std::size_t axis = 0; axis < 3; ++axis)
      items_[axis] = static_cast<std::size_t>(count[axis]) * std::max<std::size_t>(group_[axis], 1);
    return *this;
  }
  /// Sets a one-dimensional grid of `count` work-items, rounded up to whole work-groups. The kernel must skip the
  /// excess.
  Launch& items(std::int64_t count, std::int64_t group = 128) {
    group = std::min(group, max_group_);
    return groups({ceil_div(count, group), 1, 1}, {group, 1}).let_group_shrink();
  }
  /// Says that the work-items are independent. Unless the kernel declares its work-group's size, it then runs in
  /// smaller work-groups where its limits call for that.
  Launch& let_group_shrink() {
    group_may_shrink_ = true;
    return *this;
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
  bool group_may_shrink() const { return group_may_shrink_; }
  const Arguments& arguments() const { return arguments_; }
  /// A hash of the code and the work-group's size, which decide whether a device can run it. `redirect` keeps it.
  std::size_t identity() const {
    return std::hash<std::string>()(text(kernel_, " ", group_[0], " ", group_[1], defines_, generated_, body_));
  }
  /// The whole text of the program, by which it is also cached.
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

  /// Appends a member to the generated struct, named after its offset in `numbers`, and returns the text that reads it.
  std::string field(std::string_view type, std::string_view bytes, std::int64_t alignment) {
    std::string& numbers = arguments_.numbers;
    numbers.resize(static_cast<std::size_t>(round_up(std::ssize(numbers), alignment)));
    const std::string name = text("at", numbers.size());
    numbers += bytes;
    fields_ += text("  ", type, " ", name, ";\n");
    return "generated." + name;
  }

  /// Declares the generated struct, and defines GENERATED_PARAMS and GENERATED_ARGS, for a function's parameter list
  /// and for a call to it. Each is empty or starts with a comma. The order must match `Kernels::set_arguments`.
  std::string declarations() const {
    if (buffer_types_.empty() && fields_.empty()) return "#define GENERATED_PARAMS\n#define GENERATED_ARGS\n";
    std::string offsets;
    std::string aliases;
    std::string parameters = "#define GENERATED_PARAMS , GeneratedNumbers generated";
    std::string names = "#define GENERATED_ARGS , generated";
    for (std::size_t i = 0; i < buffer_types_.size(); ++i) {
      offsets += text("  BYTE_OFFSET offset", i, ";\n");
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
  bool ptx_;
  bool group_may_shrink_ = false;
  std::int64_t max_group_;
  std::string defines_, fields_, generated_, body_;
  std::vector<std::string> buffer_types_;
  Arguments arguments_;
  std::array<std::size_t, 3> items_{}, group_{};
};

/// The launches that compute one task, in order, and the scratch memory that holds their intermediate results.
struct Recipe {
  std::vector<Launch> launches;
  std::int64_t scratch_bytes = 0;
  std::string variant = {};  ///< the name of the chosen kernel variant, if there was a choice

  /// Appends a recipe that was made for a sub-task. Its operand i becomes `operands[i]`, its output becomes `output`,
  /// and its scratch memory is placed after what is already reserved.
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

  /// Reserves aligned scratch memory for a tensor.
  Pointer reserve(const TensorType& type) {
    return {Pointer::scratch,
            std::exchange(scratch_bytes, scratch_bytes + round_up(type.bytes(), OpenCl::capabilities.alignment))};
  }
};

}  // namespace nnrt::detail::opencl
