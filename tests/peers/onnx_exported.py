#!/usr/bin/env python3
"""Compares models as people export them with ONNX Runtime.

The models are exported from PyTorch with seeded weights, quantised by ONNX Runtime's tools, or downloaded from Hugging
Face. They are kept in --folder.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import harness
import numpy as np
import onnxruntime
import torch
import torchvision
from harness import Array
from huggingface_hub import hf_hub_download
from onnxruntime import quantization


def run_peer(path: Path, inputs: list[Array]) -> list[Array]:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.add_session_config_entry("session.x64quantprecision", "1")  # exact integer sums without VNNI too
    session = onnxruntime.InferenceSession(path, options)
    return list(session.run(None, {port.name: value for port, value in zip(session.get_inputs(), inputs, strict=True)}))


def noise(*shape: int) -> Array:
    return np.random.default_rng(1).uniform(-1, 1, shape).astype(np.float32)


def export(path: Path, make: Callable[[], Any], example: Array, dynamo: bool) -> Path:
    if path.exists():
        return path
    torch.manual_seed(1)
    model = make()
    for name, parameter in model.named_parameters():  # Heads start at zero, and layer scales nearly so.
        if not parameter.any() or "layer_scale" in name:
            torch.nn.init.normal_(parameter, std=0.1)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = None
    with torch.no_grad():
        model(torch.rand(4, *example.shape[1:]) * 2 - 1)  # gives batch normalisation its statistics
    torch.onnx.export(model.eval(), (torch.from_numpy(example),), path, dynamo=dynamo, verbose=False)
    return path


def recurrent(kind: Any) -> Any:
    return kind(24, 32, num_layers=2, bidirectional=True, batch_first=True)


MODELS: dict[str, tuple[Callable[[], Any], Array]] = {
    "vit": (partial(torchvision.models.VisionTransformer, 224, 16, 4, 3, 192, 768), noise(1, 3, 224, 224)),
    "convnext": (torchvision.models.convnext_tiny, noise(1, 3, 224, 224)),
    "efficientnet": (torchvision.models.efficientnet_b0, noise(1, 3, 224, 224)),
    "swin": (partial(torchvision.models.SwinTransformer, [4, 4], 48, [2, 2], [3, 6], [7, 7]), noise(1, 3, 112, 112)),
    "lraspp": (
        partial(torchvision.models.segmentation.lraspp_mobilenet_v3_large, weights_backbone=None),
        noise(1, 3, 129, 161),
    ),
    "lstm": (partial(recurrent, torch.nn.LSTM), noise(3, 11, 24)),
    "gru": (partial(recurrent, torch.nn.GRU), noise(3, 11, 24)),
}


def check_export(args: argparse.Namespace, name: str, dynamo: bool) -> str:
    make, example = MODELS[name]
    path = export(args.folder / f"{name}_{'dynamo' if dynamo else 'traced'}.onnx", make, example, dynamo)
    return f"{harness.compare(harness.run(args, path, [example]), run_peer(path, [example]), 1e-4):.2g}"


def check_minilm(args: argparse.Namespace, batch: int, length: int) -> str:
    path = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", cache_dir=args.folder))
    tokens = np.random.default_rng(length).integers(1000, 30000, (batch, length))
    mask = (np.arange(length) < length - 2 * np.arange(batch)[:, None]).astype(np.int64)
    inputs = [tokens, mask, np.zeros_like(tokens)]
    return f"{harness.compare(harness.run(args, path, inputs), run_peer(path, inputs), 1e-4):.2g}"


class Calibration:
    """One batch, in the form that the quantiser reads."""

    def __init__(self, feed: dict[str, Array]) -> None:
        self.feeds = [feed]

    def get_next(self) -> dict[str, Array] | None:
        return self.feeds.pop() if self.feeds else None


def check_quantized(args: argparse.Namespace, form: str, activations: str, weights: str) -> str:
    """Ties round apart here and there, and that spreads. So the bound is the peer's own distance from the floats."""
    example = noise(1, 3, 96, 96)
    make = partial(torchvision.models.mobilenet_v3_small if activations == "QInt8" else torchvision.models.resnet18)
    source = export(args.folder / f"float_for_{activations}.onnx", make, example, dynamo=False)
    path = args.folder / f"{form}_{activations}_{weights}.onnx"
    types = quantization.QuantType
    if form == "dynamic":
        quantization.quantize_dynamic(source, path, weight_type=types[weights])
    else:
        data = Calibration({onnxruntime.InferenceSession(source).get_inputs()[0].name: example})
        options = {"per_channel": True, "activation_type": types[activations], "weight_type": types[weights]}
        quantization.quantize_static(source, path, data, quantization.QuantFormat[form], **options)
    wanted = run_peer(path, [example])
    limit = harness.error_of(run_peer(source, [example])[0], wanted[0], 0)
    return f"{harness.compare(harness.run(args, path, [example]), wanted, limit):.2g} (limit {limit:.2g})"


def cases(args: argparse.Namespace) -> Iterator[tuple[str, Callable[[], str]]]:
    for batch, length in ((1, 7), (3, 37), (8, 128)):
        yield f"minilm {batch}x{length}", partial(check_minilm, args, batch, length)
    for name in MODELS:
        for exporter in ("dynamo", "traced"):
            yield f"{name} {exporter}", partial(check_export, args, name, exporter == "dynamo")
    for form in ("QDQ", "QOperator", "dynamic"):
        for activations, weights in (("QUInt8", "QInt8"), ("QUInt8", "QUInt8"), ("QInt8", "QInt8")):
            if form == "QOperator" and activations == "QInt8":
                continue  # ONNX Runtime cannot run what its own quantiser writes here
            yield (
                f"quantised {form} {activations} {weights}",
                partial(check_quantized, args, form, activations, weights),
            )


def main() -> int:
    parser = harness.parser(__doc__)
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir()) / "nnrt-models")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    return harness.report(args, cases(args))


if __name__ == "__main__":
    sys.exit(main())
