#pragma once

// The names of the primitives, for headers that only list them. ops.hpp defines them.

#include <variant>

namespace nnrt::op {

struct Elementwise;
struct Conv;
struct ConvTranspose;
struct Separable;
struct MatMul;
struct Attention;
struct Pool;
struct Resample;
struct Suppress;
struct Reduce;
struct Softmax;
struct Normalize;
struct CumSum;
struct TopK;
struct Pad;
struct Gather;
struct Scatter;
struct Custom;
struct Reshape;
struct Copy;
struct Concat;
struct Source;
struct Recurrent;
struct PackedMatMul;
struct CachedAttention;
struct RowProduct;
struct TokenAttention;
struct GroupNorm;

}  // namespace nnrt::op

namespace nnrt {

/// The descriptor of any primitive.
using Op =
    std::variant<op::Elementwise, op::Conv, op::ConvTranspose, op::Separable, op::MatMul, op::Attention, op::Pool,
                 op::Resample, op::Suppress, op::Reduce, op::Softmax, op::Normalize, op::CumSum, op::TopK, op::Pad,
                 op::Gather, op::Scatter, op::Custom, op::Reshape, op::Copy, op::Concat, op::Source, op::Recurrent,
                 op::PackedMatMul, op::CachedAttention, op::RowProduct, op::TokenAttention, op::GroupNorm>;

}  // namespace nnrt
