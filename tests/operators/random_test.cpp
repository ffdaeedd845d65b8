#include "operators/random_cases.hpp"

using namespace nnrt::test;

TEST_CASE("random cases of each primitive") {
  for (const RandomKind& kind : random_kinds) {
    for (unsigned seed = 0; seed < 2; ++seed) {
      INFO(kind.name << ", seed " << seed);
      check(kind.with_seed(seed));
    }
  }
}
