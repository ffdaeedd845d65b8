// Branches, loops and sequences, on conditions that only a run knows.

#include <algorithm>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include "readers/onnx_nodes.hpp"

namespace nnrt::test::onnx {
namespace {

std::string subgraph(const std::string& name, const std::string& graph) { return attribute(name, field(6, graph)); }

/// The attribute "body" of a loop over `state`, whose outputs are "on", "next" and `scanned`.
std::string loop_body(const std::string& nodes, const Names& scanned = {}) {
  std::string graph =
      input("i", {}, i64) + input("go", {}, boolean) + input("state", {-1}) + nodes + output("on") + output("next");
  for (const std::string& name : scanned) graph += output(name);
  return subgraph("body", graph);
}

std::vector<Tensor> outputs_for(tools::AnyExecutor& net, const std::vector<Tensor>& inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) net.input(i).write(inputs[i]);
  net.run();
  std::vector<Tensor> outputs;
  for (const tools::AnyHandle& handle : net.outputs()) outputs.push_back(handle.read());
  return outputs;
}

const std::string number_one = initializer("one", scalar_of(1.0F));

TEST_CASE("If takes the branch that the data chooses, each with its own shape") {
  const Model model = read_graph(
      input("x", {300}) + number_one + node("ReduceMax", {"x"}, {"peak"}) + node("Greater", {"peak", "one"}, {"loud"}) +
      node("If", {"loud"}, {"y"},
           subgraph("then_branch", node("Neg", {"peak"}, {"a"}) + output("a")) +
               subgraph("else_branch", node("Concat", {"peak", "peak"}, {"b"}, integers("axis", {0})) + output("b"))) +
      output("y"));
  for_complete_backends([&](const std::string& backend) {
    tools::AnyExecutor net = runtime_of(backend).load(model);
    for (const float peak : {0.5F, 3.0F, 0.25F}) {
      std::vector<float> x(300);
      x[170] = peak;
      CHECK(outputs_for(net, {floats(x)})[0] == (peak > 1 ? floats({-peak}) : floats({peak, peak})));
    }
  });
}

TEST_CASE("a loop leaves early, makes no trip, or ends at its count, and scans as many rows") {
  const std::string body = node("Add", {"state", "step"}, {"next"}) + node("Less", {"next", "end"}, {"on"}) +
                           node("Cast", {"i"}, {"seen"}, integers("to", {1}));
  const Model model =
      read_graph(input("x", {1}) + input("end", {1}) + initializer("most", scalar_of<std::int64_t>(600)) + number_one +
                 node("Add", {"one", "one"}, {"two"}) + node("Div", {"end", "end"}, {"unit"}) +
                 node("Mul", {"unit", "two"}, {"step"}) + node("Less", {"x", "end"}, {"begin"}) +
                 node("Loop", {"most", "begin", "x"}, {"y", "rows"}, loop_body(body, {"seen"})) +
                 node("Sub", {"y", "x"}, {"way"}) + output("way") + output("rows"));
  for_complete_backends([&](const std::string& backend) {
    tools::AnyExecutor net = runtime_of(backend).load(model);
    for (const auto& [end, trips] : {std::pair{12.0F, 4}, {1.0F, 0}, {1e9F, 600}, {6.0F, 1}, {12.0F, 4}}) {
      std::vector<float> rows(trips);
      std::iota(rows.begin(), rows.end(), 0.0F);
      CHECK(outputs_for(net, {floats({5}), floats({end})}) ==
            std::vector{floats({2.0F * static_cast<float>(trips)}), floats(rows)});
    }
    CHECK(net.steps().size() < 20);
  });
}

TEST_CASE("a long loop that counts has its shapes at load") {
  const std::string body =
      node("Add", {"state", "one"}, {"next"}) + node("Neg", {"state"}, {"seen"}) + node("Less", {"i", "last"}, {"on"});
  const Model model = read_graph(input("x", {2}) + number_one + initializer("last", scalar_of<std::int64_t>(999)) +
                                 initializer("yes", scalar_of(true)) +
                                 node("Loop", {"", "yes", "x"}, {"y", "rows"}, loop_body(body, {"seen"})) +
                                 output("y") + output("rows"));
  for_complete_backends([&](const std::string& backend) {
    tools::AnyExecutor net = runtime_of(backend).load(model);
    CHECK((net.output(1).shape() == Shape{1000, 2} && net.steps().size() < 10));
    for (int run = 0; run < 2; ++run) {
      const std::vector<Tensor> got = outputs_for(net, {floats({0, 5})});
      CHECK((got[0] == floats({1000, 1005}) && got[1].to<float>()[2 * 777 + 1] == -782));
    }
  });
}

TEST_CASE("a loop's state may grow, and its body may branch") {
  const std::string total = node("ReduceSum", {"next"}, {"total"}) + node("Less", {"total", "end"}, {"on"});
  const std::string grows = node("Concat", {"state", "state"}, {"next"}, integers("axis", {0}));
  const std::string branches = node("Less", {"state", "ten"}, {"low"}) +
                               node("If", {"low"}, {"next"},
                                    subgraph("then_branch", node("Add", {"state", "one"}, {"a"}) + output("a")) +
                                        subgraph("else_branch", node("Add", {"state", "state"}, {"b"}) + output("b")));
  const auto model = [&](const std::string& step) {
    return read_graph(input("x", {1}) + input("end", {1}) + number_one + initializer("ten", scalar_of(10.0F)) +
                      initializer("yes", scalar_of(true)) +
                      node("Loop", {"", "yes", "x"}, {"y"}, loop_body(step + total)) + output("y"));
  };
  for_complete_backends([&](const std::string& backend) {
    tools::AnyExecutor growing = runtime_of(backend).load(model(grows));
    CHECK(outputs_for(growing, {floats({3}), floats({20})})[0] == floats(std::vector(8, 3.0F)));
    CHECK(outputs_for(growing, {floats({7}), floats({20})})[0] == floats(std::vector(4, 7.0F)));
    tools::AnyExecutor branching = runtime_of(backend).load(model(branches));
    CHECK(outputs_for(branching, {floats({-40}), floats({70})})[0] == floats({80}));
    CHECK(branching.steps().size() < 12);
  });
}

TEST_CASE("a long Scan is planned once") {
  const std::string body = input("sum", {1}) + input("entry", {1}) + node("Add", {"sum", "entry"}, {"next"}) +
                           node("Neg", {"next"}, {"seen"}) + output("next") + output("seen");
  const Model model = read_graph(
      input("first", {1}) + input("x", {-1, 1}) + output("y") + output("sums") +
      node("Scan", {"first", "x"}, {"y", "sums"},
           subgraph("body", body) + integers("num_scan_inputs", {1}) + integers("scan_input_directions", {1})));
  for_complete_backends([&](const std::string& backend) {
    tools::AnyExecutor net = runtime_of(backend).load(model, {.sizes = {{"open", 1}}});
    for (const std::int64_t length : {40, 3, 0}) {
      std::vector<float> x(length);
      std::iota(x.begin(), x.end(), 1.0F);
      std::vector<float> sums(length);
      std::inclusive_scan(x.rbegin(), x.rend(), sums.begin(), std::minus{}, -100.0F);
      net.reshape({.sizes = {{"open", length}}});
      CHECK(outputs_for(net, {floats({100}), tensor_of({length, 1}, x)})[1] == tensor_of({length, 1}, sums));
      CHECK(net.steps().size() < 12);
    }
  });
}

TEST_CASE("a loop can gather its results in a sequence") {
  const std::string body = input("i", {}, i64) + input("go", {}, boolean) + input("list", {}) +
                           node("Gather", {"x", "i"}, {"row"}) + node("SequenceInsert", {"list", "row"}, {"longer"}) +
                           node("Greater", {"row", "one"}, {"on"}) + output("on") + output("longer");
  const Model model =
      read_graph(input("x", {5}) + number_one + initializer("most", scalar_of<std::int64_t>(50)) +
                 initializer("yes", scalar_of(true)) + node("SequenceEmpty", {}, {"none"}) +
                 node("Loop", {"most", "yes", "none"}, {"all"}, subgraph("body", body)) +
                 node("ConcatFromSequence", {"all"}, {"y"}, integers("axis", {0}) + integers("new_axis", {1})) +
                 node("Optional", {}, {"nothing"}) + node("OptionalHasElement", {"nothing"}, {"has"}) + output("y") +
                 output("has"));
  tools::AnyExecutor net = runtime_of("cpu").load(model);
  CHECK(outputs_for(net, {floats({4, 3, 0, 9, 9})}) == std::vector{floats({4, 3, 0}), scalar_of(false)});
  CHECK(outputs_for(net, {floats({-1, 3, 0, 9, 9})})[0] == floats({-1}));
}

}  // namespace
}  // namespace nnrt::test::onnx
