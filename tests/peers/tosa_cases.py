"""Small ONNX graphs that together use each lowering to TOSA."""

from __future__ import annotations

from typing import Any

import numpy as np
from harness import Array
from onnx import TensorProto, helper, numpy_helper


class Case:
    """A graph whose outputs are the results that nothing else uses. Its export must hold `operators`."""

    def __init__(self, operators: str, steps: int | None = None) -> None:
        self.operators = set(operators.split())
        self.rule = {"rule": "relative", "tolerance": 1e-5} if steps is None else {"rule": "steps", "tolerance": steps}
        self.inputs: dict[str, Array] = {}
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.random = np.random.default_rng(1)

    def floats(self, *shape: int) -> Array:
        return self.random.uniform(-2, 2, shape).astype(np.float32)

    def bytes(self, *shape: int) -> Array:
        return self.random.integers(-128, 128, shape, dtype=np.int8)

    def input(self, value: Array) -> str:
        name = f"x{len(self.inputs)}"
        self.inputs[name] = value
        return name

    def operand(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __call__(self, op: str, *operands: Any, **attributes: Any) -> str:
        name = f"{op}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, [self.operand(x) for x in operands], [name], name, **attributes))
        return name

    def real(self, x: Any, scale: float = 0.0213, zero: int = 3) -> str:
        return self("DequantizeLinear", x, scale, np.int8(zero))

    def quantized(self, x: str, scale: float = 0.0371, zero: int = -7) -> str:
        return self("QuantizeLinear", x, scale, np.int8(zero))

    def serialize(self) -> Any:
        used = {name for node in self.nodes for name in node.input}
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.inputs.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(node.name) for node in self.nodes if node.name not in used]
        graph = helper.make_graph(self.nodes, "case", inputs, outputs, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)]).SerializeToString()


def products() -> Case:
    g = Case("CONV2D CONV3D DEPTHWISE_CONV2D TRANSPOSE_CONV2D MATMUL CLAMP")
    x = g.input(g.floats(2, 4, 9, 8))
    g("Clip", g("Conv", x, g.floats(6, 4, 3, 2), g.floats(6), strides=[2, 3], pads=[1, 0, 2, 0]), 0.0, 6.0)
    g("Conv", x, g.floats(6, 2, 3, 3), g.floats(6), group=2, dilations=[2, 1])
    g("Conv", x, g.floats(8, 1, 3, 3), g.floats(8), group=4, strides=[2, 2], auto_pad="SAME_UPPER")
    g("Conv", g("Reshape", x, [2, 4, 72]), g.floats(3, 4, 5), strides=[4])
    g("Conv", g("Reshape", x, [2, 4, 3, 3, 8]), g.floats(3, 4, 2, 2, 3), pads=[1, 0, 1, 0, 1, 1])
    g("ConvTranspose", x, g.floats(4, 3, 3, 2), g.floats(3), strides=[2, 3], pads=[1, 0, 0, 1], output_padding=[1, 0])
    g("ConvTranspose", x, g.floats(4, 3, 2, 2), group=2, dilations=[2, 1], pads=[1, 3, 0, 2])
    g("MatMul", x, g.floats(8, 5))
    g("MatMul", x, g.input(g.floats(4, 8, 3)))
    g("Attention", x, x, x)
    return g


def pooling() -> Case:
    g = Case("MAX_POOL2D AVG_POOL2D")
    x = g.input(g.floats(2, 3, 9, 8))
    for op in ("MaxPool", "AveragePool"):
        g(op, x, kernel_shape=[3, 2], strides=[2, 4], pads=[1, 1, 1, 0])
        g(op, x, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1)
        g(op, x, kernel_shape=[2, 3], dilations=[2, 2], pads=[1, 0, 1, 1])
        g(op, g("Reshape", x, [2, 3, 72]), kernel_shape=[5], strides=[3])
        g(op, g("Reshape", x, [2, 3, 3, 3, 8]), kernel_shape=[2, 2, 2])
    g("AveragePool", x, kernel_shape=[3, 3], pads=[1, 1, 1, 1], count_include_pad=1)
    g("GlobalAveragePool", x)
    return g


def elementwise() -> Case:
    g = Case("ADD SUB MUL POW SELECT CAST INTDIV")
    x, y = g.input(g.floats(2, 3, 8)), g.input(g.floats(3, 1))
    for op in ("Neg", "Abs", "Sign", "Floor", "Ceil", "Round", "Exp", "Sin", "Cos", "Tan", "Tanh", "Erf", "Sigmoid"):
        g(op, x)
    for op in ("Softplus", "HardSwish", "Gelu", "Relu", "LeakyRelu", "Elu", "IsNaN"):
        g(op, x)
    for op in ("Add", "Sub", "Mul", "Div", "Min", "Max", "PRelu", "Equal", "Less", "GreaterOrEqual"):
        g(op, x, y)
    g("Gelu", x, approximate="tanh")
    g("Sqrt", g("Relu", x))
    g("Log", g("Abs", x))
    g("Pow", g("Abs", x), y)
    g("Pow", x, 3.0)
    g("Pow", g("Round", x), np.array([-2, -1, 0, 0.5, 1, 2, 3, 4], np.float32))
    g("Where", g("And", g("Less", x, y), g("Not", g("Less", x, -1.0))), x, y)
    g("Cast", g("Less", x, y), to=TensorProto.FLOAT)
    g("Cast", x, to=TensorProto.FLOAT16)
    whole = g("Cast", g("Mul", x, 50.0), to=TensorProto.INT32)
    for op in ("Div", "Mul", "Max", "BitwiseAnd", "BitwiseOr", "BitwiseXor"):
        g(op, whole, np.int32(7))
    g("Mod", whole, np.int32(7), fmod=1)
    return g


def reductions() -> Case:
    g = Case("REDUCE_SUM REDUCE_MAX REDUCE_MIN REDUCE_PRODUCT ARGMAX")
    x = g.input(g.floats(2, 3, 4, 5))
    for op in ("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd"):
        g(op, x, [1, 3], keepdims=0)
    g("ReduceSum", x, keepdims=0)
    for op in ("ArgMax", "ArgMin", "Softmax", "LogSoftmax"):
        g(op, x, axis=2)
    g("LayerNormalization", x, g.floats(4, 5), g.floats(4, 5), axis=2)
    return g


def movement() -> Case:
    g = Case("TRANSPOSE RESHAPE SLICE REVERSE TILE CONCAT PAD GATHER", steps=0)
    for x in (g.input(g.floats(2, 3, 4, 7)), g.input(g.bytes(2, 3, 4, 7))):
        g("Transpose", x, perm=[2, 0, 3, 1])
        g("Slice", x, [1, 3, 6], [2, 0, 0], [1, 2, 3], [1, -1, -2])
        g("Expand", g("Reshape", x, [6, 1, 28]), [2, 6, 3, 28])
        g("Tile", x, [1, 2, 1, 2])
        g("Concat", *[x] * 70, axis=2)
        for mode in ("constant", "reflect", "edge", "wrap"):
            g("Pad", x, [0, 1, 2, 0, 0, 0, 1, 3], mode=mode)
        g("Gather", x, [[2, -1], [0, 1]], axis=1)
        g("Gather", x, g.input(np.array([6, -2, 0])), axis=3)
    return g


def resizing() -> Case:
    g = Case("GATHER")
    x = g.input(g.floats(2, 3, 4, 5))
    for mode in ("nearest", "linear", "cubic"):
        g("Resize", x, "", "", [2, 3, 7, 3], mode=mode)
    g("Resize", g.input(g.bytes(1, 2, 4, 5)), "", "", [1, 2, 8, 9], mode="linear")
    return g


def int8_layers() -> Case:
    g = Case("CONV2D DEPTHWISE_CONV2D TRANSPOSE_CONV2D MATMUL MAX_POOL2D RESCALE TABLE", steps=0)
    x, y = (g.real(g.input(g.bytes(1, 4, 7, 6)), scale) for scale in (0.0213, 0.0157))
    scales = g.random.uniform(0.001, 0.003, 8).astype(np.float32)
    scales[0] = 1e-12  # a dead channel, whose bias is huge
    bias = np.array([-2_000_000_000, *range(-300, 400, 100)], np.int32)
    real_bias = g("DequantizeLinear", bias, scales * np.float32(0.0213), axis=0)
    by_channel = g("DequantizeLinear", g.bytes(8, 4, 3, 3), scales, np.zeros(8, np.int8), axis=0)
    g.quantized(g("Relu", g("Conv", x, by_channel, real_bias, pads=[1, 1, 1, 1])))
    g.quantized(g("Conv", x, g.real(g.bytes(4, 1, 3, 3), 0.0031), group=4, strides=[2, 2]))
    g.quantized(g("ConvTranspose", x, g.real(g.bytes(4, 2, 3, 3), 0.0031, 0), strides=[2, 2]))
    g.quantized(g("MatMul", x, g.real(g.bytes(6, 5), 0.0031)))
    g.quantized(g("MaxPool", x, kernel_shape=[2, 2]))
    g.quantized(g("AveragePool", x, kernel_shape=[3, 3], pads=[1, 1, 1, 1]))
    g.quantized(g("GlobalAveragePool", x))
    for op in ("Add", "Mul"):
        g.quantized(g(op, x, y))
    for op in ("Sigmoid", "Tanh"):
        g.quantized(g(op, x), 0.0079)
    return g


def uint8_layers() -> Case:
    g = Case("CONV2D MAX_POOL2D RESCALE TABLE PAD", steps=0)
    raw = g.input(g.bytes(1, 4, 7, 6).view(np.uint8))
    x = g("DequantizeLinear", raw, 0.0213, np.uint8(120))
    filters = g("DequantizeLinear", g.bytes(3, 4, 3, 3).view(np.uint8), 0.0031, np.uint8(131))
    layers = [g("Conv", x, filters, pads=[1, 1, 1, 1]), g("MaxPool", x, kernel_shape=[2, 2]), g("Tanh", x)]
    for y in [*layers, g("Add", x, x)]:
        g("QuantizeLinear", y, 0.0371, np.uint8(140))
    g("Pad", raw, [0, 0, 1, 0, 0, 0, 0, 2], np.uint8(200))
    g("ArgMin", raw, axis=3)
    g("Cast", g("Cast", raw, to=TensorProto.FLOAT), to=TensorProto.UINT8)
    return g


def int8_softmax() -> Case:
    g = Case("CLZ INTDIV RESCALE", steps=1)
    for length in (2, 10, 1000):
        g.quantized(g("Softmax", g.real(g.input(g.bytes(16, length)), 0.11)), 1 / 256, -128)
    return g


ALL = [products, pooling, elementwise, reductions, movement, resizing, int8_layers, uint8_layers, int8_softmax]
