// The bodies of `Generator`.

#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "nnrt/core/build.hpp"
#include "nnrt/generation/generator.hpp"
#include "nnrt/generation/in_place.hpp"
#include "nnrt/generation/replanning.hpp"
#include "nnrt/generation/sampling.hpp"

namespace nnrt {

struct Generator::State {
  detail::AnyRuntime runtime;
  detail::DecoderPorts ports;
  GeneratorOptions options;

  std::unique_ptr<detail::Decoder> decoder = {};  ///< null until a sequence has started
  std::string fallback_reason = {};
  std::vector<std::int64_t> tokens = {};
  std::int64_t cached = 0;             ///< how many of them the decoder has read
  std::span<const float> logits = {};  ///< after those; empty if they are not known

  detail::Decoder& started() const {
    if (!decoder) throw Error(ErrorCode::invalid_state, "the decoder has inputs of its own: give them to start()");
    return *decoder;
  }

  void check_room(std::size_t more) const {
    if (std::cmp_less_equal(tokens.size() + more, started().context())) return;
    throw Error(ErrorCode::limit_exceeded, "the context is full: it holds ", started().context(), " tokens, not ",
                tokens.size() + more,
                started().context() < options.context ? ", since the model has no more positions" : "");
  }
};

NNRT_FUNC Generator::Generator(detail::AnyRuntime runtime, const Model& decoder, const GeneratorOptions& options)
    : state_(std::make_unique<State>(State{std::move(runtime), {decoder, options.names}, options})) {
  constexpr std::int64_t longest = 1 << 20;
  if (options.context < 1 || options.context > longest)
    throw Error(ErrorCode::invalid_argument, "the context must be from 1 to ", longest, " tokens, not ",
                options.context);
  if (!state_->ports.has(detail::DecoderPorts::given)) start();
}

NNRT_FUNC Generator::Generator(Generator&&) noexcept = default;
NNRT_FUNC Generator& Generator::operator=(Generator&&) noexcept = default;
NNRT_FUNC Generator::~Generator() = default;

NNRT_FUNC Generator::State& Generator::state() const {
  if (!state_) throw Error(ErrorCode::invalid_state, "this generator was moved from");
  return *state_;
}

NNRT_FUNC void Generator::start(const Weights& inputs) {
  State& now = state();
  now.ports.check_given(inputs);
  rewind(0);

  std::unique_ptr<detail::Decoder> decoder = std::move(now.decoder);
  if (now.fallback_reason.empty()) {
    try {
      if (!decoder) decoder = std::make_unique<detail::InPlaceDecoder>(now.runtime, now.ports, now.options);
      decoder->start(inputs);
    } catch (const Error& error) {
      const ErrorCode code = error.code();
      if (code != ErrorCode::unsupported && code != ErrorCode::invalid_model && code != ErrorCode::invalid_argument)
        throw;
      now.fallback_reason = error.what();
      decoder.reset();
    }
  }
  if (!now.fallback_reason.empty()) {
    if (!decoder) decoder = std::make_unique<detail::ReplanningDecoder>(now.runtime, now.ports, now.options);
    decoder->start(inputs);
  }
  now.decoder = std::move(decoder);
}

NNRT_FUNC void Generator::append(std::span<const std::int64_t> tokens) {
  State& now = state();
  now.check_room(tokens.size());
  const std::int64_t vocabulary = now.started().vocabulary();
  for (const std::int64_t token : tokens) {
    if (token >= 0 && (token < vocabulary || vocabulary == 0)) continue;
    throw Error(ErrorCode::invalid_argument, "the token ", token, " is not in the vocabulary",
                vocabulary > 0 ? detail::text(" of ", vocabulary) : "");
  }
  const std::vector<std::int64_t> added(tokens.begin(), tokens.end());  // they may be a part of the sequence itself
  now.tokens.insert(now.tokens.end(), added.begin(), added.end());
}

NNRT_FUNC std::span<const float> Generator::logits() {
  State& now = state();
  detail::Decoder& decoder = now.started();
  const std::int64_t length = std::ssize(now.tokens);
  if (length == 0) throw Error(ErrorCode::invalid_state, "the sequence is empty: append a token first");
  if (now.cached == length && !now.logits.empty()) return now.logits;
  now.logits = {};
  now.cached = std::min(now.cached, length - 1);
  now.logits = decoder.read(now.tokens, now.cached);
  now.cached = length;
  return now.logits;
}

NNRT_FUNC std::int64_t Generator::next(const Sampling& sampling) {
  State& now = state();
  detail::check_sampling(sampling);
  now.check_room(1);
  return now.tokens.emplace_back(detail::sample(logits(), sampling, now.tokens.size()));
}

NNRT_FUNC void Generator::rewind(std::int64_t length) {
  State& now = state();
  if (length < 0 || length > std::ssize(now.tokens))
    throw Error(ErrorCode::invalid_argument, "cannot rewind ", now.tokens.size(), " tokens to ", length);
  now.tokens.resize(static_cast<std::size_t>(length));
  if (length < now.cached) now.logits = {};
  now.cached = std::min(now.cached, length);
}

NNRT_FUNC const std::vector<std::int64_t>& Generator::tokens() const { return state().tokens; }
NNRT_FUNC std::int64_t Generator::context() const {
  return state().decoder ? state().decoder->context() : state().options.context;
}
NNRT_FUNC const std::string& Generator::fallback_reason() const { return state().fallback_reason; }
NNRT_FUNC std::vector<StepInfo> Generator::profile(int runs) { return state().started().profile(runs); }

}  // namespace nnrt
