#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nnrt/io/onnx/interface.hpp"
#include "nnrt/io/onnx/proto.hpp"
#include "nnrt/model/evaluate.hpp"

// The view of an ONNX node that a lowering gets, whether it is the user's or nnrt's own.

namespace nnrt {

/// One node of an ONNX graph while it is turned into layers. Asking for what it lacks throws an `Error`.
class OnnxNode {
 public:
  Network& network() const { return *network_; }
  Graph& graph() const { return network_->graph; }
  std::string_view type() const { return proto_->type; }
  /// The version of the node's domain.
  std::int64_t opset() const { return opset_; }

  /// Absent inputs are empty values.
  std::span<const Value> inputs() const { return inputs_; }
  Value optional_input(std::size_t index) const { return index < inputs_.size() ? inputs_[index] : Value{}; }
  Value input(std::size_t index) const {
    if (!optional_input(index)) fail("input ", index, " is missing");
    return inputs_[index];
  }
  /// The contents of an input that decides a shape or a branch: see `Network::evaluate`.
  Tensor known_input(std::size_t index) const { return network_->evaluate(input(index)); }

  std::size_t output_count() const { return proto_->outputs.size(); }
  bool has_output(std::size_t index) const { return index < output_count() && !proto_->outputs[index].empty(); }

  /// Attributes. A list that is absent is empty; a number that is absent and has no `fallback` is an error.
  bool has(std::string_view name) const { return find(name) != nullptr; }
  std::span<const std::int64_t> integers(std::string_view name) const { return list(name, &Attribute::integers); }
  std::span<const float> reals(std::string_view name) const { return list(name, &Attribute::reals); }
  std::span<const std::string_view> texts(std::string_view name) const { return list(name, &Attribute::texts); }
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> fallback = {}) const {
    return single(name, integers(name), fallback);
  }
  float real(std::string_view name, std::optional<float> fallback = {}) const {
    return single(name, reals(name), fallback);
  }
  std::string_view text(std::string_view name, std::optional<std::string_view> fallback = {}) const {
    return single(name, texts(name), fallback);
  }
  const Tensor& tensor(std::string_view name) const {
    const Attribute* attribute = find(name);
    if (attribute != nullptr && attribute->unreadable)
      raise(attribute->unreadable->code(), attribute->unreadable->what());
    if (attribute == nullptr || !attribute->tensor) fail("the attribute '", name, "' is not a tensor");
    note_read(attribute);
    return *attribute->tensor;
  }

  /// Reports that the node contradicts the standard, or that it is valid but cannot be run.
  template <class... Parts>
  [[noreturn]] void fail(const Parts&... cause) const {
    raise(ErrorCode::invalid_model, detail::text(cause...));
  }
  template <class... Parts>
  [[noreturn]] void unsupported(const Parts&... what) const {
    raise(ErrorCode::unsupported, detail::text(what..., " is not supported"));
  }

 protected:
  using Attribute = detail::onnx::Attribute;

  /// Inside a function, `caller` is the node that called it.
  OnnxNode(Network& network, const detail::onnx::NodeProto& proto, std::int64_t opset, const OnnxNode* caller)
      : network_(&network), proto_(&proto), opset_(opset), caller_(caller) {}

  const Attribute* find(std::string_view name) const {
    for (const std::span<const Attribute> attributes : {std::span(proto_->attributes), defaults_}) {
      for (const Attribute& attribute : attributes) {
        if (attribute.name != name) continue;
        if (attribute.reference.empty()) return &attribute;
        if (const Attribute* passed = caller_ != nullptr ? caller_->find(attribute.reference) : nullptr) return passed;
        break;
      }
    }
    return nullptr;
  }

  /// Whether the value of an attribute has been asked for, as the type that it has. `has` does not count.
  bool was_read(const Attribute* attribute) const { return std::ranges::count(read_, attribute) > 0; }
  void note_read(const Attribute* attribute) const {
    if (!was_read(attribute)) read_.push_back(attribute);
  }

  Network* network_;
  const detail::onnx::NodeProto* proto_;
  std::int64_t opset_;
  const OnnxNode* caller_;
  std::span<const Attribute> defaults_;
  std::vector<Value> inputs_;

 private:
  [[noreturn]] void raise(ErrorCode code, const std::string& cause) const {
    throw Error(code, cause, " in ", type(), " (at ", proto_->label(), ")");
  }

  template <class T>
  std::span<const T> list(std::string_view name, std::vector<T> Attribute::*values) const {
    const Attribute* attribute = find(name);
    if (attribute == nullptr) return {};
    if (!(attribute->*values).empty() || attribute->is_blank()) note_read(attribute);
    return attribute->*values;
  }

  /// Writers of proto3 leave out a value that is zero.
  template <class T>
  T single(std::string_view name, std::span<const T> values, std::optional<T> fallback) const {
    if (!values.empty()) return values[0];
    if (has(name)) return T{};
    if (!fallback) fail("the attribute '", name, "' is missing");
    return *fallback;
  }

  mutable std::vector<const Attribute*> read_;
};

}  // namespace nnrt
