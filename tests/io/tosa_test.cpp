#include "nnrt/io/tosa.hpp"

#include <string>
#include <vector>

#include "nnrt/graph/layers/quantized/products.hpp"
#include "nnrt/graph/layers/quantized/reductions.hpp"
#include "support/catch.hpp"
#include "support/tensors.hpp"

// What the operators compute is checked on the reference model, by peers/tosa_reference.py.

namespace nnrt::test {
namespace {

/// The one block of a TOSA file, read by the schema's field numbers.
class TosaBlock {
 public:
  explicit TosaBlock(const Network& network) : bytes_(write_tosa(network)) {
    REQUIRE(flatbuffers::BufferHasIdentifier(bytes_.data(), "TOSA"));
    block_ = list<Table>(list<Table>(flatbuffers::GetRoot<Table>(bytes_.data()), 1).Get(0), 1).Get(0);
  }

  /// The operators that are not constants.
  std::vector<int> codes() const {
    std::vector<int> found;
    for (const Table* op : list<Table>(block_, 1)) {
      const int code = op->GetField<std::int32_t>(flatbuffers::FieldIndexToOffset(0), 0);
      if (code != 67 && code != 75) found.push_back(code);
    }
    return found;
  }
  std::string input() const { return list<flatbuffers::String>(block_, 3).Get(0)->str(); }
  std::string output() const { return list<flatbuffers::String>(block_, 4).Get(0)->str(); }

 private:
  using Table = flatbuffers::Table;
  template <class T>
  using List = flatbuffers::Vector<flatbuffers::Offset<T>>;

  template <class T>
  static const List<T>& list(const Table* table, flatbuffers::voffset_t field) {
    return *table->GetPointer<const List<T>*>(flatbuffers::FieldIndexToOffset(field));
  }

  std::vector<std::byte> bytes_;
  const Table* block_ = nullptr;
};

TEST_CASE("a quantised convolution is three TOSA operators") {
  Network net;
  const quantized::Operand x{net.graph.input("x", i8, {1, 5, 5, 2}), {{0.5F}, {3}}};
  const quantized::Operand filter{net.constant(random_tensor({i8, {4, 3, 3, 2}}, 1)), {{0.01F}, {0}}};
  const Value bias = net.constant(random_tensor({i32, {4}}, 2));
  net.graph.output("y", quantized::conv(x, filter, {i8, 0.3F, -5, 0}, {.bias = bias}).value);
  const TosaBlock block(net);
  CHECK(block.codes() == std::vector{3, 66, 11, 68});  // CONV2D, RESCALE, CLAMP, and IDENTITY to name the output
  CHECK(block.input() == "x");
  CHECK(block.output() == "y");
}

TEST_CASE("TOSA ports that share a name are told apart") {
  Network net;
  const Value state = net.graph.state("memory", f32, {2});
  net.graph.update(state, state + 1);
  const TosaBlock block(net);
  CHECK(block.input() == "memory");
  CHECK(block.output() == "memory_");
}

TEST_CASE("i64 goes to TOSA only where 32 bits are enough") {
  const auto scaled_index = [](std::int64_t factor) {
    Network net;
    net.graph.output("y", arg_max(net.graph.input("x", f32, {2, 100}), 1) * factor);
    return net;
  };
  CHECK(TosaBlock(scaled_index(1000)).output() == "y");
  CHECK_REFUSED("more than 32 bits", write_tosa(scaled_index(100'000'000)));

  Network net;
  const quantized::Operand x{net.graph.input("x", i8, {2, 10}), {{0.1F}, {0}}};
  net.graph.output("y", quantized::softmax(x, {i8, 1.0F / 256, -128}).value);
  CHECK(TosaBlock(net).output() == "y");
}

TEST_CASE("one message lists all that TOSA lacks") {
  Network net;
  const Value x = net.graph.input("x", f32, {4});
  net.graph.label("angle");
  const Value angle = apply(Fn::atan, {apply(Fn::atan, {x})});
  net.graph.label("running");
  net.graph.output("y", net.graph.add(op::CumSum{}, {angle}));
  CHECK(error_of([&] { write_tosa(net); }) ==
        "there is no lowering to TOSA for atan on f32 (at angle), cumsum on f32 (at running)");
}

}  // namespace
}  // namespace nnrt::test
