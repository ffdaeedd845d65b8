// Adds loops and branches to a network, for the readers.
//
// A long loop whose body has the same shapes in every trip is planned once, and the runtime repeats it. Any other is
// unrolled: its body is added once for each trip. If the condition depends on the inputs, each trip then ends in a cut.

#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "nnrt/graph/editor.hpp"
#include "nnrt/graph/layers/blocks.hpp"
#include "nnrt/graph/layers/elementwise.hpp"
#include "nnrt/model/evaluate.hpp"

namespace nnrt::detail {

/// What one trip gives. It is also how a loop starts, and what the whole loop gives.
struct Trip {
  Value condition = {};  ///< one bool: whether another trip follows. If it is absent, one does.
  std::vector<Value> state = {};
  std::vector<Value> scanned = {};  ///< of the whole loop: stacked along a new first axis
};

/// Adds one trip to the graph, given its number as an i64 and its state.
using LoopBody = std::function<Trip(Value trip, std::span<const Value> state)>;

struct LoopOptions {
  std::int64_t trips = std::numeric_limits<std::int64_t>::max();  ///< at most
  std::size_t scans = 0;                                          ///< how many values each trip adds to `scanned`
  bool unroll = false;  ///< for a body that changes more than its state, such as a variable
};

/// A loop of at most this many trips is unrolled, which lets the passes fuse across trips and needs no copies.
inline constexpr std::int64_t short_loop_trips = 16;

/// A condition as one bool. An absent one is true.
inline Value as_condition(Graph& graph, Value condition) {
  return condition ? reshape(cast(condition, boolean), {}) : graph.fill(boolean, {}, 1);
}

/// Adds the body for the trip `trip` without letting it decide anything. Gives nothing if it tries to, or if it fails:
/// a trip that really runs will then report the fault.
inline std::optional<Trip> try_body(Network& network, const LoopBody& body, Value trip, std::span<const Value> state) {
  struct Restore {
    Value& trip;
    Value outer;
    ~Restore() { trip = outer; }
  } const restore{trace_of(network).trip, std::exchange(trace_of(network).trip, trip)};
  try {
    return body(trip, state);
  } catch (const DiffersByTrip&) {
    return std::nullopt;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::limit_exceeded) throw;
    return std::nullopt;
  }
}

/// The carried tensors that the condition of `loop` depends on. Empty if it also depends on the inputs.
inline std::vector<Loop::Carried> counters_of(const Graph& graph, const Loop& loop) {
  std::vector<Loop::Carried> counters{loop.carried[0]};
  for (std::size_t i = 0; i < counters.size(); ++i) {
    if (!counters[i].first.is_constant()) return {};
    for (const auto& [id, users] : needed_for(graph, counters[i].next.id, {})) {
      if (graph[id].constant || !std::holds_alternative<op::Source>(graph[id].op)) continue;
      const auto is_this = [id = id](const Loop::Carried& carried) { return carried.current.id == id; };
      const auto found = std::ranges::find_if(loop.carried, is_this);
      if (found == loop.carried.end()) return {};
      if (std::ranges::none_of(counters, is_this)) counters.push_back(*found);
    }
  }
  return counters;
}

/// Where a loop's condition depends only on counters, finds the number of trips now. The scan outputs then have their
/// shapes at load, and no trip waits for its condition to be read.
inline void count_trips(Network& network, Loop& loop) {
  const std::vector<Loop::Carried> counters = counters_of(network.graph, loop);
  if (counters.empty()) return;
  std::map<NodeId, Tensor> now;
  for (const Loop::Carried& counter : counters) now[counter.current.id] = network.evaluate(counter.first);

  const bool never_changes = counters[0].next.is_constant() && network.evaluate(counters[0].next).values<bool>()[0];
  Evaluated known;
  std::int64_t trip = never_changes ? loop.trips : 0;
  for (; trip < loop.trips && now[counters[0].current.id].values<bool>()[0]; ++trip) {
    if (trip == network.graph.limits().trips) throw too_many_trips(network.graph.limits());
    known.values = {now.begin(), now.end()};
    for (const Loop::Carried& counter : counters) {
      now[counter.current.id] = evaluate(network.graph, network.weights, counter.next.id, known, {});
    }
  }
  loop.trips = trip;
  loop.conditional = false;
  loop.carried.erase(loop.carried.begin());
}

/// Hands the trips from number `first` on to the runtime, if the body allows that and they are many.
inline std::optional<Trip> repeat_planned(Network& network, const Trip& start, const LoopBody& body, std::int64_t first,
                                          std::int64_t trips) {
  Graph& graph = network.graph;
  const auto like = [&](Value value) { return GraphEditor(graph).placeholder(value.type()); };
  const Value first_trip = graph.fill(i64, {}, first);
  const Value trip = like(first_trip);
  Trip whole;
  for (const Value value : start.state) whole.state.push_back(like(value));
  const std::optional<Trip> each = try_body(network, body, trip, whole.state);
  if (!each || !std::ranges::equal(each->state, whole.state, {}, &Value::type, &Value::type)) return std::nullopt;

  Loop loop{
      {{start.condition, like(start.condition), as_condition(graph, each->condition)}}, each->scanned, trips, true};
  for (std::size_t i = 0; i < start.state.size(); ++i) {
    loop.carried.push_back({start.state[i], whole.state[i], each->state[i]});
  }
  loop.carried.push_back({first_trip, trip, trip + 1});
  count_trips(network, loop);
  if (!loop.conditional && loop.trips <= short_loop_trips) return std::nullopt;
  if (!loop.conditional && loop.trips > graph.limits().trips) throw too_many_trips(graph.limits());
  whole.scanned = trace_of(network).tracer->run(loop);
  return whole;
}

/// The scan outputs of a loop that makes no trip. Their other sizes are those that a trip would give, if one can be
/// built.
inline std::vector<Value> empty_scans(Network& network, const Trip& start, const LoopBody& body, std::size_t scans) {
  Graph& graph = network.graph;
  const std::optional<Trip> each = try_body(network, body, graph.fill(i64, {}, 0), start.state);
  std::vector<Value> empty;
  for (std::size_t i = 0; i < scans; ++i) {
    const TensorType type = each ? each->scanned.at(i).type() : TensorType{f32, {}};
    empty.push_back(graph.fill(type.dtype, Shape{0} + type.shape, 0));
  }
  return empty;
}

/// Adds the branch that `condition` chooses, by calling `side(whether it holds)`. A body that is planned once for all
/// trips cannot choose, so it computes both sides and selects their results.
inline std::vector<Value> branch(Network& network, Value condition,
                                 const std::function<std::vector<Value>(bool)>& side) {
  condition = as_condition(graph_of(condition), condition);
  if (condition.is_constant() || !trace_of(network).trip) return side(network.evaluate(condition).values<bool>()[0]);
  std::vector<Value> results = side(true);
  const std::vector<Value> others = side(false);
  if (!std::ranges::equal(results, others, {}, &Value::type, &Value::type)) throw DiffersByTrip{};
  for (std::size_t i = 0; i < results.size(); ++i) results[i] = where(condition, results[i], others[i]);
  return results;
}

/// Adds the whole loop, which starts from `now`.
inline Trip repeat(Network& network, Trip now, const LoopBody& body, const LoopOptions& options) {
  Graph& graph = network.graph;
  Trace& trace = trace_of(network);
  const bool may_plan = trace.on_backends && !trace.trip && !options.unroll && options.trips > short_loop_trips;
  std::vector<std::vector<Value>> slabs(options.scans);  // the parts of each scan output
  Lifetimes lifetimes(trace);

  for (std::int64_t trip = 0; trip < options.trips; ++trip) {
    now.condition = as_condition(graph, now.condition);
    lifetimes.begin_step(static_cast<std::size_t>(trip));
    for (const auto* values : {&now.state, &now.scanned}) {
      for (const Value value : *values) lifetimes.add(value, static_cast<std::size_t>(trip));
    }
    if (now.condition.is_constant() && !network.evaluate(now.condition).values<bool>()[0]) break;

    // The second try is for a state that gets its lasting shape in the first trip.
    if (may_plan && trip < 2) {
      if (std::optional<Trip> rest = repeat_planned(network, now, body, trip, options.trips - trip)) {
        now = std::move(*rest);
        for (std::size_t i = 0; i < slabs.size(); ++i) slabs[i].push_back(now.scanned.at(i));
        break;
      }
    }

    if (!now.condition.is_constant() && !network.evaluate(now.condition).values<bool>()[0]) break;
    if (trip == graph.limits().trips) throw too_many_trips(graph.limits());
    now = body(graph.fill(i64, {}, trip), now.state);
    for (std::size_t i = 0; i < slabs.size(); ++i) slabs[i].push_back(unsqueeze(now.scanned.at(i), 0));
  }

  if (!slabs.empty() && slabs[0].empty()) return {{}, now.state, empty_scans(network, now, body, options.scans)};
  now.scanned.clear();
  for (const std::vector<Value>& parts : slabs) now.scanned.push_back(concat(parts, 0));
  return now;
}

}  // namespace nnrt::detail
