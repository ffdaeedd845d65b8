// Writes the OpenCL programs of the tensor-core kernels to files, on a machine that need have no GPU.
// scripts/test-tensor-cores then compiles them to machine code.
//
//     tensor_core_programs FOLDER
//
// It prints a line for each program: the file, the architecture to compile it for, and the macros of its build options.
//
// The OpenCL functions at the end of this file take the place of the driver's. They make any device answer as an NVIDIA
// GPU does, keep the text of each program, and build and launch nothing. So the library itself lists the variants and
// writes the programs, and a new variant is covered if one of `cases` is offered it. If none is, this program fails.

#include <algorithm>
#include <cstring>
#include <exception>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <mutex>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "nnrt/backends/opencl.hpp"
#include "nnrt/backends/opencl/library.hpp"
#include "nnrt/backends/opencl/tuning/product_table.hpp"
#include "nnrt/graph/layers.hpp"
#include "nnrt/runtime/runtime.hpp"

namespace {

using namespace nnrt;

/// The GPU that is pretended, and the programs that it was asked to build.
struct PretendedGpu {
  cl_uint capability = 0;  ///< the major version of its compute capability
  std::mutex mutex;
  std::map<std::string, std::string> programs;  ///< the build options, by source
} pretended;

using Layer = std::function<Value(Network&)>;

Value zeros(Network& net, DType dtype, const Shape& shape) { return net.constant(Tensor(dtype, shape)); }

/// Layers that between them reach each branch of the kernels: halves and bytes of either sign, whole vectors and single
/// channels, windows, and a fused depthwise filter.
std::map<std::string, Layer> cases() {
  const auto convolution = [](DType dtype, std::int64_t channels, std::int64_t size, std::int32_t zero = 0) -> Layer {
    return [=](Network& net) {
      const Value x = net.graph.input("x", dtype, {1, 32, 32, channels});
      const Value w = zeros(net, dtype, {256, size, size, channels});
      op::Conv op = detail::make_conv(x, w, {.padding = size / 2});
      op.input_zero = zero;
      op.weight_zero = dtype == u8 ? zero : 0;
      return net.graph.add(op, {x, w});
    };
  };
  const auto heads = [](std::int64_t depth, bool masked) -> Layer {
    return [=](Network& net) {
      const auto tokens = [&](const char* name) { return net.graph.input(name, f16, {1, 256, 4, depth}); };
      return attention(tokens("q"), tokens("k"), tokens("v"), 0.1F,
                       masked ? net.graph.input("mask", f16, {1, 1, 256, 256}) : Value{});
    };
  };
  const Layer dense_layer = [](Network& net) {
    return relu(matmul(net.graph.input("x", f16, {1024, 512}), zeros(net, f16, {512, 512})));
  };
  const Layer floats = [](Network& net) {
    return matmul(net.graph.input("x", f32, {1024, 512}), zeros(net, f32, {512, 512}));
  };
  const Layer separable = [](Network& net) {
    const Value x = net.graph.input("x", f16, {1, 16, 16, 128});
    return conv2d(depthwise_conv(x, zeros(net, f16, {128, 3, 3, 1}), {.padding = 1}), zeros(net, f16, {64, 1, 1, 128}));
  };
  return {{"conv-f16", convolution(f16, 64, 3)},
          {"conv-f16-rgb", convolution(f16, 3, 5)},
          {"conv-i8", convolution(i8, 128, 1)},
          {"conv-i8-padded", convolution(i8, 64, 3, -5)},
          {"conv-u8", convolution(u8, 64, 3, 100)},
          {"dense-f16", dense_layer},
          {"dense-f32", floats},
          {"separable-f16", separable},
          {"attention", heads(64, false)},
          {"attention-masked", heads(128, true)}};
}

/// The kernels of a decoder's token use no tensor cores, but they have PTX of their own.
Value token(Network& net) {
  Graph& g = net.graph;
  const Value qkv = matmul(rms_norm(g.input("x", f16, {1, 512})), zeros(net, f16, {512, 3 * 64}));
  const auto head = [&](std::int64_t index) { return reshape(slice(qkv, 1, 64 * index, 64), {1, 1, 1, 64}); };
  const Shape cache{1, 256, 64};
  return g.add(op::CachedAttention{{}, 0.1F, 0, f16}, {head(0), head(1), head(2), g.input("keys", f16, cache),
                                                       g.input("values", f16, cache), g.input("position", i32, {1})});
}

/// The variants that a layer is offered on the tensor cores, and the programs that it takes with one of them.
struct Loaded {
  std::set<std::string> offered;
  std::map<std::string, std::string> programs;
};

Loaded load_with(const Layer& layer, const std::string& variant) {
  Loaded loaded;
  const auto choose = [&](std::string_view, std::span<const std::string> names) {
    for (const std::string& name : names) {
      if (name.find("mma") != std::string::npos || name.starts_with("tf32x3")) loaded.offered.insert(name);
    }
    return static_cast<std::size_t>(std::ranges::find(names, variant) - names.begin());
  };
  Network network;
  network.graph.output("y", layer(network));
  Runtime<OpenCl>(OpenCl::Options{.choose = choose}).load(network);
  loaded.programs = std::exchange(pretended.programs, {});
  return loaded;
}

/// Writes those of the programs that hold a kernel with PTX, and not those that only pack weights for it.
void write_programs(const Loaded& loaded, const std::filesystem::path& stem, std::string_view architecture) {
  int written = 0;
  for (const auto& [source, options] : loaded.programs) {
    if (source.find("mma.sync") == std::string::npos && source.find("team_sum") == std::string::npos) continue;
    const std::string file = detail::text(stem.string(), ".", written++, ".cl");
    std::ofstream(file) << source;
    std::cout << file << ' ' << architecture;
    std::istringstream words(options);
    for (std::string word; words >> word;) std::cout << (word.starts_with("-D") ? " " + word : "");
    std::cout << '\n';
  }
  if (written == 0) throw Error(ErrorCode::device, "no program of ", stem.string(), " has PTX of its own");
}

/// Writes each variant once, for the oldest architecture that has it. The cases take turns, so each is used too.
void write_all(const std::filesystem::path& folder) {
  std::set<std::string> done;
  for (const auto& [capability, architecture] : {std::pair{8U, "sm_80"}, {9U, "sm_90a"}}) {
    pretended.capability = capability;
    std::map<std::string, std::set<std::string>> offered;
    for (const auto& [name, layer] : cases()) offered[name] = load_with(layer, "").offered;
    for (bool more = true; std::exchange(more, false);) {
      for (const auto& [name, layer] : cases()) {
        const auto next = std::ranges::find_if(offered[name], [&](const auto& each) { return !done.contains(each); });
        if (next == offered[name].end()) continue;
        write_programs(load_with(layer, *next), folder / detail::text(name, ".", *next), architecture);
        more = done.insert(*next).second;
      }
    }
  }
  write_programs(load_with(token, ""), folder / "token", "sm_80");
  using detail::opencl::Tiling;
  for (const Tiling& tiling : detail::opencl::tilings) {
    if (tiling.kernel != Tiling::blocked && tiling.kernel != Tiling::tiled && !done.contains(tiling.name()))
      throw Error(ErrorCode::unsupported, "no case is offered ", tiling.name(), ": add one to " __FILE__);
  }
}

}  // namespace

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t size, void* value, size_t* needed) {
  const auto answer = [&](const auto& said) {
    if (needed != nullptr) *needed = sizeof said;
    if (value != nullptr) std::memcpy(value, &said, std::min(size, sizeof said));
    return CL_SUCCESS;
  };
  constexpr cl_device_info capability_major = 0x4000;
  constexpr cl_device_info capability_minor = 0x4001;
  switch (what) {
    case CL_DEVICE_TYPE: return answer(cl_device_type{CL_DEVICE_TYPE_GPU});
    case CL_DEVICE_VENDOR: return answer("NVIDIA Corporation");
    case CL_DEVICE_EXTENSIONS: return answer("cl_nv_compiler_options cl_nv_device_attribute_query");
    case CL_DEVICE_LOCAL_MEM_SIZE: return answer(cl_ulong{48} << 10);
    case CL_DEVICE_MAX_WORK_GROUP_SIZE: return answer(std::size_t{1024});
    case capability_major: return answer(pretended.capability);
    case capability_minor: return answer(cl_uint{0});
    default: break;
  }
  const auto real = reinterpret_cast<decltype(&clGetDeviceInfo)>(detail::opencl::library().find("clGetDeviceInfo"));
  return real(device, what, size, value, needed);
}

cl_int clBuildProgram(cl_program program, cl_uint, const cl_device_id*, const char* options,
                      void(CL_CALLBACK*)(cl_program, void*), void*) {
  const auto source = detail::opencl::query<std::string>(clGetProgramInfo, program, CL_PROGRAM_SOURCE);
  const std::scoped_lock lock(pretended.mutex);
  pretended.programs[source] = options;
  return CL_SUCCESS;
}

// Every program's binary is the least PTX that can be uncovered, and is taken back as an empty program.
cl_int clGetProgramInfo(cl_program program, cl_program_info what, size_t size, void* value, size_t* needed) {
  constexpr std::string_view ptx = ".target sm_90\n.entry k()\n{\nexit; // while covered\n}";
  if (what == CL_PROGRAM_BINARIES) {
    ptx.copy(*static_cast<char**>(value), ptx.size());
    return CL_SUCCESS;
  }
  const auto real = reinterpret_cast<decltype(&clGetProgramInfo)>(detail::opencl::library().find("clGetProgramInfo"));
  if (what != CL_PROGRAM_BINARY_SIZES) return real(program, what, size, value, needed);
  if (needed != nullptr) *needed = sizeof(size_t);
  if (value != nullptr) *static_cast<size_t*>(value) = ptx.size();
  return CL_SUCCESS;
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint, const cl_device_id*, const size_t*,
                                     const unsigned char**, cl_int*, cl_int* status) {
  const char* empty = "\n";
  return clCreateProgramWithSource(context, 1, &empty, nullptr, status);
}

cl_kernel clCreateKernel(cl_program, const char*, cl_int* status) {
  *status = CL_SUCCESS;
  return nullptr;
}

cl_int clSetKernelArg(cl_kernel, cl_uint, size_t, const void*) { return CL_SUCCESS; }

cl_int clEnqueueNDRangeKernel(cl_command_queue, cl_kernel, cl_uint, const size_t*, const size_t*, const size_t*,
                              cl_uint, const cl_event*, cl_event*) {
  return CL_SUCCESS;
}

int main(int argc, char** argv) try {
  if (argc != 2) throw Error(ErrorCode::invalid_argument, "usage: tensor_core_programs FOLDER");
  write_all(argv[1]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
