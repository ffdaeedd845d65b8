"""Decoders of Llama's kind with seeded random weights, in the form that ONNX Runtime's model builder exports."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

BLOCK = 32  # the weights of 4 bits that share a scale
POSITIONS = 8192


@dataclass(frozen=True)
class Sizes:
    layers: int
    width: int
    hidden: int
    heads: int
    cached_heads: int
    depth: int
    vocabulary: int

    def matrices(self) -> list[tuple[int, int]]:
        """The inputs and outputs of a layer's products: queries, keys, values, result, gate, up and down."""
        queries, keys = self.heads * self.depth, self.cached_heads * self.depth
        widening = [(self.width, self.hidden)] * 2
        attention = [(self.width, queries), (self.width, keys), (self.width, keys), (queries, self.width)]
        return [*attention, *widening, (self.hidden, self.width)]

    def weights(self) -> int:
        """How many a token is multiplied by."""
        return self.layers * sum(a * b for a, b in self.matrices()) + self.width * self.vocabulary


SHAPES = {
    "SmolLM2-135M": Sizes(30, 576, 1536, 9, 3, 64, 49152),
    "Llama-3.2-1B": Sizes(16, 2048, 8192, 32, 8, 64, 128256),
    "Qwen2.5-1.5B": Sizes(28, 1536, 8960, 12, 2, 128, 151936),
}


class Writer:
    def __init__(self, sizes: Sizes, packed: bool) -> None:
        self.sizes, self.packed = sizes, packed
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.stored: list[TensorProto] = []

    def constant(self, value: Any) -> str:
        self.stored.append(numpy_helper.from_array(np.asarray(value), f"constant{len(self.stored)}"))
        return str(self.stored[-1].name)

    def add(self, operator: str, *inputs: str, others: tuple[str, ...] = (), **attributes: Any) -> str:
        """Adds a node and gives its first output. `others` are the names of the rest."""
        domain, _, name = operator.rpartition(".")
        result = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(name, inputs, [result, *others], domain=domain, **attributes))
        return result

    def normal(self, deviation: float, *shape: int) -> str:
        return self.constant(self.random.standard_normal(shape, np.float32) * np.float32(deviation))

    def codes_and_scales(self, depth: int, size: int, *row: int) -> tuple[str, str]:
        codes = self.random.integers(0, 256, (size, *row), np.uint8)
        return self.constant(codes), self.normal(0.2 / depth**0.5, size, depth // BLOCK)

    def linear(self, x: str, depth: int, size: int) -> str:
        if not self.packed:
            return self.add("MatMul", x, self.normal(depth**-0.5, depth, size))
        weights = self.codes_and_scales(depth, size, depth // BLOCK, BLOCK // 2)
        return self.add("com.microsoft.MatMulNBits", x, *weights, K=depth, N=size, block_size=BLOCK)

    def embedded(self) -> str:
        width, vocabulary = self.sizes.width, self.sizes.vocabulary
        if not self.packed:
            return self.add("Gather", self.normal(width**-0.5, vocabulary, width), "input_ids")
        codes, scales = self.codes_and_scales(width, vocabulary, width // 2)
        return self.add("com.microsoft.GatherBlockQuantized", codes, "input_ids", scales, block_size=BLOCK)

    def gains(self) -> str:
        return self.constant(self.random.uniform(0.5, 1.5, self.sizes.width).astype(np.float32))

    def add_and_norm(self, x: str, change: str) -> tuple[str, str]:
        total = f"total{len(self.nodes)}"
        operator = "com.microsoft.SkipSimplifiedLayerNormalization"
        return total, self.add(operator, x, change, self.gains(), others=("", "", total), epsilon=1e-5)

    def model(self) -> onnx.ModelProto:
        sizes = self.sizes
        (width, queries), (_, keys), _, result, gate, up, down = sizes.matrices()
        angles = np.outer(np.arange(POSITIONS), 1e4 ** -np.linspace(0, 1, sizes.depth // 2, endpoint=False))
        tables = [self.constant(turn(angles).astype(np.float32)) for turn in (np.cos, np.sin)]
        seen = self.add("ReduceSum", "attention_mask", self.constant([1]), keepdims=0)
        total = self.add("Gather", self.add("Shape", "attention_mask"), self.constant(1))
        lengths = [self.add("Cast", n, to=TensorProto.INT32) for n in (self.add("Sub", seen, self.constant(1)), total)]

        port = helper.make_tensor_value_info
        inputs = [port(name, TensorProto.INT64, [1, name]) for name in ("input_ids", "attention_mask")]
        outputs = [port("logits", TensorProto.FLOAT, None)]
        x = self.embedded()
        normed = self.add("SimplifiedLayerNormalization", x, self.gains(), epsilon=1e-5)
        for layer in range(sizes.layers):
            past, present = ((f"{s}.{layer}.key", f"{s}.{layer}.value") for s in ("past_key_values", "present"))
            inputs += [port(name, TensorProto.FLOAT, [1, sizes.cached_heads, "past", sizes.depth]) for name in past]
            outputs += [port(name, TensorProto.FLOAT, None) for name in present]
            mixed = self.add(
                "com.microsoft.GroupQueryAttention",
                *(self.linear(normed, width, queries + 2 * keys), "", "", *past, *lengths, *tables),
                others=present,
                num_heads=sizes.heads,
                kv_num_heads=sizes.cached_heads,
                do_rotary=1,
            )
            x, normed = self.add_and_norm(x, self.linear(mixed, *result))
            gates = self.linear(normed, *gate)
            gated = self.add("Mul", self.add("Mul", gates, self.add("Sigmoid", gates)), self.linear(normed, *up))
            x, normed = self.add_and_norm(x, self.linear(gated, *down))
        self.linear(normed, width, sizes.vocabulary)
        self.nodes[-1].output[0] = "logits"

        graph = helper.make_graph(self.nodes, "decoder", inputs, outputs, self.stored)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def write(sizes: Sizes, packed: bool, file: Path) -> None:
    """Writes a decoder with floats, or with `packed` weights of 4 bits, unless it is there."""
    if not file.exists():
        onnx.save(Writer(sizes, packed).model(), file, save_as_external_data=True, location=f"{file.name}.data")
