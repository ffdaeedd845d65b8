// What the two ways of running a decoder share: their interface, and the knowledge of what each of its ports is for.

#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nnrt/generation/any_executor.hpp"
#include "nnrt/generation/options.hpp"

namespace nnrt::detail {

/// A loaded decoder and its cache.
class Decoder {
 public:
  virtual ~Decoder() = default;

  /// Takes the inputs that the user gives for a new sequence.
  virtual void start(const Weights& given) = 0;

  /// Gives the logits that follow `tokens`, of which the first `cached` have not changed since the last call.
  virtual std::span<const float> read(std::span<const std::int64_t> tokens, std::int64_t cached) = 0;

  virtual std::int64_t context() const = 0;
  /// The number of logits; 0 until that is known.
  virtual std::int64_t vocabulary() const = 0;
  virtual std::vector<StepInfo> profile(int runs) = 0;
};

/// Finds a decoder's ports by name, and makes the inputs that follow from the length of the sequence alone.
class DecoderPorts {
 public:
  enum Role : std::uint8_t { given, tokens, mask, positions, uses_cache, logits_to_keep, cache };

  DecoderPorts(Model model, const DecoderNames& names) : model_(std::move(model)), inputs_(model_.inputs().size()) {
    // In a file that has the encoder too, the plain names are the encoder's.
    const std::string prefix = index_of(model_.inputs(), "decoder_input_ids") ? "decoder_" : "";
    assign(tokens, names.tokens, {prefix + "input_ids"});
    assign(mask, names.attention_mask, {prefix + "attention_mask"});
    assign(positions, names.positions, {"position_ids", "cache_position"});
    assign(uses_cache, "", {"use_cache_branch"});
    assign(logits_to_keep, "", {"num_logits_to_keep", "logits_to_keep"});
    for (const auto& [input, output] : names.cache.empty() ? exported_cache() : names.cache)
      inputs_[required(model_.inputs(), "input", input)] = {cache, required(model_.outputs(), "output", output)};
    logits_ = names.logits.empty() ? index_of(model_.outputs(), "logits").value_or(0)
                                   : required(model_.outputs(), "output", names.logits);

    if (!has(tokens)) required(model_.inputs(), "input", "input_ids");
    const TensorInfo& ids = model_.inputs()[input_for(tokens)];
    if (is_float(ids.dtype) || ids.shape.value_or(Shape{1, 1}).rank() != 2 || model_.outputs().empty())
      throw Error(ErrorCode::invalid_argument, "the model does not turn '", ids.name,
                  "', as integers [1, n], into logits");
  }

  const Model& model() const { return model_; }
  Role role(std::size_t input) const { return inputs_[input].role; }
  bool has(Role wanted) const { return input_for(wanted) < inputs_.size(); }
  std::size_t input_for(Role wanted) const {
    return static_cast<std::size_t>(std::ranges::find(inputs_, wanted, &Input::role) - inputs_.begin());
  }
  /// The output that is the next value of a cache's input.
  std::size_t next_value(std::size_t input) const { return inputs_[input].next_value; }
  std::size_t logits() const { return logits_; }

  /// Throws unless `values` are just the inputs that the user must give.
  void check_given(const Weights& values) const {
    for (const auto& entry : values) {
      if (role(required(model_.inputs(), "input", entry.first)) != given)
        throw Error(ErrorCode::invalid_argument, "the generator fills the input '", entry.first, "' itself");
    }
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const TensorInfo& input = model_.inputs()[i];
      if (role(i) != given) continue;
      if (!values.contains(input.name))
        throw Error(ErrorCode::invalid_argument, "the decoder's input '", input.name, "' needs a value");
      check_input_type(input, values.at(input.name).type(), false);
    }
  }

  /// An input for `count` tokens that follow `past` others. A cache is empty. It is not for given inputs or the tokens.
  Tensor standard_value(std::size_t input, std::int64_t past, std::int64_t count) const {
    const TensorInfo& info = model_.inputs()[input];
    const Shape declared = info.shape.value_or(Shape{-1, -1});
    if (role(input) == cache) return {info.dtype, empty_cache(info)};
    const std::int64_t size = role(input) == mask ? past + count : role(input) == positions ? count : 1;
    std::vector<std::int64_t> values(host_size(size), role(input) == mask || (role(input) == uses_cache && past > 0));
    if (role(input) == positions) std::iota(values.begin(), values.end(), past);
    const Shape ones = Shape::filled(declared.rank(), 1);
    return Tensor(ones.empty() ? ones : ones.with(-1, size), values).cast(info.dtype);
  }

 private:
  struct Input {
    Role role = given;
    std::size_t next_value = 0;
  };

  static std::optional<std::size_t> index_of(const std::vector<TensorInfo>& ports, std::string_view name) {
    const auto found = std::ranges::find(ports, name, &TensorInfo::name);
    return found == ports.end() ? std::nullopt : std::optional(static_cast<std::size_t>(found - ports.begin()));
  }

  static std::size_t required(const std::vector<TensorInfo>& ports, std::string_view kind, std::string_view name) {
    if (const auto found = index_of(ports, name)) return *found;
    std::string some;
    for (const TensorInfo& port : std::span(ports).first(std::min<std::size_t>(ports.size(), 6)))
      some += text(some.empty() ? "'" : ", '", port.name, "'");
    throw Error(ErrorCode::invalid_argument, "the decoder has no ", kind, " '", name, "'; it has ", some,
                ports.size() > 6 ? " and more" : "");
  }

  void assign(Role role, const std::string& told, std::initializer_list<std::string> usual) {
    if (!told.empty()) inputs_[required(model_.inputs(), "input", told)].role = role;
    for (const std::string& name : usual) {
      if (const auto found = index_of(model_.inputs(), name); found && told.empty()) inputs_[*found].role = role;
    }
  }

  /// Pairs such as "past_key_values.0.key" and "present.0.key", or "past_0" and "present_0".
  std::map<std::string, std::string> exported_cache() const {
    std::map<std::string, std::string> pairs;
    for (const TensorInfo& input : model_.inputs()) {
      for (const std::string_view prefix : {"past_key_values", "past"}) {
        const std::string output = input.name.starts_with(prefix) ? "present" + input.name.substr(prefix.size()) : "";
        if (!output.empty() && index_of(model_.outputs(), output)) pairs.emplace(input.name, output);
      }
    }
    return pairs;
  }

  /// An open size is 0, unless it is the batch's: the first axis, or one that is named so.
  static Shape empty_cache(const TensorInfo& info) {
    if (!info.shape) throw Error(ErrorCode::invalid_model, "the cache '", info.name, "' has no declared shape");
    Shape shape = *info.shape;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const bool named = axis < std::ssize(info.size_names) && info.size_names[axis].find("batch") != std::string::npos;
      if (shape[axis] < 0) shape[axis] = axis == 0 || named ? 1 : 0;
    }
    return shape;
  }

  Model model_;
  std::vector<Input> inputs_;
  std::size_t logits_ = 0;
};

}  // namespace nnrt::detail
