#pragma once

#include <functional>
#include <string>
#include <vector>

#include "nnrt/graph/layers.hpp"
#include "nnrt/runtime/options.hpp"
#include "support/catch.hpp"
#include "support/tensors.hpp"

namespace nnrt::test {

/// Adds layers to a network and gives the value to check. It may declare further outputs itself.
using Build = std::function<Value(Network&)>;

struct CheckOptions {
  std::string only = {};  ///< one backend's name; by default all that the build has
  Weights inputs = {};    ///< by default seeded random values
  double tolerance = 0;   ///< of `difference`; by default 2e-5, or 4e-3 where halves are involved
  Precision precision = Precision::fp32;
  Passes passes = {};
  bool each_element = false;        ///< judge by `element_difference`, so that small values count as much as large ones
  std::vector<Tensor> wanted = {};  ///< the right outputs; by default those of the plain loops
};

/// Runs a network on each backend alone, with guard bytes round every tensor, and compares it with the plain loops.
void check(const Build& build, const CheckOptions& options = {});

/// Seeded values for each input of `network` that `given` lacks.
Weights inputs_for(const Network& network, Weights given = {});

/// Ends the program with the status of a skipped test, for want of some hardware. Catch2 v2 cannot skip one case, so a
/// case that calls this is hidden from its suite, and tests/meson.build runs it by itself.
[[noreturn]] void skip_program(std::string_view reason);

/// Whether tests are to use this backend: all are, unless the variable NNRT_TEST_BACKEND names one.
bool is_selected(std::string_view backend);

/// The outputs of a network on the CPU backend, for seeded inputs.
std::vector<Tensor> outputs_of(const Build& build, const LoadOptions& options);

/// The steps of a network on the CPU backend, as "conv+add+max copy".
std::string steps_of(const Build& build, const Passes& passes = {});

}  // namespace nnrt::test
