#!/usr/bin/env python3
"""Compares seeded random ONNX graphs with ONNX Runtime, whose own optimisations are switched off.

Sizes are prime, values have several consumers, and intermediate values are outputs too.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import harness
import numpy as np
import onnx
import onnxruntime
from harness import Array
from onnx import helper, numpy_helper


class Generator:
    """Grows a graph of images [N, C, H, W], and has ONNX's shape inference say what each step gives."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        shape = [
            self.pick(1, 1, 2, 3),
            self.pick(1, 3, 5, 8, 13, 16, 37),
            self.pick(5, 7, 11, 13),
            self.pick(5, 7, 11, 17),
        ]
        self.input = self.random.uniform(-1, 1, shape).astype(np.float32)
        self.shapes: dict[str, list[int]] = {"x": shape}

    def pick(self, *choices: Any) -> Any:
        return choices[self.random.integers(len(choices))]

    def constant(self, values: Any, dtype: Any = np.int64) -> str:
        self.constants.append(numpy_helper.from_array(np.array(values, dtype), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def weights(self, shape: Sequence[int], depth: int = 1, low: float = -1) -> str:
        return self.constant(self.random.uniform(low, 1, shape) * (3 / depth) ** 0.5, np.float32)

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def model(self, outputs: Sequence[str]) -> onnx.ModelProto:
        inputs = [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, self.input.shape)]
        results = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self.nodes, "random", inputs, results, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)

    def grow(self) -> None:
        """Adds a step, mostly on the newest value. One that does not fit its input is taken back."""
        names = list(self.shapes)
        x = self.pick(names[-1], names[-1], self.pick(*names))
        mark = len(self.nodes), len(self.constants)
        y = self.pick(*STEPS)(self, x, self.shapes[x])
        inferred = onnx.shape_inference.infer_shapes(self.model([y]), data_prop=True).graph.output[0]
        shape = [dim.dim_value for dim in inferred.type.tensor_type.shape.dim]
        if len(shape) == 4 and min(shape) > 0 and np.prod(shape) < 100_000:
            self.shapes[y] = shape
        else:
            del self.nodes[mark[0] :], self.constants[mark[1] :]


Step = Callable[[Generator, str, list[int]], str]
STEPS: list[Step] = []


def step(weight: int = 1) -> Callable[[Step], Step]:
    def register(function: Step) -> Step:
        STEPS.extend([function] * weight)
        return function

    return register


def window(g: Generator, shape: list[int]) -> dict[str, Any]:
    kernel = [min(g.pick(1, 2, 3, 3, 5), size) for size in shape[2:]]
    pads = [int(g.random.integers(size)) for size in kernel * 2]
    return {"kernel_shape": kernel, "strides": [g.pick(1, 1, 2), g.pick(1, 1, 2, 3)], "pads": pads}


@step(5)
def convolution(g: Generator, x: str, shape: list[int]) -> str:
    options = window(g, shape)
    groups = g.pick(1, 1, shape[1], 2 - shape[1] % 2)
    count, depth, kernel = (
        groups * g.pick(1, 2, *([7, 16, 19] if groups < 3 else [])),
        shape[1] // groups,
        options["kernel_shape"],
    )
    bias = [g.weights([count])] * g.pick(0, 1)
    if g.pick(0, 0, 0, 1):
        filters = g.weights([shape[1], count // groups, *kernel], depth * kernel[0])
        extra = [g.pick(0, stride - 1) for stride in options["strides"]]
        return g.node("ConvTranspose", x, filters, *bias, group=groups, output_padding=extra, **options)
    dilations = [g.pick(1, 1, 2) if 2 * size <= length else 1 for size, length in zip(kernel, shape[2:], strict=True)]
    if dilations == [1, 1] and g.pick(0, 0, 1):
        del options["pads"]
        options["auto_pad"] = g.pick("SAME_UPPER", "SAME_LOWER", "VALID")
    filters = g.weights([count, depth, *kernel], depth * kernel[0] * kernel[1])
    return g.node("Conv", x, filters, *bias, group=groups, dilations=dilations, **options)


@step(2)
def pooling(g: Generator, x: str, shape: list[int]) -> str:
    kind = g.pick("MaxPool", "AveragePool", "LpPool", "GlobalAveragePool", "GlobalMaxPool")
    extra = {"count_include_pad": g.pick(0, 1)} if kind == "AveragePool" else {}
    return g.node(kind, x) if kind.startswith("Global") else g.node(kind, x, **window(g, shape), **extra)


@step(4)
def activation(g: Generator, x: str, shape: list[int]) -> str:
    kind = g.pick(
        "Relu", "Relu", "Sigmoid", "Tanh", "LeakyRelu", "Elu", "HardSwish", "Gelu", "Abs", "Neg", "Erf", "Sin"
    )
    special = g.pick("", "", "", "Clip", "PRelu", "silu", "Where")
    if special == "Clip":
        return g.node("Clip", x, g.constant(-0.3, np.float32), g.constant(0.6, np.float32))
    if special == "Where":
        return g.node("Where", g.node("Less", x, g.constant(0, np.float32)), g.node("Tanh", x), x)
    if special == "PRelu":
        return g.node("PRelu", x, g.weights([shape[1], 1, 1]))
    return g.node("Mul", x, g.node("Sigmoid", x)) if special else g.node(kind, x)


@step(5)
def arithmetic(g: Generator, x: str, shape: list[int]) -> str:
    fitting = [
        name
        for name, other in g.shapes.items()
        if all(a == b or 1 in (a, b) for a, b in zip(shape, other, strict=True))
    ]
    constant = g.pick([], [shape[1], 1, 1], shape[3:], [g.pick(1, size) for size in shape])
    if g.pick(0, 0, 0, 0, 1):
        return g.node("Div", x, g.weights(constant, low=0.4))
    operands = [x, g.pick(*fitting) if g.pick(0, 1) else g.weights(constant)]
    return g.node(g.pick("Add", "Add", "Sub", "Mul", "Max", "Min"), *operands[:: g.pick(1, -1)])


@step(2)
def normalisation(g: Generator, x: str, shape: list[int]) -> str:
    channels, axis = shape[1:2], g.pick(1, 2, 3, -1)
    kind = g.pick("Batch", "Batch", "Instance", "Layer", "Softmax", "LogSoftmax")
    if kind.endswith("max"):
        return g.node(kind, x, axis=axis)
    operands = [g.weights(shape[axis:] if kind == "Layer" else channels) for _ in range(2)]
    operands += [g.weights(channels), g.weights(channels, low=0.2)] if kind == "Batch" else []
    options: dict[str, Any] = {"axis": axis} if kind == "Layer" else {}
    return g.node(f"{kind}Normalization", x, *operands, epsilon=0.05, **options)


@step()
def reduction(g: Generator, x: str, _: list[int]) -> str:
    axes = g.constant(g.random.permutation(4)[: g.pick(1, 2)])
    return g.node(g.pick("ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2", "ReduceSum"), x, axes)


@step(2)
def product(g: Generator, x: str, shape: list[int]) -> str:
    kind = g.pick("right", "left", "attention", "einsum")
    if kind == "attention":
        scores = g.node("MatMul", g.node("Tanh", x), g.node("Transpose", g.node("Sin", x), perm=[0, 1, 3, 2]))
        return g.node("MatMul", g.node("Softmax", g.node("Mul", scores, g.constant(0.4, np.float32))), x)
    if kind == "einsum":
        return g.node("Einsum", x, g.weights([shape[1], shape[3], 5], shape[1]), equation="nchw,cwk->nkwh")
    if kind == "left":
        return g.node("MatMul", g.weights([g.pick(1, shape[1]), 7, shape[2]], shape[2]), x)
    return g.node("MatMul", x, g.weights([shape[3], g.pick(1, 7, 19)], shape[3]))


@step(5)
def movement(g: Generator, x: str, shape: list[int]) -> str:
    axis = g.pick(0, 1, 1, 2, 3)
    size = shape[axis]
    kind = g.pick(
        "Transpose", "Reshape", "Concat", "Concat", "Slice", "Pad", "Gather", "Tile", "SpaceToDepth", "CumSum"
    )
    if kind == "Transpose":
        return g.node(kind, x, perm=g.pick([0, 2, 3, 1], [0, 3, 1, 2], g.random.permutation(4).tolist()))
    if kind == "Reshape":
        return g.node(kind, x, g.constant(g.pick(g.random.permutation(shape), [shape[0], -1, 1, shape[3]])))
    if kind == "Concat":
        rest = np.delete(shape, axis)
        fitting = [name for name, other in g.shapes.items() if np.array_equal(np.delete(other, axis), rest)]
        return g.node(kind, g.pick(*fitting), x, *[g.pick(*fitting)] * g.pick(0, 1), axis=axis)
    if kind == "Slice":
        bounds = g.pick((0, size // 2 + 1, 1), (size // 2, 99, 1), (1, size, 2), (-1, -99, -1))
        return g.node(kind, x, *(g.constant([value]) for value in (bounds[0], bounds[1], axis, bounds[2])))
    if kind == "Pad":
        pads = [0, 0, *(g.pick(0, 1, 2) % length for length in shape[2:])] * 2
        value = g.constant(g.pick(0, 0, 0.5), np.float32)
        return g.node(kind, x, g.constant(pads), value, mode=g.pick("constant", "constant", "reflect", "edge"))
    if kind == "Gather":
        return g.node(kind, x, g.constant(g.random.integers(-size, size, 5)), axis=axis)
    if kind == "SpaceToDepth":
        doubled = g.node(
            "DepthToSpace", g.node("Concat", x, x, x, g.node("Neg", x), axis=1), blocksize=2, mode=g.pick("DCR", "CRD")
        )
        return g.node(kind, doubled, blocksize=2) if g.pick(0, 1) else doubled
    return g.node(kind, x, g.constant([1 + (i == axis) for i in range(4)] if kind == "Tile" else axis))


@step()
def resizing(g: Generator, x: str, shape: list[int]) -> str:
    sizes = g.constant([*shape[:2], g.pick(3, 7, 2 * shape[2]), g.pick(5, 13, 2 * shape[3])])
    rule = g.pick("half_pixel", "align_corners", "asymmetric", "pytorch_half_pixel")
    options = {"mode": g.pick("nearest", "linear", "cubic"), "nearest_mode": g.pick("floor", "round_prefer_floor")}
    return g.node("Resize", x, "", "", sizes, coordinate_transformation_mode=rule, **options)


@step()
def recurrence(g: Generator, x: str, shape: list[int]) -> str:
    kind, direction, units = g.pick("LSTM", "GRU", "RNN"), g.pick("forward", "reverse", "bidirectional"), g.pick(3, 7)
    count, rows, batch = 1 + (direction == "bidirectional"), units * {"LSTM": 4, "GRU": 3, "RNN": 1}[kind], shape[1]
    steps = min(shape[2], 5)
    start = g.node("Slice", x, g.constant([0]), g.constant([steps]), g.constant([2]))
    sequence = g.node("Transpose", g.node("Gather", start, g.constant(0)), perm=[1, 0, 2])
    operands = [
        g.weights([count, rows, shape[3]], shape[3]),
        g.weights([count, rows, units], units),
        g.weights([count, 2 * rows]),
    ]
    operands += [
        g.pick("", g.constant(g.random.integers(1, steps + 1, batch), np.int32)),
        g.weights([count, batch, units]),
    ]
    options: dict[str, Any] = {"linear_before_reset": g.pick(0, 1)} if kind == "GRU" else {}
    if kind == "LSTM":
        operands += [g.weights([count, batch, units]), g.pick("", g.weights([count, 3 * units]))]
        options = g.pick({}, {"clip": 0.7}, {"input_forget": 1})
    return g.node(kind, sequence, *operands, hidden_size=units, direction=direction, **options)


def check(args: argparse.Namespace, seed: int) -> str:
    g = Generator(seed)
    for _ in range(g.pick(4, 8, 16)):
        g.grow()
    names = list(g.shapes)
    model = g.model(list(dict.fromkeys([names[-1], g.pick(*names), g.pick(*names)]))).SerializeToString()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    wanted: list[Array] = onnxruntime.InferenceSession(model, options).run(None, {"x": g.input})
    harness.compare(harness.run(args, model, [g.input]), wanted, 1e-4, least_scale=0.1)  # a difference may cancel
    return ""


def main() -> int:
    parser = harness.parser(__doc__)
    parser.add_argument("--count", type=int, default=500)
    args = parser.parse_args()
    return harness.report(args, ((f"graph {seed}", partial(check, args, seed)) for seed in range(args.count)))


if __name__ == "__main__":
    sys.exit(main())
