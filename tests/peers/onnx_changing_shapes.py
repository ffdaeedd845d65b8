#!/usr/bin/env python3
"""Compares recurrent layers, and operators whose results follow the data, with ONNX Runtime on seeded cases."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import harness
import numpy as np
import onnxruntime
from harness import Array
from onnx import helper, numpy_helper

Random = np.random.Generator
# The operator, its inputs (the first is given at run time, and None is absent), its outputs' count and its attributes.
Node = tuple[str, list[Array | None], int, dict[str, Any]]


def normal(random: Random, *shape: int, scale: float = 1) -> Array:
    return (random.standard_normal(shape) * scale).astype(np.float32)


def recurrent(random: Random) -> Node:
    cell, gates = [("RNN", 1), ("GRU", 3), ("LSTM", 4)][random.integers(3)]
    direction = str(random.choice(["forward", "reverse", "bidirectional"]))
    ways = 2 if direction == "bidirectional" else 1
    steps, batch, features, units = (int(random.integers(low, high)) for low, high in ((2, 9), (1, 9), (1, 9), (1, 40)))

    def maybe(value: Array) -> Array | None:
        return value if random.integers(2) else None

    inputs = [
        normal(random, steps, batch, features),
        normal(random, ways, gates * units, features, scale=0.4),
        normal(random, ways, gates * units, units, scale=units**-0.5),
        maybe(normal(random, ways, 2 * gates * units, scale=0.3)),
        maybe(random.integers(1, steps + 1, batch).astype(np.int32)),
        maybe(normal(random, ways, batch, units)),
    ]
    attributes: dict[str, Any] = {"direction": direction, "hidden_size": units}
    if cell == "GRU":
        attributes["linear_before_reset"] = int(random.integers(2))
    if cell == "LSTM":
        inputs += [maybe(normal(random, ways, batch, units)), maybe(normal(random, ways, 3 * units, scale=0.3))]
        attributes["input_forget"] = int(random.integers(2))
    return cell, inputs, 3 if cell == "LSTM" else 2, attributes


def unique(random: Random) -> Node:
    axis = {"axis": int(random.integers(-1, 2))} if random.integers(2) else {}
    x = random.integers(0, 2 if axis else 40, (int(random.integers(1, 60)), 3)).astype(np.float32)
    return "Unique", [x], 4, {"sorted": int(random.integers(2))} | axis


def nonzero(random: Random) -> Node:
    return "NonZero", [random.random((3, int(random.integers(1, 200)), 2)) < random.choice([0, 0.1, 0.9, 1])], 1, {}


def suppression(random: Random) -> Node:
    count = int(random.integers(1, 700))
    limits: list[Any] = [random.integers(0, 300, 1), random.random(1, np.float32), normal(random, 1)]
    return "NonMaxSuppression", [normal(random, 2, count, 4), normal(random, 2, 3, count), *limits], 1, {}


def roi_align(random: Random) -> Node:
    size = int(random.choice([9, 70]))
    corners = random.uniform(-2, size, (5, 2))
    boxes = np.concatenate([corners, corners + random.uniform(0.1, 20, (5, 2))], 1).astype(np.float32)
    attributes = {
        "output_height": 2,
        "output_width": 3,
        "sampling_ratio": int(random.choice([0, 0, 2])),
        "mode": str(random.choice(["avg", "avg", "max"])),
        "coordinate_transformation_mode": str(random.choice(["half_pixel", "output_half_pixel"])),
    }
    return "RoiAlign", [normal(random, 2, 3, size, size + 1), boxes, random.integers(0, 2, 5)], 1, attributes


def short_time_fourier(random: Random) -> Node:
    length = int(random.choice([20, 256, 400]))
    return "STFT", [normal(random, 2, 1500, 1), np.array(160), normal(random, length), np.array(length)], 1, {}


def check(args: argparse.Namespace, make: Callable[[Random], Node], seed: int) -> str:
    operator, inputs, count, attributes = make(np.random.default_rng(seed))
    # Boxes are given at run time too, so that their sizes decide something then.
    given = {f"x{i}": x for i, x in enumerate(inputs[: 2 if operator == "RoiAlign" else 1]) if x is not None}
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    outputs = [f"y{i}" for i in range(count)]
    graph = helper.make_graph(
        [helper.make_node(operator, names, outputs, **attributes)],
        "g",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in given.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [
            numpy_helper.from_array(x, name)
            for name, x in zip(names, inputs, strict=True)
            if x is not None and name not in given
        ],
    )
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()
    wanted = onnxruntime.InferenceSession(model).run(None, given)
    error = harness.compare(harness.run(args, model, list(given.values())), wanted, 1e-4)
    return f"{error:.1g}"


def cases(args: argparse.Namespace) -> Iterator[tuple[str, Callable[[], str]]]:
    for make in (recurrent, unique, nonzero, suppression, roi_align, short_time_fourier):
        for seed in range(args.seeds * (4 if make is recurrent else 1)):
            yield f"{make.__name__} {seed}", partial(check, args, make, seed)


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("--seeds", type=int, default=12)
    arguments = parser.parse_args()
    onnxruntime.set_default_logger_severity(3)
    sys.exit(harness.report(arguments, cases(arguments)))
