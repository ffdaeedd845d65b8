// Lowers the random operators. Their seeds in the file are not used: the stream follows `LoadOptions::seed`.

#pragma once

#include "nnrt/io/common/random.hpp"
#include "nnrt/io/tflite/call.hpp"

namespace nnrt::detail::tflite {

inline constexpr OperatorRow random_operators[] = {
    {"MULTINOMIAL", refused,
     [](const TfliteCall& n) {
       return cast(random_classes(n.network(), n[0], n.number(1).integer, 0), n.result().dtype());
     }},
    {"RANDOM_STANDARD_NORMAL", refused, [](const TfliteCall& n) { return random_normal(n.network(), n.dims(0), 0); }},
    {"RANDOM_UNIFORM", refused, [](const TfliteCall& n) { return random_uniform(n.network(), n.dims(0), 0); }},
};

}  // namespace nnrt::detail::tflite
