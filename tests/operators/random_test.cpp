#include "operators/random_cases.hpp"

namespace nnrt::test {
namespace {

void check_random_cases(bool elementwise) {
  for (const RandomKind& kind : random_kinds) {
    for (unsigned seed = 0; seed < 2 && (std::string_view(kind.name) == "elementwise") == elementwise; ++seed) {
      INFO(kind.name << ", seed " << seed);
      check(kind.with_seed(seed));
    }
  }
}

TEST_CASE("random cases of each primitive", "[long]") { check_random_cases(false); }
TEST_CASE("random elementwise chains", "[integers]") { check_random_cases(true); }

}  // namespace
}  // namespace nnrt::test
