"""The cases of TFLite's recurrent operators and loops."""

from __future__ import annotations

from tflite_builder import Builder
from tflite_cases import FLOAT, case


def lstm_weights(b: Builder, features: int, units: int, outputs: int, projected: bool = False) -> list[int]:
    """Operands 1 to 17 of an LSTM, with or without each option."""
    coupled = b.pick(True, False)
    # LiteRT's integer peepholes cover as many cells as there are outputs, which is right only if those are equal.
    peephole = b.pick(True, False) and (not b.quantized or outputs == units)

    def one(shape: list[int], dtype: str, scale: float) -> int:
        if not b.quantized:
            return b.constant(b.values(shape, FLOAT, -0.7, 0.7))
        most = 127 if dtype == "int8" else 9000
        return b.constant(b.values(shape, dtype, -most, most), (scale * b.random.uniform(0.5, 1), 0))

    def gates(count: int, shape: list[int], dtype: str, scale: float) -> list[int]:
        return [-1 if coupled and i == 0 else one(shape, dtype, scale) for i in range(count)]

    matrices = gates(4, [units, features], "int8", 0.005) + gates(4, [units, outputs], "int8", 0.005)
    peepholes = gates(3, [units], "int16", 5e-5) if peephole else [-1] * 3
    projection = [one([outputs, units], "int8", 0.005), one([outputs], "int32", 1e-4)] if projected else [-1, -1]
    return matrices + peepholes + gates(4, [units], "int32", 1e-4) + projection


@case("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", "float32 int8")
def lstm(b: Builder, name: str) -> None:
    batch, features, units, normed = b.size(3), b.size(), b.pick(8, 11, 16), b.pick(True, False)
    outputs, time_major = b.pick(units, units, 5), b.pick(True, False)
    projected = outputs != units or b.pick(True, False)
    result = (1 / 128, b.pick(0, -9)) if b.quantized else None
    shape = [batch, features] if name == "LSTM" else [7, batch, features] if time_major else [batch, 7, features]
    operands = [b.input(shape, b.scales(2)), *lstm_weights(b, features, units, outputs, projected)]
    cell = (
        b.variable([batch, units], "int16", (2.0 ** -b.pick(9, 11, 12, 15), 0))
        if result
        else b.variable([batch, units], FLOAT)
    )
    operands += [b.variable([batch, outputs], b.dtype, result), cell]
    for i in range(4):
        norm = b.values([units], "int16", 5000, 30000) if result else b.values([units], FLOAT, 0.2, 1)
        operands.append(b.constant(norm, result and (3e-5, 0)) if normed and operands[1 + i] >= 0 else -1)
    fields = {"fusedActivationFunction": 4, "cellClip": b.pick(0, 0.8), "projClip": b.pick(0, 0.6)}
    if name != "LSTM":
        fields["timeMajor"] = time_major
    operator = b.operator(
        name, operands, [b.output(result)], "LSTM" if name == "LSTM" else "UnidirectionalSequenceLSTM", **fields
    )
    if result:
        operator.intermediates = [b.tensor([0], "int16", (4e-4, 0)) for _ in range(4)]
        operator.intermediates.append(b.tensor([0], "int8", (0.007, 3) if projected else result))


@case("LSTM", "uint8")
def basic_lstm(b: Builder, name: str) -> None:
    batch, features, units, byte, cell = b.size(3), b.size(), b.size(), (1 / 128, 128), (2.0**-11, 0)
    matrix = b.constant(b.values([4 * units, features + units], "uint8"), (0.009, 120))
    bias = b.constant(b.values([4 * units], "int32", -9000, 9000), (0.009 / 128, 0))
    operands = [
        b.input([batch, features], byte),
        b.input([batch, units], byte),
        matrix,
        bias,
        b.input([batch, units], cell, "int16"),
    ]
    results = [
        b.output(byte),
        b.output(cell, "int16"),
        b.tensor([], "uint8", byte),
        b.tensor([], "int16", (2.0**-12, 0)),
    ]
    b.operator(name, operands, results, "LSTM", fusedActivationFunction=4, kernelType=1)


@case("BIDIRECTIONAL_SEQUENCE_LSTM", FLOAT)
def bidirectional_lstm(b: Builder, name: str) -> None:
    merge = b.pick(True, False)
    operands = [b.input([3, 3, 5]), *lstm_weights(b, 5, 7, 7), *lstm_weights(b, 5, 7, 7)]
    operands += [b.variable([3, 7], FLOAT) for _ in range(4)] + [-1] * 9
    fields = {"fusedActivationFunction": 4, "mergeOutputs": merge}
    fields["timeMajor"] = merge or b.pick(True, False)  # LiteRT leaves part of a merged batch-major output unwritten
    b.operator(name, operands, [b.output() for _ in range(2 - merge)], "BidirectionalSequenceLSTM", **fields)


@case("RNN UNIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_RNN SVDF", FLOAT)
def plain_recurrence(b: Builder, name: str) -> None:
    def operands(*shapes: list[int]) -> list[int]:
        return [b.constant(b.values(shape, FLOAT, -0.5, 0.5)) for shape in shapes]

    def direction() -> list[int]:
        return [*operands([7, 5], [7, 7], [7]), b.variable([3, 7], FLOAT)]

    fields = {"fusedActivationFunction": b.pick(1, 4)}
    if name == "SVDF":
        given = [b.input([3, 5]), *operands([6, 5], [6, 4], [3]), b.variable([3, 24], FLOAT)]
        b.operator(name, given, [b.output()], name, rank=2, **fields)
    elif name == "RNN":
        b.operator(name, [b.input([3, 5]), *direction()], [b.output()], name, **fields)
    elif name.startswith("UNI"):
        b.operator(
            name,
            [b.input([3, 3, 5]), *direction()],
            [b.output()],
            "SequenceRNN",
            timeMajor=b.pick(True, False),
            **fields,
        )
    else:
        given = [b.input([3, 3, 5]), *direction(), *direction(), -1, -1, -1]
        b.operator(
            name, given, [b.output(), b.output()], "BidirectionalSequenceRNN", timeMajor=b.pick(True, False), **fields
        )


@case("WHILE", FLOAT)
def loop(b: Builder, name: str) -> None:
    results = [b.output(dtype="int32"), b.output()]
    b.operator(name, [b.integers(0), b.input([5])], results, "While", condSubgraphIndex=1, bodySubgraphIndex=2)
    for is_body in (False, True):
        b.start_subgraph()
        count, x = b.graph.inputs = [b.tensor([], "int32"), b.tensor([5], FLOAT)]
        if is_body:
            b.operator("ADD", [count, b.integers(1)], [b.output(dtype="int32")], "Add")
            b.operator("SIN", [x], [b.output()])
        else:
            b.operator("LESS", [count, b.integers(b.pick(1, 4, 70))], [b.output(dtype="bool")])
