// The compiled part of the Python module. It passes tensors as bytes; nnrt/__init__.py makes NumPy arrays of them.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "options.hpp"
#include "session.hpp"

namespace nnrt::python {
namespace {

namespace nb = nanobind;
using Sizes = std::vector<std::int64_t>;
using Bytes = nb::ndarray<const std::uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
/// By name: NumPy's code for the type, the shape and the elements.
using Arrays = std::map<std::string, std::tuple<std::string, Sizes, Bytes>>;
using Unlocked = nb::gil_scoped_release;

Weights tensors_of(const Arrays& arrays) {
  Weights tensors;
  for (const auto& [name, array] : arrays) {
    const auto& [code, sizes, bytes] = array;
    const auto traits = std::ranges::find(detail::type_table, code, &detail::TypeTraits::npy);
    if (traits == std::end(detail::type_table) || std::ssize(sizes) > max_rank)
      throw Error(ErrorCode::invalid_argument, "the input '", name, "' is an array of '", code, "' with ", sizes.size(),
                  " axes, which nnrt does not take");
    auto* const first = reinterpret_cast<std::byte*>(const_cast<std::uint8_t*>(bytes.data()));
    tensors[name] = {{traits->type, Shape(sizes)}, {std::shared_ptr<std::byte>(), first}};
  }
  return tensors;
}

nb::tuple array_of(const Tensor& tensor) {
  const nb::capsule owner(new Tensor(tensor), [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  return nb::make_tuple(detail::traits_of(tensor.dtype()).npy, Sizes(tensor.shape().begin(), tensor.shape().end()),
                        nb::ndarray<nb::numpy, std::uint8_t>(tensor.data().get(), {tensor.bytes().size()}, owner));
}

/// Text from a model's file may not be UTF-8.
nb::object text_of(std::string_view text) {
  return nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "replace");
}

nb::list ports_of(const std::vector<TensorInfo>& infos) {
  nb::list ports;
  for (const TensorInfo& info : infos) {
    const auto sizes = info.shape ? std::optional(Sizes(info.shape->begin(), info.shape->end())) : std::nullopt;
    ports.append(nb::make_tuple(text_of(info.name), detail::traits_of(info.dtype).npy, sizes));
  }
  return ports;
}

nb::list steps_of(const std::vector<StepInfo>& steps) {
  nb::list all;
  for (const StepInfo& step : steps)
    all.append(nb::make_tuple(step.op, step.backend, text_of(step.layer), step.kernel.kernel, step.milliseconds));
  return all;
}

tools::Request request_of(const std::vector<std::string>& options) {
  tools::Request request;
  request.cache_dir = tools::default_cache_dir();
  tools::apply_options(options, request);
  return request;
}

nb::list run(tools::Session& session, const Arrays& arrays) {
  const Weights inputs = tensors_of(arrays);
  std::vector<Tensor> outputs;
  {
    const Unlocked unlocked;
    for (const auto& [name, tensor] : inputs) session.set_shape(name, tensor.shape());
    tools::AnyExecutor& executor = session.executor();
    for (const auto& [name, tensor] : inputs) executor.input(name).write(tensor);
    executor.enqueue();
    for (const tools::AnyHandle& output : executor.outputs()) outputs.push_back(output.read());
  }
  nb::list results;
  for (const Tensor& output : outputs) results.append(array_of(output));
  return results;
}

template <class F>
auto unlocked(F f) {
  const Unlocked released;
  return f();
}

/// Raises `nnrt.Error`, with the name of the code.
void translate(const std::exception_ptr& thrown, void*) {
  constexpr const char* codes[] = {"invalid_argument", "invalid_model", "unsupported",
                                   "limit_exceeded",   "invalid_state", "io",
                                   "no_device",        "device"};
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("nnrt").attr("Error");
    PyErr_SetObject(type.ptr(), type(text_of(error.what()), codes[static_cast<int>(error.code())]).ptr());
  }
}

void define(nb::module_& module) {
  using tools::Session;
  using Path = const std::filesystem::path&;
  using Options = const std::vector<std::string>&;
  const nb::call_guard<Unlocked> without_gil;
  nb::register_exception_translator(translate);
  module.attr("version") = NNRT_VERSION;

  module.def(
      "load", [](Path path, Options options) { return Session(path, request_of(options)); }, without_gil);
  nb::class_<Session>(module, "Session")
      .def("inputs", [](const Session& session) { return ports_of(session.model().inputs()); })
      .def("outputs", [](const Session& session) { return ports_of(session.model().outputs()); })
      .def("device", [](const Session& session) { return tools::device_name(session.runtime()); })
      .def("missing", [](const Session& session) { return session.runtime().missing(); })
      .def("run", run)
      .def(
          "reset",
          [](Session& session) {
            if (session.loaded()) session.executor().reset();
          },
          without_gil)
      .def("clone", &Session::clone, without_gil)
      .def("profile", [](Session& session, int runs) {
        return steps_of(unlocked([&] { return session.executor().profile(runs); }));
      });

  module.def(
      "open_generator", [](Path path, Options options) { return tools::open_generator(path, request_of(options)); },
      without_gil);
  nb::class_<Generator>(module, "Generator")
      .def(
          "start", [](Generator& generator, const Arrays& arrays) { generator.start(tensors_of(arrays)); }, without_gil)
      .def("append", [](Generator& generator, const Sizes& tokens) { generator.append(tokens); })
      .def(
          "next",
          [](Generator& generator, float temperature, std::int64_t top_k, float top_p, std::uint64_t seed) {
            return generator.next({temperature, top_k, top_p, seed});
          },
          without_gil)
      .def("logits",
           [](Generator& generator) {
             const std::span<const float> logits = unlocked([&] { return generator.logits(); });
             return array_of({{std::ssize(logits)}, logits});
           })
      .def("rewind", &Generator::rewind)
      .def("tokens", &Generator::tokens)
      .def("context", &Generator::context)
      .def("fallback_reason", [](const Generator& generator) { return text_of(generator.fallback_reason()); });
}

}  // namespace
}  // namespace nnrt::python

NB_MODULE(_core, module) { nnrt::python::define(module); }
