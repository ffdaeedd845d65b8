#include <array>
#include <numeric>
#include <vector>

#include "runtime/fixtures.hpp"

namespace nnrt::test {
namespace {

TEST_CASE("a handle checks what is written and read") {
  on_each_backend([]<class B>(const tools::AnyRuntime& runtime) {
    auto net = runtime.load(affine({2, 2}));
    auto x = net.input("x");
    CHECK((x.ownership() == Ownership::managed && x.backend() == B::name && x.strides() == Dims{2, 1}));
    CHECK_REFUSED("does not match the host's f32[3]", x.write(Floats(3)));
    CHECK_REFUSED("does not match the host's i32[4]", x.write(std::vector<int>(4)));
    CHECK_REFUSED("cannot be written from f32[4]", x.write(Tensor(f32, {4})));
    CHECK_REFUSED("cannot be mapped as i32", x.template map<int>());
    CHECK_REFUSED("there is no input 'z': the network has 'x'", net.input("z"));
    CHECK_REFUSED("there is no output 1", net.output(1));
    x.write(Floats{1, 2, 3, 4});
    net.run();
    std::array<float, 4> y{};
    net.output(0).read(y);
    CHECK(y == std::array<float, 4>{3, 5, 7, 9});
  });
}

TEST_CASE("a mapping lasts for its scope, and running meanwhile is an error") {
  on_each_backend([]<class B>(const tools::AnyRuntime& runtime) {
    auto net = runtime.load(affine({4}));
    {
      const auto x = net.input(0).template map<float>();
      std::iota(x.begin(), x.end(), 0.0F);
      CHECK_REFUSED("'x' f32[4] is mapped", net.run());
    }
    net.run();
    CHECK(net.output(0).template map<const float>()[3] == 7);
  });
}

TEST_CASE("a sub-tensor is a window on its parent's memory") {
  on_each_backend([]<class B>(const tools::AnyRuntime& runtime) {
    TensorHandle<B> whole(runtime.device<B>(), f32, {3, 4});
    whole.write(Floats(12));
    TensorHandle<B> middle = whole.sub_tensor({1, 1}, {2, 2});
    middle.write(Floats{1, 2, 3, 4});
    CHECK(whole.read().template to<float>() == Floats{0, 0, 0, 0, 0, 1, 2, 0, 0, 3, 4, 0});
    CHECK(middle.sub_tensor({0, 1}, {2, 1}).read().template to<float>() == Floats{2, 4});
    CHECK((middle.layout() == Layout::rows && middle.strides() == Dims{4, 1} &&
           whole.ownership() == Ownership::allocated));
    CHECK((middle.parent().value_or(middle).shape() == whole.shape() && !whole.parent()));
    CHECK_REFUSED("has no part [2, 4] at [2, 0]", whole.sub_tensor({2, 0}, {2, 4}));
  });
}

TEST_CASE("imported host memory is shared, not copied") {
  on_each_backend([]<class B>(const tools::AnyRuntime& runtime) {
    auto net = runtime.load(affine({1024}));
    Tensor x(f32, {1024});
    Tensor y(f32, {1024});
    const HostMemory in{x.bytes().data(), x.type().bytes()};
    if (!includes(net.input(0).import_sources(), MemorySource::host)) {
      CHECK_REFUSED("without a copy", net.input(0).import(in));
      return;
    }
    CHECK_REFUSED("4096 are needed", net.input(0).import(HostMemory{in.data, 100}));
    CHECK_REFUSED("not aligned", net.input(0).import(HostMemory{x.bytes().data() + 1, in.bytes}));
    net.input(0).import(in);
    net.output(0).import(HostMemory{y.bytes().data(), y.type().bytes()});
    for (const float value : {3.0F, 4.0F}) {
      x.values<float>()[1023] = value;
      net.run();
      CHECK(y.values<float>()[1023] == 2 * value + 1);
    }
    net.input(0).unimport();
    net.input(0).write(Floats(1024, 10));
    net.run();
    CHECK((y.values<float>()[0] == 21 && x.values<float>()[0] == 0 && net.input(0).ownership() == Ownership::managed));
  });
}

TEST_CASE("one executor's output can be another's input, and both can lie in the user's buffer") {
  on_each_backend([]<class B>(const tools::AnyRuntime& runtime) {
    auto first = runtime.load(affine({1, 4}));
    auto second = runtime.load(affine({1, 4}));
    TensorHandle<B> mine(runtime.device<B>(), f32, {3, 4});
    mine.write(Floats{0, 0, 0, 0, 1, 2, 3, 4, 0, 0, 0, 0});
    first.input(0).import(mine.sub_tensor({1, 0}, {1, 4}));
    second.input(0).import(first.output(0));
    second.output(0).import(mine.template address<B>() + 32);
    first.enqueue();
    second.run();
    CHECK(mine.read().template to<float>() == Floats{0, 0, 0, 0, 1, 2, 3, 4, 7, 11, 15, 19});
    CHECK(second.input(0).ownership() == Ownership::imported);
    CHECK(includes(first.output(0).export_sources(), MemorySource::buffer));

    CHECK_REFUSED("the other tensor is f32[3, 4]", first.input(0).import(mine));
    CHECK_FALSE(first.input(0).can_import(DmaBuf{0, 16}));
    const auto mapped = first.output(0).template map<const float>();
    CHECK_REFUSED("is mapped", second.run());
  });
}

}  // namespace
}  // namespace nnrt::test
