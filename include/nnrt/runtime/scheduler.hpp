#pragma once

// Turns a graph into a schedule: the steps of a run, and the place of every tensor that they read and write.
//
// A place is a view of a storage, and a storage is a port, a constant or a block of the arena. residence.hpp has
// already decided each value's backend and type. What is left is to avoid copies, in three sweeps:
//
//   1. Backwards, each value that ends up in an output or in a concat is offered its final place there, its home.
//      Its producer can then write it in place:
//
//          conv A --+                       +-----------+-----------+
//                   +-- concat -- output    |  A's home | B's home  |    one storage, and no step for the concat
//          conv B --+                       +-----------+-----------+
//
//   2. Forwards, each node becomes a step, or just a view if it only rearranges elements. A copy or a transfer is
//      added where a workload cannot take the view that it would get.
//   3. Forwards again, an elementwise step takes over the storage of an operand that nothing later reads.

#include <algorithm>
#include <optional>
#include <vector>

#include "nnrt/runtime/residence.hpp"
#include "nnrt/runtime/schedule.hpp"

namespace nnrt::detail {

class Scheduler {
 public:
  constexpr Scheduler(const Graph& graph, const Targets& targets)
      : graph_(graph), targets_(targets), residences_(residences(graph, targets)), values_(graph.size()) {}

  constexpr Schedule run() && {
    add_ports();
    for (NodeId id = graph_.size(); id-- > 0;) offer_homes(id);
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (!graph_[id].constant) place(id);
    }
    for (std::uint32_t i = 0; i < graph_.outputs().size(); ++i) deliver(graph_.outputs()[i].node, output_place(i));
    if (targets_.in_place) merge_in_place();
    for (Storage& storage : schedule_.storages) {
      if (storage.kind == Storage::arena && storage.block.first == unused) storage.block = {};
    }
    return std::move(schedule_);
  }

 private:
  static constexpr std::uint32_t unused = ~std::uint32_t{0};

  /// Where one value is to be written, and where it can be read.
  struct Whereabouts {
    std::optional<Place> home;
    std::vector<Place> places;  ///< the first, then copies in other layouts, types or backends
  };

  constexpr std::uint8_t backend_of(const Place& place) const { return schedule_.storages[place.storage].backend; }
  constexpr const Capabilities& can(std::uint8_t backend) const { return targets_.capabilities[backend]; }

  /// A new storage, and a dense view of all of it. The memory planner gives arena storages their addresses later.
  constexpr Place allocate(std::uint8_t backend, const TensorType& type, Storage::Kind kind = Storage::arena,
                           std::uint32_t index = 0) {
    schedule_.storages.push_back({kind, backend, index, {round_up(type.bytes(), can(backend).alignment), unused}});
    return {static_cast<std::uint32_t>(schedule_.storages.size() - 1), View::dense(type)};
  }
  constexpr Place allocate(NodeId id) {
    return allocate(residences_[id].backend, {residences_[id].dtype, graph_[id].type.shape});
  }

  constexpr Place output_place(std::uint32_t index) const {
    const auto storage = static_cast<std::uint32_t>(graph_.inputs().size()) + index;
    return {storage, View::dense(graph_[graph_.outputs()[index].node].type)};
  }

  /// The first storages are the inputs and then the outputs, in the order of the graph. The engine relies on that.
  constexpr void add_ports() {
    for (std::uint32_t i = 0; i < graph_.inputs().size(); ++i) {
      const NodeId id = graph_.inputs()[i].node;
      values_[id].places.push_back(allocate(residences_[id].backend, graph_[id].type, Storage::input, i));
    }
    for (std::uint32_t i = 0; i < graph_.outputs().size(); ++i) {
      const NodeId id = graph_.outputs()[i].node;
      const std::uint8_t backend =
          graph_[id].constant || targets_.ports_on_mover ? targets_.mover : residences_[id].backend;
      offer(id, allocate(backend, graph_[id].type, Storage::output, i));
    }
  }

  /// Makes `home` the place where a value is written, unless it has one already or its producer could not write there.
  constexpr void offer(NodeId id, const Place& home) {
    const Node& node = graph_[id];
    if (values_[id].home || node.constant || residences_[id].backend != backend_of(home)) return;
    const bool moves = is_movement(node) || std::holds_alternative<op::Elementwise>(node.op);
    if (!moves && !is_computed(node)) return;
    const Layout most = moves ? Layout::dense_rows : has_epilogue(node.op) ? Layout::rows : Layout::dense;
    // A value that others read too must not lose precision to where it is written.
    const bool narrows = size_of(home.view.dtype) < size_of(residences_[id].dtype) && node.uses > 1;
    const bool retypes = std::holds_alternative<op::Custom>(node.op) && home.view.dtype != node.type.dtype;
    const bool needs_converting = home.view.dtype == f64 && !moves && !std::holds_alternative<op::Custom>(node.op);
    if (home.view.layout() <= most && !narrows && !retypes && !needs_converting) values_[id].home = home;
  }

  /// Calls `f(part, its place in `whole`)` for each operand of a concat.
  template <class F>
  constexpr void for_each_part(NodeId id, const Place& whole, F f) {
    const int axis = std::get<op::Concat>(graph_[id].op).axis;
    std::int64_t start = 0;
    for (const NodeId part : graph_.operands(id)) {
      const std::int64_t size = graph_[part].type.shape[axis];
      f(part, Place{whole.storage, whole.view.narrowed(axis, start, size)});
      start += size;
    }
  }

  /// Passes a home on to a node's operands: a slice of it to each part of a concat, and through a reshape or a
  /// transpose the same memory in the operand's own shape.
  constexpr void offer_homes(NodeId id) {
    const Node& node = graph_[id];
    if (node.constant || !is_movement(node)) return;
    std::optional<Place>& home = values_[id].home;
    if (std::holds_alternative<op::Concat>(node.op)) {
      if (!home) home = allocate(id);
      return for_each_part(id, *home, [&](NodeId part, const Place& place) { offer(part, place); });
    }
    if (!home) return;
    const NodeId source = graph_.operands(id)[0];
    const Shape& shape = graph_[source].type.shape;
    if (const auto* copy = std::get_if<op::Copy>(&node.op)) {
      if (copy->is_transpose(shape))
        offer(source, {home->storage, home->view.permuted(inverse_permutation(copy->axes))});
    } else if (const auto view = home->view.reshaped(shape)) {
      offer(source, {home->storage, *view});
    }
  }

  /// Appends a step, and stretches the lifetime of every storage that it touches to include it.
  constexpr void emit(Step::Kind kind, NodeId id, std::span<const Place> operands, const Place& output) {
    if (output.view.shape.elements() == 0) return;
    const auto now = static_cast<std::uint32_t>(schedule_.steps.size());
    const auto touch = [&](const Place& place) {
      Block& block = schedule_.storages[place.storage].block;
      block = {block.bytes, std::min(block.first, now), now};
    };
    const Range range{static_cast<std::uint32_t>(schedule_.operands.size()),
                      static_cast<std::uint32_t>(operands.size())};
    schedule_.steps.push_back({kind, id, range, output});
    touch(output);
    for (const Place& operand : operands) touch(schedule_.operands.emplace_back(operand));
  }

  /// The value on `backend`, in `layout` or a stricter one. Where it has to be copied, or `exact` is set, it is in
  /// `dtype`. It takes at most a transfer and then a copy. Both are remembered, so later readers share them.
  constexpr Place fetch(NodeId id, std::uint8_t backend, Layout layout, DType dtype, bool exact = false) {
    if (graph_[id].constant) return allocate(backend, {dtype, graph_[id].type.shape}, Storage::constant, id);
    const auto is_there = [&](const Place& place) { return backend_of(place) == backend; };
    if (std::ranges::none_of(values_[id].places, is_there)) {
      // A backend without views cannot copy, so for that one the value gets its type before it leaves.
      transfer_to(id, backend, exact && !can(backend).views ? std::optional(dtype) : std::nullopt);
    }
    return arrange(id, backend, layout, dtype, exact);
  }

  /// `fetch` for a value that is on `backend` already. One copy changes both the layout and the type.
  constexpr Place arrange(NodeId id, std::uint8_t backend, Layout layout, DType dtype, bool exact) {
    if (!can(backend).views) layout = Layout::dense;
    std::vector<Place>& places = values_[id].places;
    std::optional<Place> source;
    for (const Place& place : places) {
      if (backend_of(place) != backend) continue;
      if (place.view.layout() <= layout && (!exact || place.view.dtype == dtype)) return place;
      if (!source) source = place;
    }
    places.push_back(allocate(backend, {dtype, graph_[id].type.shape}));
    emit(Step::copy, id, {&*source, 1}, places.back());
    return places.back();
  }

  /// Moves a value to `backend`, in `dtype` if that is given. A transfer takes dense bytes, so the backend that made
  /// the value arranges it first.
  constexpr void transfer_to(NodeId id, std::uint8_t backend, std::optional<DType> dtype) {
    const Place origin = values_[id].places[0];
    const Place dense =
        arrange(id, backend_of(origin), Layout::dense, dtype.value_or(origin.view.dtype), dtype.has_value());
    values_[id].places.push_back(allocate(backend, dense.view.type()));
    emit(Step::transfer, id, {&dense, 1}, values_[id].places.back());
  }

  /// The value on `backend`, in whatever layout and type it has there.
  constexpr Place fetch_any(NodeId id, std::uint8_t backend) {
    return fetch(id, backend, Layout::strided, residences_[id].dtype);
  }

  /// Makes sure that the value is at `target`.
  constexpr void deliver(NodeId id, const Place& target) {
    if (std::ranges::find(values_[id].places, target) != values_[id].places.end()) return;
    const Place source = fetch_any(id, backend_of(target));
    const bool plain = !can(backend_of(target)).views && source.view.dtype == target.view.dtype;
    emit(plain ? Step::transfer : Step::copy, id, {&source, 1}, target);
  }

  /// Sweep 2, for one node.
  constexpr void place(NodeId id) {
    const Node& node = graph_[id];
    const std::optional<Place> home = values_[id].home;
    std::vector<Place>& places = values_[id].places;
    if (is_computed(node)) {
      const std::vector<Place> operands = fetch_operands(id);
      places.push_back(home ? *home : allocate(id));
      emit(Step::compute, id, operands, places[0]);
    } else if (home && std::holds_alternative<op::Concat>(node.op)) {
      for_each_part(id, *home, [&](NodeId part, const Place& place) { deliver(part, place); });
      places.push_back(*home);
    } else if (is_movement(node)) {
      places.push_back(view_of_operand(id));
      if (!home || *home == places[0]) return;
      deliver(id, *home);
      places[0] = *home;
    }
  }

  /// The result of a reshape or a strided copy, as a view of its operand. A reshape that the operand's strides cannot
  /// express takes a dense copy first.
  constexpr Place view_of_operand(NodeId id) {
    const NodeId source = graph_.operands(id)[0];
    const auto [backend, dtype] = residences_[id];
    Place place = fetch_any(source, backend);
    if (const auto* copy = std::get_if<op::Copy>(&graph_[id].op)) return {place.storage, copy->of(place.view)};
    const Shape& shape = graph_[id].type.shape;
    if (!place.view.reshaped(shape)) place = fetch(source, backend, Layout::dense, dtype);
    return {place.storage, place.view.reshaped(shape).value_or(View{})};
  }

  /// Each input in the layout that the primitive asks for, and then the side operands, which may have any strides.
  constexpr std::vector<Place> fetch_operands(NodeId id) {
    const Node& node = graph_[id];
    const std::span<const NodeId> operands = graph_.operands(id);
    std::vector<TensorType> types(node.inputs);
    for (std::uint32_t i = 0; i < node.inputs; ++i) types[i] = graph_[operands[i]].type;
    std::vector<Place> places;
    for (std::uint32_t i = 0; i < node.inputs; ++i) {
      const Layout layout = std::visit([&](const auto& op) { return op.layout(static_cast<int>(i), types); }, node.op);
      const InputType wanted(node, types[i], residences_[operands[i]].dtype, targets_);
      places.push_back(fetch(operands[i], node.backend, layout, wanted.dtype, wanted.exact));
    }
    for (const NodeId side : operands.subspan(node.inputs)) {
      const bool widen = graph_[side].constant && is_float(graph_[side].type.dtype);
      places.push_back(widen ? fetch(side, node.backend, Layout::dense, f32) : fetch_any(side, node.backend));
    }
    return places;
  }

  /// Lets an elementwise step write over an operand that it is the last to read, where every element is read from just
  /// the place that it is written to.
  constexpr void merge_in_place() {
    std::vector<Storage>& storages = schedule_.storages;
    const auto resolve = [&](Place& place) {
      if (storages[place.storage].kind == Storage::merged) place.storage = storages[place.storage].index;
    };
    for (std::uint32_t now = 0; now < schedule_.steps.size(); ++now) {
      Step& step = schedule_.steps[now];
      const std::span<Place> operands(schedule_.operands.data() + step.operands.first, step.operands.count);
      for (Place& operand : operands) resolve(operand);
      resolve(step.output);
      Storage& output = storages[step.output.storage];
      const bool elementwise =
          step.kind == Step::compute && std::holds_alternative<op::Elementwise>(graph_[step.node].op);
      if (!elementwise || output.kind != Storage::arena || output.block.first != now) continue;
      for (const Place& operand : operands) {
        Storage& old = storages[operand.storage];
        const auto clashes = [&](const Place& other) {
          return other.storage == operand.storage && other.view != step.output.view;
        };
        if (old.kind != Storage::arena || old.block.last != now || old.block.bytes != output.block.bytes) continue;
        if (std::ranges::any_of(operands, clashes)) continue;
        old.block.last = output.block.last;
        output = {Storage::merged, output.backend, operand.storage};
        step.output.storage = operand.storage;
        break;
      }
    }
  }

  const Graph& graph_;
  Targets targets_;
  std::vector<Residence> residences_;
  std::vector<Whereabouts> values_;
  Schedule schedule_;
};

constexpr Schedule make_schedule(const Graph& graph, const Targets& targets) { return Scheduler(graph, targets).run(); }

}  // namespace nnrt::detail
