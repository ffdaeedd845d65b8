#!/usr/bin/env python3
"""Compares the operators of language models, and of ONNX Runtime's own domain, with ONNX Runtime on seeded cases."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import harness
import numpy as np
import onnxruntime
from harness import Array
from onnx import TensorProto, helper, numpy_helper


@dataclass
class Case:
    """A graph that is being put together from seeded choices."""

    random: np.random.Generator
    inputs: dict[str, Array] = field(default_factory=dict)
    weights: list[TensorProto] = field(default_factory=list)
    nodes: list[Any] = field(default_factory=list)

    def pick(self, *choices: Any) -> Any:
        return choices[self.random.integers(len(choices))]

    def normal(self, *shape: int) -> Array:
        return self.random.standard_normal(shape).astype(np.float32)

    def integers(self, low: int, high: int, *shape: int, dtype: Any = np.int32) -> Array:
        return self.random.integers(low, high, shape).astype(dtype)

    def given(self, value: Array) -> str:
        self.inputs[name := f"x{len(self.inputs)}"] = value
        return name

    def weight(self, value: Array, element: int = 0) -> str:
        name = f"w{len(self.weights)}"
        stored = helper.make_tensor(name, element, value.shape, value.ravel().tolist()) if element else None
        self.weights.append(stored or numpy_helper.from_array(value, name))
        return name

    def maybe(self, value: Array) -> str:
        return self.weight(value) if self.pick(0, 1) else ""

    def node(self, operator: str, inputs: list[str], outputs: tuple[str, ...] = ("y",), **attributes: Any) -> str:
        domain, _, name = operator.rpartition(".")
        self.nodes.append(helper.make_node(name, inputs, outputs, domain=domain and "com.microsoft", **attributes))
        return outputs[0]


def matmul_n_bits(c: Case) -> None:
    bits, block, depth, columns = c.pick(4, 4, 8, 2), c.pick(16, 32, 128), c.pick(64, 200, 37), c.pick(5, 70)
    blocks = -(-depth // block)
    codes = c.weight(c.integers(0, 256, columns, blocks, block * bits // 8, dtype=np.uint8))
    zeros = c.maybe(c.integers(0, 256, columns, -(-blocks * bits // 8), dtype=np.uint8))
    inputs = [c.given(c.normal(1, c.pick(1, 3, 29), depth)), codes, c.weight(c.normal(columns, blocks)), zeros]
    c.node("ms.MatMulNBits", [*inputs, "", c.maybe(c.normal(columns))], K=depth, N=columns, bits=bits, block_size=block)


def blocked(c: Case, shape: list[int], axis: int) -> list[str]:
    """Integers in blocks of 16, with their scales and perhaps zero points."""
    element, low, high = c.pick((TensorProto.INT4, -8, 8), (TensorProto.UINT4, 0, 16), (TensorProto.INT8, -128, 128))
    blocks = [-(-size // 16) if i == axis else size for i, size in enumerate(shape)]
    zeros = [c.weight(c.integers(low, high, *blocks), element)] if c.pick(0, 1) else []
    return [c.weight(c.integers(low, high, *shape), element), c.weight(c.normal(*blocks)), *zeros]


def dequantized_product(c: Case) -> None:
    depth = c.pick(48, 40, 21)
    weights = c.node("DequantizeLinear", blocked(c, [depth, 19], 0), ("w",), axis=0, block_size=16)
    c.node("MatMul", [c.given(c.normal(c.pick(2, 11), depth)), weights])


def dequantized_gather(c: Case) -> None:
    axis = c.pick(1, 1, 0)
    table = c.node("DequantizeLinear", blocked(c, [21, 40], axis), ("w",), axis=axis, block_size=16)
    c.node("Gather", [table, c.given(c.integers(-21, 21, 2, 3))])


def gather_block_quantized(c: Case) -> None:
    bits, axis = c.pick(4, 4, 8), 1
    if bits == 8 or c.pick(0, 1):
        zeros = c.maybe(c.integers(0, 256, 9, 4 * bits // 8, dtype=np.uint8))
        table = [c.weight(c.integers(0, 256, 9, 64 * bits // 8, dtype=np.uint8)), c.weight(c.normal(9, 4)), zeros]
    else:
        axis = c.pick(0, 1)
        table = [
            c.weight(c.integers(-8, 8, 9, 32), TensorProto.INT4),
            c.weight(c.normal(*((9, 2) if axis else (1, 32)))),
        ]
    indices = c.given(c.integers(-9, 9, 2, 3))
    c.node("ms.GatherBlockQuantized", [table[0], indices, *table[1:]], bits=bits, block_size=16, quantize_axis=axis)


def group_query_attention(c: Case) -> None:
    batch, tokens, past = c.pick((2, 5, 0), (1, 3, 4), (2, 1, 6))
    if c.pick(0, 1):
        inputs = [c.given(c.normal(batch, tokens, heads * 32)) for heads in (4, 2, 2)]
    else:
        inputs = [c.given(c.normal(batch, tokens, 8 * 32)), "", ""]
    inputs += [c.given(c.normal(batch, 2, past, 32)) for _ in range(2)]
    inputs += [c.given(np.full(batch, past + tokens - 1, np.int32)), c.given(np.array(past + tokens, np.int32))]
    rotary, pairs = c.pick(0, 1), c.pick(8, 16)
    inputs += [c.weight(c.normal(20, pairs)) if rotary else "" for _ in range(2)]
    inputs += ["", c.maybe(c.normal(batch, 4, tokens, past + tokens)), c.maybe(c.normal(4))]
    options = {"local_window_size": c.pick(-1, 2), "softcap": c.pick(0.0, 2.0), "smooth_softmax": c.pick(0, 1)}
    options |= {"do_rotary": rotary, "rotary_interleaved": c.pick(0, 1), "scale": c.pick(0.0, 0.3)}
    c.node("ms.GroupQueryAttention", inputs, ("y", "keys", "values"), num_heads=4, kv_num_heads=2, **options)


def key_mask(c: Case, queries: int, keys: int) -> str:
    seen = c.integers(0, 2, 2, queries, keys)
    seen[..., 0] = 1
    mask = c.pick(None, c.integers(1, keys + 1, 2), seen[:, 0], seen)
    return "" if mask is None else c.given(mask)


def multi_head_attention(c: Case) -> None:
    past = c.pick(0, 4)
    inputs = [*(c.given(c.normal(2, 3, 16)) for _ in range(3)), c.maybe(c.normal(48)), key_mask(c, 3, 3 + past)]
    inputs += [c.maybe(c.normal(1, 2, 3, 3 + past)), *(c.given(c.normal(2, 2, past, 8)) for _ in range(2) if past)]
    outputs = ("y", "keys", "values") if past else ("y",)
    c.node("ms.MultiHeadAttention", inputs, outputs, num_heads=2, unidirectional=c.pick(0, 1))


def attention(c: Case) -> None:
    past = c.pick(0, 4)
    inputs = [c.given(c.normal(2, 3, 6)), c.weight(c.normal(6, 48)), c.weight(c.normal(48)), key_mask(c, 3, 3 + past)]
    inputs += [c.given(c.normal(2, 2, 2, past, 8))] if past else ["", c.maybe(c.normal(2, 1, 3, 3))]
    c.node("ms.Attention", inputs, ("y", "present") if past else ("y",), num_heads=2, unidirectional=c.pick(0, 1))


def rotary_embedding(c: Case) -> None:
    partial_turn = c.pick({}, {"num_heads": 2, "rotary_embedding_dim": 8})
    positions = c.pick(c.integers(0, 9, 1, dtype=np.int64), c.integers(0, 20, 2, 3, dtype=np.int64))
    inputs = [c.given(c.pick(c.normal(2, 3, 32), c.normal(2, 2, 3, 16))), c.given(positions)]
    tables = [c.weight(c.normal(20, 4 if partial_turn else 8)) for _ in range(2)]
    c.node("ms.RotaryEmbedding", inputs + tables, interleaved=c.pick(0, 1), **partial_turn)


def skip_norm(c: Case) -> None:
    kind = c.pick("", "Simplified")
    inputs = [c.given(c.normal(2, 3, 10)), c.given(c.normal(2, 3, 10)), c.weight(c.normal(10))]
    inputs += [c.maybe(c.normal(10)) for _ in range(1 if kind else 2)]
    c.node(f"ms.Skip{kind}LayerNormalization", inputs, ("y", "", "", "sum"), epsilon=0.01)


def embed_norm(c: Case) -> None:
    inputs = [c.given(c.integers(0, 9, 2, 4)), c.given(c.integers(0, 2, 2, 4))]
    inputs += [c.weight(c.normal(*shape)) for shape in ((9, 6), (7, 6), (2, 6), (6,), (6,))]
    inputs += [c.maybe(np.array([[1, 1, 1, 1], [1, 1, 0, 0]], np.int32)), c.maybe(c.integers(0, 7, 2, 4))]
    c.node("ms.EmbedLayerNormalization", inputs, ("y", "lengths", "sum"))


def fused_matmul(c: Case) -> None:
    flags = {name: c.pick(0, 1) for name in ("transA", "transB", "transBatchA", "transBatchB")}
    c.node("ms.FusedMatMul", [c.given(c.normal(3, 3, 3, 3)) for _ in range(2)], alpha=0.5, **flags)


def fused_conv(c: Case) -> None:
    name, numbers = c.pick(
        ("Relu", []), ("Tanh", []), ("LeakyRelu", [0.2]), ("Clip", [-1.0, 2.0]), ("HardSigmoid", [0.1, 0.4])
    )
    inputs = [c.given(c.normal(1, 3, 5, 5)), c.weight(c.normal(4, 3, 3, 3)), c.weight(c.normal(4))]
    options = {"activation_params": numbers} if numbers else {}
    c.node("ms.FusedConv", [*inputs, c.maybe(c.normal(1, 4, 3, 3))], activation=name, kernel_shape=[3, 3], **options)


def integer_products(c: Case) -> None:
    each = c.pick(1, 7)
    # Weights of 7 bits, since the peer's sums of larger ones saturate on some processors.
    weights, scales = c.weight(c.integers(-60, 60, 24, 7, dtype=np.int8)), c.weight(c.normal(each))
    zeros, bias = c.maybe(c.integers(-3, 3, each, dtype=np.int8)), c.maybe(c.normal(7))
    if c.pick(0, 1):
        c.node("ms.DynamicQuantizeMatMul", [c.given(c.normal(2, 5, 24)), weights, scales, zeros, bias])
    else:
        x, scale = c.given(c.integers(0, 256, 5, 24, dtype=np.uint8)), c.given(c.normal(1))
        c.node("ms.MatMulIntegerToFloat", [x, weights, scale, scales, c.given(np.array([99], np.uint8)), zeros, bias])


MAKERS = (
    matmul_n_bits,
    dequantized_product,
    dequantized_gather,
    gather_block_quantized,
    group_query_attention,
    multi_head_attention,
    attention,
    rotary_embedding,
    skip_norm,
    embed_norm,
    fused_matmul,
    fused_conv,
    integer_products,
)


def check(args: argparse.Namespace, make: Callable[[Case], None], seed: int) -> str:
    c = Case(np.random.default_rng(seed))
    make(c)
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in c.inputs.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in c.nodes[-1].output if name]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(c.nodes, "g", inputs, outputs, c.weights)
    model = helper.make_model(graph, ir_version=10, opset_imports=opsets).SerializeToString()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    wanted = onnxruntime.InferenceSession(model, options).run(None, c.inputs)
    return f"{harness.compare(harness.run(args, model, list(c.inputs.values())), wanted, 1e-4):.1g}"


def cases(args: argparse.Namespace) -> Iterator[tuple[str, Callable[[], str]]]:
    for make in MAKERS:
        for seed in range(args.seeds):
            yield f"{make.__name__} {seed}", partial(check, args, make, seed)


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("--seeds", type=int, default=16)
    arguments = parser.parse_args()
    onnxruntime.set_default_logger_severity(3)
    sys.exit(harness.report(arguments, cases(arguments)))
