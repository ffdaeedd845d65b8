#pragma once

// The constants of a graph, while its workloads are made.

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "nnrt/model/evaluate.hpp"
#include "nnrt/runtime/resources.hpp"

namespace nnrt::detail {

/// Evaluates a constant only when it is asked for, and gives it an identity: a number that it shares only with
/// constants that are made in exactly the same way. That holds in a graph built for other shapes too, and in a clone's,
/// so they find the constant on the device and do not upload it again.
class ConstantValues {
 public:
  /// The identities last while `held` does. Whoever keeps that must keep `network` too, since a weight is known by its
  /// address.
  ConstantValues(const Network& network, ConstantIdentities& identities,
                 std::vector<std::shared_ptr<const void>>& held);

  std::uint64_t identity(NodeId id) const { return identities_[id]; }
  const Shape& shape(NodeId id) const { return network_->graph[id].type.shape; }
  Tensor value(NodeId id);

  /// The constant that this one is a strided copy of, or else itself, and its view of that. Who rearranges the elements
  /// anyway can read them there, and spare a large matrix a transposed copy.
  std::pair<NodeId, View> origin(NodeId id) const;

 private:
  /// Bytes that determine the value: how it is made if that is simple to say, and otherwise the value itself.
  std::string recipe(NodeId id);

  const Network* network_;
  std::vector<std::uint64_t> identities_;  ///< by node
  Evaluated known_;
};

}  // namespace nnrt::detail

#ifndef NNRT_COMPILED
#include "nnrt/runtime/constant_values-inl.hpp"
#endif
