#pragma once

// The switches by which a user turns single passes off.

namespace nnrt {

/// The optional rewrites. None changes a result by more than float rounding.
struct Passes {
  bool recognize = true;  ///< norms, activations, rotations and attention that a file spells out
  bool sink_transposes = true;
  bool fold_pads = true;
  bool fold_scales = true;        ///< batch norm into weights
  bool merge_projections = true;  ///< one product for Q, K and V, and one for a gate and what it scales
  bool nest_concats = true;
  bool fuse = true;      ///< elementwise chains into their producer
  bool in_place = true;  ///< an elementwise step overwrites an operand that nothing else needs

  static constexpr Passes none() { return {false, false, false, false, false, false, false, false}; }
};

}  // namespace nnrt
