"""The cases at the edges of TFLite's operators: values out of range, unusual types and scales, and rare options."""

from __future__ import annotations

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from tflite_builder import Builder
from tflite_cases import ALL, FLOAT, case, image, weights, window

INTEGERS = "int8 uint8 int16 uint16 int32 uint32 int64"


@case("CAST", INTEGERS)
def cast_out_of_range(b: Builder, name: str) -> None:
    x = b.input([67], dtype=b.pick(FLOAT, "float64"))
    # nnrt computes doubles as floats, so these are doubles that a float holds exactly.
    b.inputs[0][:] = (b.inputs[0] * 10.0 ** b.random.integers(0, 22, 67)).astype(FLOAT)
    b.inputs[0][:3] = np.inf, -np.inf, np.nan
    b.operator(name, [x], [b.output()])
    b.operator(name, [b.input([67], dtype=b.pick(*INTEGERS.split()))], [b.output()])


@case("CAST QUANTIZE", FLOAT)
def narrower_than_a_byte(b: Builder, name: str) -> None:
    if name == "CAST":
        narrow = b.tensor([], b.pick("int4", "int2", "uint4"))
    else:
        narrow = b.tensor([], "int4", (0.5, b.pick(0, -3)))
    b.operator(name, [b.input([36], low=-20, high=20)], [narrow])
    b.operator("CAST" if name == "CAST" else "DEQUANTIZE", [narrow], [b.output()])
    stored = b.constant(b.values([9], "uint8"))
    b.graph.tensors[stored].type = b.pick(schema.TensorType.INT4, schema.TensorType.INT2, schema.TensorType.UINT4)
    b.graph.tensors[stored].shape = [36 if b.graph.tensors[stored].type == schema.TensorType.INT2 else 18]
    b.operator("CAST", [stored], [b.output()])


@case("BITWISE_XOR RIGHT_SHIFT", "uint16 uint32")
@case("MUL", "uint32")
def unsigned(b: Builder, name: str) -> None:
    most = int(np.iinfo(b.dtype).max)
    operands = [b.input([67], high=most), b.input([67], high=15 if name == "RIGHT_SHIFT" else most)]
    b.operator(name, operands, [b.output()], "Mul" if name == "MUL" else "")


@case("QUANTIZE", "int8 int16")
def from_int32(b: Builder, name: str) -> None:
    b.operator(name, [b.input([67], (b.pick(1e-4, 1e-3), 0), "int32")], [b.output(b.scales())])


@case("LESS LESS_EQUAL GREATER GREATER_EQUAL", "int16")
def close_comparison(b: Builder, name: str) -> None:
    x = b.scales(1)
    b.operator(name, [b.input([67], x, low=-9, high=9) for _ in range(2)], [b.output(dtype="bool")])


@case("ADD SUB", "int16")
def power_of_two_scales(b: Builder, name: str) -> None:
    exponents = b.random.permutation([-10, -10 - b.size(5)])
    operands = [b.input([67], (2.0**exponent, 0)) for exponent in exponents]
    fields = {"potScaleInt16": b.pick(True, True, False), "fusedActivationFunction": b.pick(0, 0, 1)}
    b.operator(name, operands, [b.output((2.0**-10, 0))], name.title(), **fields)


@case("CONV_2D FULLY_CONNECTED TRANSPOSE_CONV", "int16")
def bias_types(b: Builder, name: str) -> None:
    x, dtype = b.scales(), b.pick("int32", "int64")
    shape = [37, 5] if name == "FULLY_CONNECTED" else [37, 1, 1, 5]
    kernel, bias = weights(b, shape, 0, x, b.pick(True, False))
    quantization = b.graph.tensors[bias].quantization
    bias = b.constant(b.values([37], dtype, -3000, 3000), (quantization.scale, 0))
    fields = {"quantizedBiasType": getattr(schema.TensorType, dtype.upper())}
    operands = [b.input([1, 9, 9, 5], x), kernel, bias]
    if name == "FULLY_CONNECTED":
        b.operator(name, [*operands[:2], b.pick(bias, -1)], [b.output(b.scales())], "FullyConnected", **fields)
        return
    if name == "TRANSPOSE_CONV":
        operands = [b.integers([1, 9, 9, 37]), kernel, operands[0], *b.pick([bias], [])]
    kind = "Conv2D" if name == "CONV_2D" else "TransposeConv"
    b.operator(name, operands, [b.output(b.scales())], kind, strideW=1, strideH=1, **fields)


@case("DEQUANTIZE", "int8 uint8 int16")
def zero_scale(b: Builder, name: str) -> None:
    b.operator(name, [b.input([7], (0, 0))], [b.output(dtype=FLOAT)])


@case("EMBEDDING_LOOKUP", FLOAT)
def quantized_table(b: Builder, name: str) -> None:
    table = b.constant(b.values([5, 7], b.pick("int8", "uint8")), (b.pick(0.1, b.random.uniform(0.1, 1, 5)), 0))
    b.operator(name, [b.input([9], dtype="int32", low=0, high=4), table], [b.output()])


@case("RANGE", "float32 int32 int64")
def exact_range(b: Builder, name: str) -> None:
    step = b.pick(0.01, 0.1, 0.3, -0.05) if b.dtype == FLOAT else b.pick(3, -7, np.iinfo(b.dtype).max // 99)
    limit = step * b.pick(10, 30, 70) + (0 if b.dtype == FLOAT else b.pick(-1, 0, 1))
    b.operator(name, [b.constant(np.array(value, b.dtype)) for value in (0, limit, step)], [b.output()])


@case("STRIDED_SLICE", FLOAT)
def slice_by_offset(b: Builder, name: str) -> None:
    """The slice stays inside the tensor. Beyond it, LiteRT gives memory that it never wrote."""
    steps = np.array([b.pick(1, 2, -1), b.pick(1, -2)])
    starts = [b.pick(3, -4, -3, -9 if step > 0 else 9) for step in steps]
    ranges = [starts, b.values([2], "int32", 1, 3) * np.sign(steps), steps]
    fields = {"offset": True, "beginMask": b.pick(0, 0, 1)}
    b.operator(name, [b.input([7, 8]), *map(b.integers, ranges)], [b.output()], "StridedSlice", **fields)


@case("MAX_POOL_2D AVERAGE_POOL_2D", ALL)
def window_wider_than_image(b: Builder, name: str) -> None:
    x, fields = b.scales(), window(b)
    width = 5 + (b.size(7) if fields["padding"] == 0 else 1)
    b.operator(name, [b.input([1, 4, 5, 3], x)], [b.output(x)], "Pool2D", filterWidth=width, filterHeight=2, **fields)


@case("SVDF", "int8")
def integer_svdf(b: Builder, name: str) -> None:
    x, rank, units, steps, batch = b.scales(), b.size(2), b.size(), b.size(5), b.size(3)
    state = b.random.uniform(0.5, 2) / 2000
    operands = [
        b.input([batch, 7], x),
        b.constant(b.values([units * rank, 7], "int8", -127, 127), (b.random.uniform(0.002, 0.01), 0)),
        b.constant(b.values([units * rank, steps], "int16", -9000, 9000), (1e-4, 0)),
        b.constant(b.values([units], "int32") * 100, (state * 1e-4, 0)),
        b.variable([batch, units * rank * steps], "int16", (state, 0)),
    ]
    for _ in range(3):  # all three share the state, so the later ones see a history
        b.operator(name, operands, [b.output(b.scales(8))], name, rank=rank, fusedActivationFunction=1)


@case("Convolution2DTransposeBias", FLOAT)
def mediapipe_transposed_convolution(b: Builder, name: str) -> None:
    b.reference = False
    shape, stride, size = image(b, 3), b.size(2), 2 + b.pick(0, 1, 2)
    crops = [max(0, size - (length - 1) % stride - 1) for length in shape[1:3]]
    result = b.output()
    sizes = [stride * (length - 1) + size - crop for length, crop in zip(shape[1:3], crops, strict=True)]
    b.graph.tensors[result].shape = [shape[0], *sizes, 5]
    operator = b.operator(name, [b.input(shape), *weights(b, [5, size, size, 3], 0, None)], [result])
    operator.customOptions = list(np.array([1, stride, stride], np.int32).tobytes())


@case("STABLEHLO_COMPOSITE", FLOAT)
def composite(b: Builder, name: str) -> None:
    operator = b.operator(name, [b.input([5])], [b.output()])
    operator.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
    options = operator.builtinOptions2 = schema.StableHLOCompositeOptionsT()
    options.name, options.decompositionSubgraphIndex, options.version = "test.sine", 1, 2
    options.compositeAttributes = list(flexbuffers.Dumps({"unused": 1}))
    b.start_subgraph()
    b.graph.inputs = [b.tensor([5], FLOAT)]
    b.operator("SIN", b.graph.inputs, [b.output()])


@case("FULLY_CONNECTED", ALL)
def other_batch(b: Builder, name: str) -> None:
    x = b.scales()
    b.operator(name, [b.input([1, 7], x), *weights(b, [5, 7], 0, x)], [b.output(b.scales())], "FullyConnected")
    b.inputs[0] = b.values([1 + b.size(), 7], b.dtype)
