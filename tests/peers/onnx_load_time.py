#!/usr/bin/env python3
"""Checks that load time is linear: a model of 10,000 nodes may take 15 times as long as one of 1,000."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import harness
from onnx_random_graphs import Generator

Block = Callable[[Generator, str], str]


def residual(g: Generator, x: str) -> str:
    channels = g.input.shape[1]
    return g.node("Add", x, g.node("Relu", g.node("Conv", x, g.weights([channels, channels, 1, 1], 100 * channels))))


def chain(g: Generator, x: str) -> str:
    return g.node("Tanh", g.node("Add", x, g.weights([])))


def shapes(g: Generator, x: str) -> str:
    flat = g.node("Concat", g.node("Gather", g.node("Shape", x), g.constant([0])), g.constant([-1]), axis=0)
    return g.node("Reshape", g.node("Softmax", g.node("Reshape", x, flat)), g.node("Shape", x))


def transposes(g: Generator, x: str) -> str:
    return g.node("Sigmoid", g.node("Transpose", x, perm=[0, 2, 3, 1]))


def load_ms(args: argparse.Namespace, block: Block, nodes: int) -> float:
    g, y = Generator(0), "x"
    while len(g.nodes) < nodes:
        y = block(g, y)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        path.write_bytes(g.model([y]).SerializeToString())
        command = [args.nnrt, "bench", str(path), "--backend", args.backend, "--runs", "1", "--json"]
        return min(float(json.loads(subprocess.check_output(command))["load_ms"]) for _ in range(5))


def check(args: argparse.Namespace, block: Block) -> str:
    small, large = load_ms(args, block, 1000), load_ms(args, block, 10_000)
    remark = f"{small:.1f} ms and {large:.1f} ms, {large / small:.1f} times"
    if large > 15 * small:
        raise harness.MismatchError(remark)
    return remark


def main() -> int:
    args = harness.parser(__doc__).parse_args()
    blocks = (residual, chain, shapes, transposes)
    return harness.report(args, ((block.__name__, partial(check, args, block)) for block in blocks))


if __name__ == "__main__":
    sys.exit(main())
