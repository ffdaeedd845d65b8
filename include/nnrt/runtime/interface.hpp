#pragma once

// `Runtime` and `Executor`, without the members that instantiate passes and workloads, which executor.hpp defines. This
// is enough for a file whose executor is compiled elsewhere: in the libraries, or by the user's `extern template`.

#include "nnrt/core/hide_macros.inc"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "nnrt/runtime/devices.hpp"
#include "nnrt/runtime/executor_base.hpp"
#include "nnrt/runtime/options.hpp"

namespace nnrt {

// Defined in model/model.hpp.
class Model;
struct InputShapes;

namespace detail {
template <Backend... Backends>
class Loaded;
}  // namespace detail

template <Backend... Backends>
class Runtime;

/// A loaded network: fused, planned and compiled. `Runtime::load` makes it.
template <Backend... Backends>
class Executor : public ExecutorBase<Backends...> {
  using Base = ExecutorBase<Backends...>;

 public:
  Executor(Executor&&) noexcept;
  Executor& operator=(Executor&&) noexcept;
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  ~Executor();

  /// Runs the network and waits for it.
  void run() {
    enqueue();
    this->wait();
  }

  /// Starts a run, once `events` have passed, and returns as soon as the backends allow.
  template <class... Events>
  void enqueue(const Events&... events) {
    this->alive();
    (this->wait_for(events), ...);
    start();
  }

  /// Gives every state its first value again.
  void reset();

  /// Changes the shapes of the inputs that `given` names, and writes its values. Weights, programs and handles are
  /// kept, and so are the contents of an input or a state whose shape stays. The last few plans are remembered.
  void reshape(const InputShapes& given);

  /// An executor for another thread. It shares weights and programs, and has its own tensors and fresh state.
  Executor clone() const;

  /// What a run does. Where that depends on the data, it is what the last run did, with one trip of each loop.
  std::vector<StepInfo> steps();
  /// The same, with the median time of each step over `runs` runs.
  std::vector<StepInfo> profile(int runs = 10);

  /// The size of the planned arenas, and the least that any plan could take.
  std::int64_t arena_bytes() const;
  std::int64_t live_bytes() const;

 private:
  friend class Runtime<Backends...>;

  using Devices = detail::Devices<Backends...>;
  /// For each backend, the arena that the user gave for it, if any.
  using Arenas = std::tuple<std::optional<MemoryManager<Backends>>...>;

  // These two do the work of a `Runtime`, so that it is compiled wherever the executor is.

  /// Opens the backends that `wanted` names, or all of them if that is null. Throws if none has a device.
  static std::shared_ptr<const Devices> open(const std::vector<std::string>* wanted,
                                             detail::DeviceRequest<Backends>... requests);
  /// `arenas` may be null.
  static Executor load(const Devices& devices, const Arenas* arenas, const Model& model, const LoadOptions& options);

  Executor(typename Base::AllResources resources, const std::vector<std::uint8_t>& order, const Model& model,
           const LoadOptions& options);

  void start();
  detail::Loaded<Backends...>& loaded() const;

  std::unique_ptr<detail::Loaded<Backends...>> loaded_;
};

/// Owns one device for each backend, and loads models on them. Each node runs on the first backend that takes it. A
/// backend with no device is passed over, as long as one is left. Executors may outlive their runtime.
template <Backend... Backends>
class Runtime {
 public:
  /// Prefers the backends in the order of the list. There is one set of options for each.
  Runtime() : Runtime(typename Backends::Options{}...) {}
  explicit Runtime(const typename Backends::Options&... options)
      : devices_(Executor<Backends...>::open(nullptr, detail::DeviceRequest<Backends>(options)...)) {}
  /// Uses only the backends that `order` names, and prefers them in that order.
  Runtime(const std::vector<std::string>& order, const typename Backends::Options&... options)
      : devices_(Executor<Backends...>::open(&order, detail::DeviceRequest<Backends>(options)...)) {}

  /// Copies share their devices. Moving copies too, so a runtime always has them.
  Runtime(const Runtime&) = default;
  Runtime& operator=(const Runtime&) = default;

  /// Fuses, plans and compiles a model. A backend uses the arena that is given for it, or else one of its own.
  template <class... Sharing>
  Executor<Backends...> load(const Model& model, const LoadOptions& options = {},
                             const MemoryManager<Sharing>&... arenas) const {
    if constexpr (sizeof...(Sharing) == 0) {
      return Executor<Backends...>::load(*devices_, nullptr, model, options);
    } else {
      typename Executor<Backends...>::Arenas given;
      ((std::get<std::optional<MemoryManager<Sharing>>>(given) = arenas), ...);
      return Executor<Backends...>::load(*devices_, &given, model, options);
    }
  }

  /// The same for what `reshape` takes. It is a template so that a list in braces still means `LoadOptions`.
  template <std::same_as<InputShapes> Given, class... Sharing>
  Executor<Backends...> load(const Model& model, const Given& given, const MemoryManager<Sharing>&... arenas) const {
    return load(model, LoadOptions{.shapes = given.shapes, .values = given.values, .sizes = given.sizes}, arenas...);
  }

  /// Whether `B` is in use and has a device.
  template <class B>
  bool has() const {
    return std::get<detail::backend_index<B, Backends...>>(devices_->each).has_value();
  }

  /// A handle to the device of `B`. Throws if there is none.
  template <class B>
  typename B::Device device() const {
    const auto& device = std::get<detail::backend_index<B, Backends...>>(devices_->each);
    if (!device) throw Error(ErrorCode::no_device, "the runtime has no device for ", B::name, ". ", missing());
    return *device;
  }

  /// The backends that have a device, in order of preference.
  std::vector<std::string_view> order() const {
    std::vector<std::string_view> found;
    for (const std::uint8_t index : devices_->order) found.push_back(names[index]);
    return found;
  }

  /// Why the backends that were passed over have no device; empty if all have one.
  const std::string& missing() const { return devices_->missing; }

 private:
  static constexpr std::string_view names[] = {Backends::name...};

  std::shared_ptr<const detail::Devices<Backends...>> devices_;
};

}  // namespace nnrt

#include "nnrt/core/restore_macros.inc"
