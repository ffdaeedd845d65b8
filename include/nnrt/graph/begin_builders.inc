// Opens a stretch of headers whose code only builds graphs: the layers, and the readers. end_builders.inc closes it.
//
// That code runs once for each load, and is over a third of a header-only program. So g++ compiles it at -O1, as the libraries'
// build does. A function keeps the level in force where its header is first read. Every header that other code may share is
// therefore read before the level changes, and tests/docs/includes_test.py checks that none is missed.

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <limits>
#include <map>
#include <memory>
#include <numbers>
#include <numeric>
#include <optional>
#include <ranges>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <variant>
#include <vector>

#include "nnrt/graph/graph.hpp"

#if defined(__GNUC__) && !defined(__clang__) && defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__) && !defined(NNRT_COMPILED)
#pragma GCC push_options
#pragma GCC optimize("O1")
#endif
