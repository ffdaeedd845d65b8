// Checks attention with a cache against the plain loop of ordinary attention, under a mask that says the same.

#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include "support/guarded.hpp"

namespace nnrt::test {

struct CachedCase {
  std::int64_t position = 0;
  std::int64_t count = 1;
  std::int64_t depth = 8;
  std::int64_t value_depth = 8;
  std::int64_t window = 0;
  bool masked = false;
  DType cached = f32;
  /// Whether the queries and keys are rotated first, by one expression or by one each.
  enum Rotation : std::uint8_t { none, together, apart } rotated = none;

  /// Gives the number of steps that it took.
  std::size_t check_on(const tools::AnyRuntime& runtime) const {
    constexpr std::int64_t heads = 4;
    constexpr std::int64_t shared = 2;
    const std::int64_t end = position + count;
    const std::int64_t capacity = end + 3;
    INFO(count << " tokens at " << position);

    // What lies past the cached tokens is NaN, so that reading it shows.
    Weights inputs{{"position", Tensor({1}, std::vector{static_cast<std::int32_t>(position)})}};
    for (const auto& [name, size] : {std::pair{"keys", depth}, {"values", value_depth}}) {
      Tensor cache = random_tensor({f32, {shared, capacity, size}}, static_cast<unsigned>(inputs.size()));
      for (std::int64_t i = 0; i < cache.elements(); ++i) {
        if (i / size % capacity >= position) cache.values<float>()[i] = std::numeric_limits<float>::quiet_NaN();
      }
      inputs[name] = cache.cast(cached);
    }
    const auto operands = [&](Graph& g) {
      const Value turns = rotated == none ? Value{} : g.input("turns", f32, {2, count, 1, 2, depth / 2});
      const auto rotated_if = [&](Rotation when, Value x) {
        if (rotated != when) return x;
        const Value halves = reshape(x, {1, count, -1, 2, depth / 2});
        return reshape(halves * slice(turns, 0, 0, 1) + reverse(halves, 3) * slice(turns, 0, 1, 1), x.shape());
      };
      const Value both = rotated_if(together, g.input("qk", f32, {1, count, heads + shared, depth}));
      std::vector all{
          rotated_if(apart, slice(both, 2, 0, heads)),         rotated_if(apart, slice(both, 2, heads, shared)),
          g.input("v", f32, {1, count, shared, value_depth}),  g.input("keys", cached, inputs["keys"].shape()),
          g.input("values", cached, inputs["values"].shape()), g.input("position", i32, {1})};
      if (masked) all.push_back(g.input("mask", f32, {1, heads, count, capacity}));
      return all;
    };

    Network plain;
    const std::vector<Value> in = operands(plain.graph);
    const auto grown = [&](std::size_t i) {
      const Value past = transpose(unsqueeze(slice(cast(in[i + 2], f32), 1, 0, position), 0), {0, 2, 1, 3});
      return concat({past, in[i]}, 1);
    };
    const auto repeated = [&](Value x) { return gather(x, plain.graph.literal({heads}, std::vector{0, 0, 1, 1}), 2); };
    const Value behind = iota(plain.graph, count, i32, 1) + position - iota(plain.graph, end);
    const Value seen = logical_and(greater_equal(behind, 0), less(behind, window > 0 ? window : end));
    const Value mask = where(seen, masked ? slice(in[6], 3, 0, end) : plain.graph.fill(f32, {}, 0), -detail::infinity);
    plain.graph.output("y", attention(in[0], repeated(grown(1)), repeated(grown(2)), 0.6F, mask));
    for (const std::size_t i : {1, 2}) plain.graph.output("", select(transpose(grown(i), {0, 2, 1, 3}), 0, 0));
    inputs = inputs_for(plain, inputs);
    const std::vector<Tensor> wanted = reference(plain, inputs);

    Graph g;
    g.output("y", g.add(op::CachedAttention{{}, 0.6F, window, cached}, std::span<const Value>(operands(g))));
    tools::AnyExecutor executor = runtime.load(g, {.values = inputs});
    executor.run();
    const double tolerance = cached == f16 ? 2e-3 : 2e-5;
    CHECK(difference(executor.output(0).read(), wanted[0]) < tolerance);
    for (const std::size_t i : {1, 2}) {
      const tools::AnyHandle cache = executor.input(i == 1 ? "keys" : "values");
      CHECK(difference(cache.sub_tensor({0, 0, 0}, wanted[i].shape()).read().cast(f32), wanted[i]) < tolerance);
    }
    return executor.steps().size();
  }
};

}  // namespace nnrt::test
