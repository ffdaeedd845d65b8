// The C interface, on the compiled libraries.

#include "nnrt/nnrt.h"

#include <algorithm>
#include <cstdio>
#include <exception>
#include <new>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "options.hpp"
#include "session.hpp"

struct nnrt_network {
  nnrt::tools::Session session;
};

struct nnrt_generator {
  nnrt::Generator generator;
  nnrt::Sampling sampling;
};

namespace {

using nnrt::Error;
using nnrt::ErrorCode;

static_assert(NNRT_DEVICE == static_cast<int>(ErrorCode::device) + 1 && NNRT_F64 == static_cast<int>(nnrt::f64));
static_assert(std::size(nnrt_port{}.shape) == nnrt::max_rank);

// An array, so that noting a failure cannot fail.
thread_local char last_error[2048];

template <class F>
nnrt_status guarded(F f) noexcept {
  const auto failed = [](int status, const char* cause) {
    std::snprintf(last_error, sizeof last_error, "%s", cause);
    return static_cast<nnrt_status>(status);
  };
  try {
    f();
    return NNRT_OK;
  } catch (const Error& error) {
    return failed(static_cast<int>(error.code()) + 1, error.what());
  } catch (const std::bad_alloc&) {
    return failed(NNRT_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return failed(NNRT_SYSTEM, error.what());
  }
}

template <class T>
T* given(T* pointer, const char* name) {
  if (pointer == nullptr) throw Error(ErrorCode::invalid_argument, "'", name, "' is NULL");
  return pointer;
}

nnrt::tools::Request request_of(const char* path, const char* const* options) {
  std::vector<std::string> settings;
  while (options != nullptr && *options != nullptr) settings.emplace_back(*options++);
  nnrt::tools::Request request;
  nnrt::tools::apply_options(settings, request);
  const std::string_view name = given(path, "path");
  request.model = std::u8string(name.begin(), name.end());
  return request;
}

nnrt::tools::Session& session_of(nnrt_network* network) { return given(network, "network")->session; }

const nnrt::TensorInfo& port_at(const std::vector<nnrt::TensorInfo>& ports, std::size_t index) {
  if (index >= ports.size())
    throw Error(ErrorCode::invalid_argument, "the index ", index, " is not below ", ports.size());
  return ports[index];
}

nnrt_status describe(nnrt_network* network, bool input, std::size_t index, nnrt_port* port) {
  return guarded([&] {
    nnrt::tools::Session& session = session_of(network);
    const nnrt::TensorInfo& declared = port_at(input ? session.model().inputs() : session.model().outputs(), index);
    nnrt::TensorInfo now = declared;
    if (session.loaded()) {
      const auto handle = input ? session.loaded()->input(index) : session.loaded()->output(index);
      now.dtype = handle.dtype();
      now.shape = handle.shape();
    }
    const std::int64_t bytes = session.loaded() ? nnrt::TensorType{now.dtype, *now.shape}.bytes() : 0;
    *given(port, "port") = {declared.name.c_str(),
                            static_cast<nnrt_dtype>(now.dtype),
                            now.shape ? now.shape->rank() : -1,
                            {},
                            static_cast<std::size_t>(bytes)};
    if (now.shape) std::ranges::copy(*now.shape, port->shape);
  });
}

/// The caller's memory, as a tensor of the handle's type.
nnrt::Tensor borrowed(const nnrt::tools::AnyHandle& handle, const void* data, std::size_t bytes) {
  if (std::cmp_not_equal(bytes, handle.type().bytes())) {
    throw Error(ErrorCode::invalid_argument, "'", handle.name(), "' is ", handle.type(), ", which takes ",
                handle.type().bytes(), " bytes, not ", bytes);
  }
  if (bytes > 0) given(data, "data");
  return {handle.type(), {std::shared_ptr<std::byte>(), static_cast<std::byte*>(const_cast<void*>(data))}};
}

}  // namespace

const char* nnrt_version() { return NNRT_VERSION; }
const char* nnrt_last_error() { return last_error; }

nnrt_status nnrt_network_load(const char* path, const char* const* options, nnrt_network** network) {
  return guarded([&] {
    *given(network, "network") = nullptr;
    const nnrt::tools::Request request = request_of(path, options);
    *network = new nnrt_network{{request.model, request}};
  });
}

void nnrt_network_free(nnrt_network* network) { delete network; }

size_t nnrt_network_input_count(const nnrt_network* network) {
  return network != nullptr ? network->session.model().inputs().size() : 0;
}
size_t nnrt_network_output_count(const nnrt_network* network) {
  return network != nullptr ? network->session.model().outputs().size() : 0;
}

nnrt_status nnrt_network_input(nnrt_network* network, size_t index, nnrt_port* port) {
  return describe(network, true, index, port);
}
nnrt_status nnrt_network_output(nnrt_network* network, size_t index, nnrt_port* port) {
  return describe(network, false, index, port);
}

nnrt_status nnrt_network_set_shape(nnrt_network* network, size_t input, const int64_t* shape, int32_t rank) {
  return guarded([&] {
    const std::string& name = port_at(session_of(network).model().inputs(), input).name;
    if (rank < 0 || rank > nnrt::max_rank) throw Error(ErrorCode::invalid_argument, "a rank cannot be ", rank);
    nnrt::Shape sizes;
    for (int axis = 0; axis < rank; ++axis) sizes.push_back(given(shape, "shape")[axis]);
    if (std::ranges::any_of(sizes, [](std::int64_t size) { return size < 0; }))
      throw Error(ErrorCode::invalid_argument, "the input '", name, "' cannot have the shape ", sizes);
    session_of(network).set_shape(name, sizes);
  });
}

nnrt_status nnrt_network_prepare(nnrt_network* network) {
  return guarded([&] { session_of(network).executor(); });
}

nnrt_status nnrt_network_write(nnrt_network* network, size_t input, const void* data, size_t bytes) {
  return guarded([&] {
    nnrt::tools::AnyHandle handle = session_of(network).executor().input(input);
    handle.write(borrowed(handle, data, bytes));
  });
}

nnrt_status nnrt_network_run(nnrt_network* network) {
  return guarded([&] { session_of(network).executor().run(); });
}

nnrt_status nnrt_network_read(nnrt_network* network, size_t output, void* data, size_t bytes) {
  return guarded([&] {
    const nnrt::tools::AnyHandle handle = session_of(network).executor().output(output);
    nnrt::Tensor target = borrowed(handle, data, bytes);
    handle.read(target);
  });
}

nnrt_status nnrt_network_reset(nnrt_network* network) {
  return guarded([&] {
    if (session_of(network).loaded()) session_of(network).executor().reset();
  });
}

nnrt_status nnrt_generator_load(const char* path, const char* const* options, nnrt_generator** generator) {
  return guarded([&] {
    *given(generator, "generator") = nullptr;
    const nnrt::tools::Request request = request_of(path, options);
    *generator = new nnrt_generator{nnrt::tools::open_generator(request.model, request),
                                    {request.temperature, request.top_k, request.top_p, request.seed}};
  });
}

void nnrt_generator_free(nnrt_generator* generator) { delete generator; }

nnrt_status nnrt_generator_append(nnrt_generator* generator, const int64_t* tokens, size_t count) {
  return guarded([&] {
    given(generator, "generator")->generator.append({count > 0 ? given(tokens, "tokens") : tokens, count});
  });
}

nnrt_status nnrt_generator_next(nnrt_generator* generator, int64_t* token) {
  return guarded([&] {
    given(generator, "generator");
    given(token, "token");
    *token = generator->generator.next(generator->sampling);
  });
}

nnrt_status nnrt_generator_rewind(nnrt_generator* generator, size_t length) {
  return guarded([&] { given(generator, "generator")->generator.rewind(static_cast<std::int64_t>(length)); });
}
