// The options of `Generator`.

#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "nnrt/runtime/options.hpp"

namespace nnrt {

/// How the next token is chosen. The limits apply in the order of the members.
struct Sampling {
  float temperature = 0;   ///< divides the logits; 0 takes the likeliest token
  std::int64_t top_k = 0;  ///< keeps this many of the likeliest tokens; 0 keeps all
  float top_p = 1;         ///< keeps the fewest of the likeliest whose probabilities add up to this
  std::uint64_t seed = 0;  ///< with the token's position, it decides the draw
};

/// A decoder's ports. Each that is left empty is found by the names that exporters use.
struct DecoderNames {
  std::string tokens = {};
  std::string logits = {};
  std::string attention_mask = {};
  std::string positions = {};
  std::map<std::string, std::string> cache = {};  ///< {input, the output that is its next value}
};

/// How a decoder is loaded. `precision` and `passes` are as in `LoadOptions`.
struct GeneratorOptions {
  std::int64_t context = 2048;  ///< the most tokens in a sequence, which sizes the cache
  Precision precision = Precision::fp32;
  Passes passes = {};
  DecoderNames names = {};
};

}  // namespace nnrt
