#!/usr/bin/env python3
"""Compares `nnrt generate` with ONNX Runtime, on a tiny made-up decoder in each form that exporters write."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import harness
import numpy as np
import onnxruntime
from harness import Array
from onnx import TensorProto, helper, numpy_helper

VOCABULARY, LAYERS, HEADS, POSITIONS = 50, 2, 4, 64


@dataclass(frozen=True)
class Form:
    weights: str = "float"  # or "dynamic", "nbits", "coarse" or "qdq"
    attention: str = "spelled"  # or "grouped" or "multi_head"
    depth: int = 16
    cached_heads: int = 2
    block: int = 32
    window: int = -1
    softcap: float = 0.0
    tolerance: float = 1e-4  # by which a chosen token's logit may fall short of the best, over the largest


FORMS = {
    "fp32": Form(),
    "int8": Form("dynamic", tolerance=5e-2),
    "q4": Form("nbits", depth=24, cached_heads=1, block=16),
    "qdq": Form("qdq", block=64),
    "builder_fp32": Form(attention="grouped", window=6),
    "builder_int4": Form("coarse", "grouped", depth=32, tolerance=3e-2),
    "learned_positions": Form(attention="multi_head", depth=8, cached_heads=HEADS),
    "capped": Form(attention="grouped", softcap=2.0),
}


class Decoder:
    """Puts the graph of one form together."""

    def __init__(self, form: Form) -> None:
        self.form = form
        self.width = HEADS * form.depth
        self.random = np.random.default_rng(1)
        self.nodes: list[Any] = []
        self.stored: list[TensorProto] = []

    def constant(self, value: Any) -> str:
        value = value if isinstance(value, TensorProto) else numpy_helper.from_array(np.asarray(value))
        value.name = f"w{len(self.stored)}"
        self.stored.append(value)
        return str(value.name)

    def several(self, operator: str, inputs: list[Any], outputs: list[str], **attributes: Any) -> list[str]:
        """An input that is not a name is a constant, and an output without a name gets one."""
        domain, _, name = operator.rpartition(".")
        inputs = [one if isinstance(one, str) else self.constant(one) for one in inputs]
        outputs = [one or f"v{len(self.nodes)}_{i}" for i, one in enumerate(outputs)]
        self.nodes.append(helper.make_node(name, inputs, outputs, domain=domain, **attributes))
        return outputs

    def op(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        return self.several(operator, list(inputs), [output], **attributes)[0]

    def normal(self, *shape: int) -> Array:
        return self.random.standard_normal(shape).astype(np.float32)

    def linear(self, x: str, depth: int, size: int) -> str:
        kind, block = self.form.weights, self.form.block
        if kind == "float":
            return self.op("MatMul", x, self.normal(depth, size) / np.float32(depth**0.5))
        if kind == "dynamic":
            codes, scale, zero = self.several("DynamicQuantizeLinear", [x], [""] * 3)
            sums = self.op("MatMulInteger", codes, self.random.integers(-60, 60, (depth, size), np.int8), zero)
            factor = self.op("Mul", scale, np.float32(0.03 / depth**0.5))
            return self.op("Mul", self.op("Cast", sums, to=TensorProto.FLOAT), factor)
        scales = self.normal(size, depth // block) / np.float32(4 * depth**0.5)
        if kind == "qdq":
            nibbles = helper.make_tensor("", TensorProto.INT4, (depth, size), self.random.integers(-8, 8, depth * size))
            return self.op("MatMul", x, self.op("DequantizeLinear", nibbles, scales.T, axis=0, block_size=block))
        pairs = self.random.integers(0, 256, (size, depth // block, block // 2), np.uint8)
        zeros = self.random.integers(0, 256, (size, (depth // block + 1) // 2), np.uint8) if kind == "nbits" else ""
        level = 4 if kind == "coarse" else 0
        return self.op(
            "com.microsoft.MatMulNBits",
            x,
            pairs,
            scales,
            zeros,
            K=depth,
            N=size,
            block_size=block,
            accuracy_level=level,
        )

    def tables(self) -> tuple[Array, Array]:
        angles = np.outer(np.arange(POSITIONS), 0.5 ** np.arange(self.form.depth // 2)).astype(np.float32)
        return np.cos(angles), np.sin(angles)

    def spelled(self, parts: list[str], past: list[str], present: list[str]) -> str:
        depth, half = self.form.depth, self.form.depth // 2
        q, k, v = (self.op("Transpose", self.op("Reshape", x, [0, 0, -1, depth]), perm=[0, 2, 1, 3]) for x in parts)
        cos, sin = (self.op("Gather", np.tile(table, 2), "position_ids") for table in self.tables())

        def rotated(x: str) -> str:
            upper = self.op("Neg", self.op("Slice", x, [half], [depth], [3]))
            swapped = self.op("Concat", upper, self.op("Slice", x, [0], [half], [3]), axis=3)
            return self.op("Add", self.op("Mul", x, cos), self.op("Mul", swapped, sin))

        def cached(i: int, x: str) -> str:
            one = self.op("Unsqueeze", self.op("Concat", past[i], x, axis=2, output=present[i]), [2])
            copies = self.op("Expand", one, [1, 1, HEADS // self.form.cached_heads, 1, 1])
            return self.op("Reshape", copies, [1, HEADS, -1, depth])

        total = self.op("Gather", self.op("Shape", "attention_mask"), 1)
        earlier = self.op("LessOrEqual", self.op("Range", 0, total, 1), self.op("Unsqueeze", "position_ids", [2]))
        seen = self.op("And", earlier, self.op("Cast", "attention_mask", to=TensorProto.BOOL))
        mask = self.op("Where", seen, np.float32(0), np.finfo(np.float32).min)
        scores = self.op("MatMul", rotated(q), self.op("Transpose", cached(0, rotated(k)), perm=[0, 1, 3, 2]))
        weights = self.op("Softmax", self.op("Add", self.op("Mul", scores, np.float32(depth**-0.5)), mask))
        mixed = self.op("Transpose", self.op("MatMul", weights, cached(1, v)), perm=[0, 2, 1, 3])
        return self.op("Reshape", mixed, [0, 0, -1])

    def attend(self, x: str, layer: int) -> str:
        form = self.form
        past, present = (
            [f"{stem}.{layer}.{part}" for part in ("key", "value")] for stem in ("past_key_values", "present")
        )
        parts = [
            self.linear(x, self.width, heads * form.depth) for heads in (HEADS, form.cached_heads, form.cached_heads)
        ]
        if form.attention == "spelled":
            return self.spelled(parts, past, present)
        if form.attention == "multi_head":
            inputs = [*parts, "", "", "", *past]
            return self.several(
                "com.microsoft.MultiHeadAttention", inputs, ["", *present], num_heads=HEADS, unidirectional=1
            )[0]
        last = self.op("Sub", self.op("ReduceSum", "attention_mask", [1], keepdims=0), 1)
        total = self.op("Gather", self.op("Shape", "attention_mask"), 1)
        lengths = [self.op("Cast", value, to=TensorProto.INT32) for value in (last, total)]
        return self.several(
            "com.microsoft.GroupQueryAttention",
            [self.op("Concat", *parts, axis=2), "", "", *past, *lengths, *self.tables()],
            ["", *present],
            num_heads=HEADS,
            kv_num_heads=form.cached_heads,
            do_rotary=1,
            local_window_size=form.window,
            softcap=form.softcap,
        )[0]

    def model(self) -> bytes:
        def norm(x: str) -> str:
            return self.op("LayerNormalization", x, np.ones(self.width, np.float32))

        x = self.op("Gather", self.op("Transpose", self.normal(self.width, VOCABULARY) / 4), "input_ids")
        if self.form.attention == "multi_head":
            x = self.op("Add", x, self.op("Gather", self.normal(POSITIONS, self.width) / 4, "position_ids"))
        for layer in range(LAYERS):
            x = self.op("Add", x, self.linear(self.attend(norm(x), layer), self.width, self.width))
            gate, up = (self.linear(norm(x), self.width, 64) for _ in range(2))
            gated = self.op("Mul", self.op("Mul", gate, self.op("Sigmoid", gate)), up)
            x = self.op("Add", x, self.linear(gated, 64, self.width))
        self.op("Identity", self.linear(norm(x), self.width, VOCABULARY), output="logits")

        port = helper.make_tensor_value_info
        inputs = [
            port(name, TensorProto.INT64, ["batch", name]) for name in ("input_ids", "attention_mask", "position_ids")
        ]
        outputs = [port("logits", TensorProto.FLOAT, None)]
        for name in (f"{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")):
            shape: list[str | int] = ["batch", self.form.cached_heads, "past", self.form.depth]
            inputs.append(port(f"past_key_values.{name}", TensorProto.FLOAT, shape))
            outputs.append(port(f"present.{name}", TensorProto.FLOAT, None))
        graph = helper.make_graph(self.nodes, "decoder", inputs, outputs, self.stored)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString())


def check(args: argparse.Namespace, form: Form) -> str:
    """ONNX Runtime reads the tokens that nnrt chose, through its own cache, and must agree with each choice."""
    model = Decoder(form).model()
    prompt = np.random.default_rng(2).integers(0, VOCABULARY, (1, 13))
    with tempfile.TemporaryDirectory() as name:
        harness.write_model(Path(name, "model.onnx"), model)
        np.save(f"{name}/prompt.npy", prompt)
        command = [args.nnrt, "generate", "model.onnx", "--backend", args.backend, "--input", "prompt.npy", "--json"]
        done = subprocess.run([*command, "--max-new-tokens", "24"], cwd=name, capture_output=True, text=True)
    if done.returncode:
        raise harness.MismatchError(done.stderr)
    report = json.loads(done.stdout)
    if report["in_place"] == bool(form.softcap) or len(report["tokens"]) != 24:
        raise harness.MismatchError(f"{report} {done.stderr}")

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options)
    names = [port.name for port in session.get_inputs()]
    cache = [np.zeros((1, form.cached_heads, 0, form.depth), np.float32)] * 2 * LAYERS
    fresh, total = prompt, prompt.size
    for token in report["tokens"]:
        given = [fresh, np.ones((1, total), np.int64), np.arange(total - fresh.size, total)[None], *cache]
        logits, *cache = session.run(None, dict(zip(names, given, strict=True)))
        if logits[0, -1].max() - logits[0, -1, token] > form.tolerance * np.abs(logits).max():
            raise harness.MismatchError(f"token {total} is {token}, not {logits[0, -1].argmax()}")
        fresh, total = np.array([[token]]), total + 1
    return f"{len(set(report['tokens']))} different tokens"


def main() -> int:
    args = harness.parser(__doc__).parse_args()
    args.nnrt = str(Path(args.nnrt).resolve())
    return harness.report(args, [(name, partial(check, args, form)) for name, form in FORMS.items()])


if __name__ == "__main__":
    sys.exit(main())
