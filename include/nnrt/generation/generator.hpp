// `Generator`, which continues a sequence of token ids with a language model. docs/generation.md is its manual.

#pragma once

#include "nnrt/core/hide_macros.inc"

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "nnrt/generation/any_executor.hpp"
#include "nnrt/generation/options.hpp"

namespace nnrt {

/// One sequence of tokens, and the cache of a decoder that has read them. One thread uses it at a time.
class Generator {
 public:
  /// Loads `decoder` on `runtime`. If it has inputs of its own, such as an encoder's output, `start` does that.
  template <Backend... Backends>
  Generator(const Runtime<Backends...>& runtime, const Model& decoder, const GeneratorOptions& options = {})
      : Generator(detail::any_runtime(runtime), decoder, options) {}

  Generator(Generator&&) noexcept;
  Generator& operator=(Generator&&) noexcept;
  ~Generator();

  /// Begins an empty sequence. `inputs` are those of the decoder that the generator does not fill itself.
  void start(const Weights& inputs = {});

  /// Adds tokens, such as a prompt or a user's turn. The decoder reads them when logits are next needed.
  void append(std::span<const std::int64_t> tokens);

  /// The score of each token of the vocabulary for coming next. It is valid until the sequence changes.
  std::span<const float> logits();

  /// Chooses the next token, appends it and gives it.
  std::int64_t next(const Sampling& sampling = {});

  /// Keeps only the first `length` tokens.
  void rewind(std::int64_t length);

  /// The whole sequence: what was appended, and what `next` chose.
  const std::vector<std::int64_t>& tokens() const;

  /// The most tokens that the sequence can have: `GeneratorOptions::context`, or less if the model has fewer positions.
  std::int64_t context() const;

  /// Why the cache cannot grow in place, so that each token is planned anew. It is empty for most models.
  const std::string& fallback_reason() const;

  /// The steps of the decoder's last run, each with its median time over `runs` runs.
  std::vector<StepInfo> profile(int runs = 10);

 private:
  struct State;

  Generator(detail::AnyRuntime runtime, const Model& decoder, const GeneratorOptions& options);
  State& state() const;

  std::unique_ptr<State> state_;
};

}  // namespace nnrt

#ifndef NNRT_COMPILED
#include "nnrt/generation/generator-inl.hpp"
#endif

#include "nnrt/core/restore_macros.inc"
