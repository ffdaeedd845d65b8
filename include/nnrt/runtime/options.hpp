#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "nnrt/memory/memory_plan.hpp"
#include "nnrt/passes/switches.hpp"
#include "nnrt/runtime/backend.hpp"

namespace nnrt {

/// Places blocks in buffers of at most `max_buffer` bytes: `plan_arena`, `plan_blobs`, `plan_without_reuse` or your
/// own.
using Planner = std::function<MemoryPlan(std::span<const Block> blocks, std::int64_t max_buffer)>;

/// How a model is loaded.
struct LoadOptions {
  std::map<std::string, Shape, std::less<>> shapes = {};  ///< of inputs with open sizes
  Weights values = {};                                    ///< give an input both its shape and its contents
  Precision precision = Precision::fp32;
  std::vector<std::string> extra_outputs = {};  ///< named values, which follow the model's own outputs
  /// Inputs that start at zero and, after each run, take the value of an output: {input, output}.
  std::map<std::string, std::string> states = {};
  Passes passes = {};
  Planner planner = {};                                         ///< `plan_arena` if empty
  std::map<std::string, std::int64_t, std::less<>> sizes = {};  ///< open sizes by name, for each input that has them
  std::uint64_t seed = 0;                                       ///< of the random operators
};

/// One step of a loaded network.
struct StepInfo {
  std::string op;  ///< the primitive, or "copy" or "transfer"
  std::string backend;
  std::string layer;  ///< the model's own name for it
  std::string fused;  ///< the functions of its expression
  TensorType output;
  KernelInfo kernel;
  std::string refusals;            ///< why the backends before this one did not take it
  double operations = 0;           ///< multiplications and additions, for products and attention
  double bytes = 0;                ///< of its operands and its output
  std::vector<std::size_t> reads;  ///< the earlier steps that wrote its operands
  double milliseconds = 0;         ///< only from `profile`
};

}  // namespace nnrt
