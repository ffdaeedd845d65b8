// What a runtime and a model's body tell each other while the body builds a network.
//
// A body may ask for the contents of a value, because they decide a shape or a branch. If the value depends on the
// inputs, the runtime then runs the nodes that it needs, and the body goes on with the answer. Building a network in
// this way is called tracing. runtime/stages.hpp has the runtime's side.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "nnrt/core/tensor.hpp"
#include "nnrt/graph/graph.hpp"

namespace nnrt::detail {

/// A loop whose body was added to the graph once, on placeholders, and has the same shapes in every trip.
struct Loop {
  /// A tensor that each trip hands to the next.
  struct Carried {
    Value first;
    Value current;  ///< the placeholder that the body reads. After the loop it holds the last value.
    Value next;
  };

  std::vector<Carried> carried = {};
  std::vector<Value> scanned = {};  ///< what each trip adds to the scan outputs
  std::int64_t trips = 0;
  bool conditional = false;  ///< the first carried tensor is a bool, and the loop ends early once that is false
};

inline Error too_many_trips(const Limits& limits) {
  return past_limit("trips", limits.trips, "the number of a run's trips");
}

/// The runtime's part in a trace.
class Tracer {
 public:
  virtual ~Tracer() = default;

  /// The contents of a value that depends on the inputs.
  virtual Tensor decide(Value value) = 0;

  /// Runs a loop. Gives a placeholder for each scan output, with the trips along its first axis.
  virtual std::vector<Value> run(const Loop& loop) = 0;
};

class Lifetimes;

/// The state of a network that is being built.
struct Trace {
  Tracer* tracer = nullptr;  ///< null in `Model::build`, which has no runtime
  bool on_backends = false;  ///< whether the tracer computes on the backends, and not with the plain loops
  bool all_nodes = true;     ///< whether to add what no output needs, so that it can be asked for by name
  std::uint64_t seed = 0;
  bool defers = false;  ///< whether weights may stay deferred, since no user will see them: see core/deferred.hpp

  std::vector<Lifetimes*> lifetimes = {};  ///< one for each graph that a reader is inside of

  /// While a loop's body is being tried on placeholders: the number of the trip. Nothing can be decided then.
  Value trip = {};

  Value runs = {};          ///< the state that counts runs, once a random layer has made it
  std::uint32_t draws = 0;  ///< the random layers so far
};

/// Thrown, and caught again, where a loop's body cannot be planned once for all trips. It is not an `Error`, so that
/// no reader takes it for a fault of the file.
struct DiffersByTrip {};

/// Tells the runtime which values a reader will use again, so that a cut keeps them. This is only a hint: a value that
/// was not kept is computed again.
class Lifetimes {
 public:
  explicit Lifetimes(Trace& trace) : trace_(trace) { trace_.lifetimes.push_back(this); }
  ~Lifetimes() { trace_.lifetimes.pop_back(); }
  Lifetimes(const Lifetimes&) = delete;
  Lifetimes& operator=(const Lifetimes&) = delete;

  /// Steps are whatever the reader counts, such as the nodes of a file.
  void add(Value value, std::size_t last_step) {
    if (value && !value.is_constant()) values_.push_back({value.id, last_step});
  }
  void begin_step(std::size_t step) { step_ = step; }

  /// Appends the values that this step or a later one uses.
  void list(std::vector<NodeId>& live) {
    std::erase_if(values_, [&](const Entry& entry) { return entry.last_step < step_; });
    for (const Entry& entry : values_) live.push_back(entry.node);
  }

 private:
  struct Entry {
    NodeId node;
    std::size_t last_step;
  };

  Trace& trace_;
  std::vector<Entry> values_;
  std::size_t step_ = 0;
};

}  // namespace nnrt::detail
