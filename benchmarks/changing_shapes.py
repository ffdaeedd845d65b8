#!/usr/bin/env python3
"""Race nnrt against its peers on work whose shapes change, and print a Markdown table. All planning is timed.

On the CPU the peer is ONNX Runtime, with one thread on each side, and the models are downloaded from Hugging Face.
With --gpu, nnrt runs on OpenCL beside PyTorch with cuDNN, on models with random weights.
The two sides take turns, each in a new process, and each side's time is the least of its rounds.
"""

from __future__ import annotations

import argparse
import importlib
import multiprocessing
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

Array = NDArray[Any]
Calls = list[list[Array]]
RANDOM = np.random.default_rng(0)


@dataclass(frozen=True)
class Work:
    """A model and its calls. Unless `with_load` is set, the load and the first call are a warm-up."""

    model: Path
    calls: Calls
    with_load: bool = False
    tolerance: float | None = 1e-3  # of the largest value; None compares only the shapes


@dataclass(frozen=True)
class Timing:
    load_ms: float
    call_ms: list[float]
    mebibytes: float
    results: list[Array]

    def total(self, work: Work) -> float:
        return self.load_ms + sum(self.call_ms) if work.with_load else float(np.mean(self.call_ms[1:]))


def time_nnrt(program: Path, backend: str, work: Work) -> Timing:
    with tempfile.TemporaryDirectory() as name:
        for call, inputs in enumerate(work.calls):
            for index, value in enumerate(inputs):
                np.save(f"{name}/{call}_{index}.npy", value)
        words = subprocess.check_output([program, work.model, name, backend], text=True).split()
        load_ms, *call_ms, kibibytes = map(float, words)
        results = [np.load(f"{name}/{call}_result.npy") for call in range(len(work.calls))]
        return Timing(load_ms, call_ms, kibibytes / 1024, results)


def status_of(field: str) -> int:
    words = Path("/proc/self/status").read_text().split()
    return int(words[words.index(field) + 1])


def time_onnxruntime_here(work: Work) -> Timing:
    runtime = importlib.import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    before = status_of("VmRSS:")
    marks = [time.perf_counter()]
    session = runtime.InferenceSession(work.model, options, providers=["CPUExecutionProvider"])
    marks.append(time.perf_counter())
    names = [port.name for port in session.get_inputs()]
    results = []
    for inputs in work.calls:
        results.append(session.run(None, dict(zip(names, inputs, strict=True)))[0])
        marks.append(time.perf_counter())
    load_ms, *call_ms = (np.diff(marks) * 1000).tolist()
    return Timing(load_ms, call_ms, (status_of("VmHWM:") - before) / 1024, results)


def time_onnxruntime(work: Work) -> Timing:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(time_onnxruntime_here, (work,))


def check(work: Work, got: Timing, wanted: Timing) -> None:
    for a, b in zip(got.results, wanted.results, strict=True):
        if a.shape != b.shape:
            raise SystemExit(f"{work.model} gave {a.shape}, not {b.shape}")
        if work.tolerance is not None and not np.abs(a - b).max() <= work.tolerance * np.abs(b).max():
            raise SystemExit(f"{work.model} is off by {np.abs(a - b).max()}, of {np.abs(b).max()}")


def downloaded(repository: str, file: str) -> Path:
    return Path(importlib.import_module("huggingface_hub").hf_hub_download(repository, file))


def written(folder: Path, text: str, **weights: Array) -> Path:
    """A model from ONNX's text format."""
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 17]> {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in weights.items())
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def normal(*shape: int, scale: float = 1) -> Array:
    return (RANDOM.standard_normal(shape) * scale).astype(np.float32)


def sentences() -> Calls:
    """BERT's three inputs, for every length from 8 to 128 in a shuffled order."""
    ids = [RANDOM.integers(1000, 20000, (1, length)) for length in RANDOM.permutation(np.arange(8, 129))]
    return [[row, np.ones_like(row), np.zeros_like(row)] for row in ids]


def minilm(file: str, tolerance: float, _: Path) -> Work:
    return Work(downloaded("Xenova/all-MiniLM-L6-v2", f"onnx/{file}"), sentences(), tolerance=tolerance)


def piper(lengths: list[int], _: Path) -> Work:
    voice = downloaded("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
    no_noise = np.array([0, 1, 0], np.float32)
    calls: Calls = [[np.asarray(RANDOM.integers(14, 60, (1, n))), np.array([n]), no_noise] for n in lengths]
    return Work(voice, calls, tolerance=1e-2)


def kokoro(_: Path) -> Work:
    """Its waveform depends on the phase of silent bins, so only its length is compared."""
    style, speed = np.zeros((1, 256), np.float32), np.ones(1, np.float32)
    calls: Calls = [[np.asarray(RANDOM.integers(43, 70, (1, length))), style, speed] for length in (20, 100)]
    return Work(downloaded("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"), calls, tolerance=None)


def long_sequence(cell: str, folder: Path) -> Work:
    columns = 128 * (4 if cell == "LSTM" else 3)
    text = f"g (float[20000, 1, 64] x) => (float[20000, 1, 1, 128] y) {{ y = {cell} <hidden_size = 128> (x, w, r) }}"
    model = written(folder, text, w=normal(1, columns, 64, scale=0.1), r=normal(1, columns, 128, scale=0.08))
    return Work(model, [[normal(20000, 1, 64)]], with_load=True)


def long_loop(folder: Path) -> Work:
    text = """g (float[1, 8] x) => (float[100000, 1, 8] y) {
        last, y = Loop (trips, yes, x) <body = b (int64 i, bool go, float[1, 8] s)
                                           => (bool on, float[1, 8] next, float[1, 8] seen) {
            on = Identity(go)
            sum = MatMul(s, w)
            shifted = Add(sum, x)
            next = Tanh(shifted)
            seen = Neg(sum)
        }>
    }"""
    model = written(folder, text, trips=np.array(100_000), yes=np.array(True), w=normal(8, 8, scale=0.2))
    return Work(model, [[normal(1, 8)]], with_load=True)


CPU_WORK: dict[str, Callable[[Path], Work]] = {
    "MiniLM, a new length each call": partial(minilm, "model.onnx", 1e-3),
    "MiniLM quantised, likewise": partial(minilm, "model_quantized.onnx", 0.2),
    "piper, 30 to 40 ids": partial(piper, list(range(41, 29, -1))),
    "piper, 30 to 300 ids": partial(piper, [99, 30, 300, 60, 270, 90, 240, 120, 210, 150, 180]),
    "Kokoro, 100 tokens": kokoro,
    "LSTM of 128, 20,000 steps, with its load": partial(long_sequence, "LSTM"),
    "GRU of 128, 20,000 steps, with its load": partial(long_sequence, "GRU"),
    "Loop of 100,000 trips, with its load": long_loop,
}


def cpu_rows(args: argparse.Namespace, folder: Path) -> Iterator[str]:
    yield "| work | nnrt, ms | ONNX Runtime, ms | ratio | nnrt, MiB | ONNX Runtime, MiB |\n|---|--:|--:|--:|--:|--:|"
    for title, make in CPU_WORK.items():
        if not fnmatch(title, args.only):
            continue
        work = make(folder)
        rounds = [(time_nnrt(args.program, args.backend, work), time_onnxruntime(work)) for _ in range(args.rounds)]
        ours, theirs = rounds[0]
        check(work, ours, theirs)
        a, b = (min(pair[side].total(work) for pair in rounds) for side in (0, 1))
        yield f"| {title} | {a:.1f} | {b:.1f} | {b / a:.2f} | {ours.mebibytes:.0f} | {theirs.mebibytes:.0f} |"


def exported(module: Any, inputs: list[Array], folder: Path, **options: Any) -> Path:
    torch = importlib.import_module("torch")
    path = folder / "model.onnx"
    torch.onnx.export(module.eval(), tuple(map(torch.from_numpy, inputs)), path, dynamo=False, **options)
    return path


def gpu_sentences(args: argparse.Namespace, folder: Path) -> str:
    """Each length twice in a row: the first call plans, and the second is the same work at a repeated shape."""
    torch, transformers = map(importlib.import_module, ("torch", "transformers"))
    sizes = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}

    class Encoder(torch.nn.Module):  # type: ignore[name-defined]
        def __init__(self) -> None:
            super().__init__()
            self.bert = transformers.BertModel(transformers.BertConfig(**sizes, attn_implementation="eager"))

        def forward(self, ids: Any, mask: Any, types: Any) -> Any:
            return self.bert(input_ids=ids, attention_mask=mask, token_type_ids=types)[0]

    calls, names = sentences(), ["ids", "mask", "types"]
    model = exported(Encoder(), calls[0], folder, input_names=names, dynamic_axes={name: {1: "n"} for name in names})
    # The first pass builds the programs. Its plans are long forgotten when the second meets each length again.
    work = Work(model, [call for call in calls for _ in range(2)] * 2)
    timing = time_nnrt(args.program, "opencl", work)
    check(work, timing, time_onnxruntime(work))
    new, repeated = np.reshape(timing.call_ms, (2, -1, 2))[1].mean(axis=0)
    return f"| MiniLM's shape, a new length each call | {new:.2f} | {repeated:.2f} repeated | {repeated / new:.2f} |"


def gpu_lstm(args: argparse.Namespace, folder: Path, batch: int) -> str:
    """Both sides take their input from the host and give their output back."""
    torch = importlib.import_module("torch")
    torch.backends.cudnn.allow_tf32 = False
    layer, x = torch.nn.LSTM(256, 256, num_layers=2, bidirectional=True), normal(200, batch, 256)
    work = Work(exported(layer, [x], folder), [[x]] * 30)
    timing = time_nnrt(args.program, "opencl", work)
    layer, marks, results = layer.cuda(), [time.perf_counter()], []
    with torch.inference_mode():
        for _ in work.calls:
            results.append(layer(torch.from_numpy(x).cuda())[0].cpu().numpy())
            marks.append(time.perf_counter())
    check(work, timing, Timing(0, [], 0, results))
    a, b = np.median(timing.call_ms), np.median(np.diff(marks)) * 1000
    return f"| two-layer bidirectional LSTM of 256, 200 steps, batch {batch} | {a:.2f} | {b:.2f} cuDNN | {b / a:.2f} |"


def ranking_rows(args: argparse.Namespace, folder: Path) -> Iterator[str]:
    """A tenth of the entries, and a tenth of k, show how the time grows."""
    top_k = "g (float[n] x) => (int64[k] y) { values, y = TopK(x, most) }"
    boxes = "g (float[1, n, 4] b, float[1, 1, n] x) => (int64[k, 3] y) { y = NonMaxSuppression(b, x, most, overlap) }"
    yield "\n| ms | 100,000, keeping 1,000 | 1,000,000, keeping 100 | 1,000,000, keeping 1,000 |\n|---|--:|--:|--:|"
    for title, text in (("top-k", top_k), ("suppression", boxes)):
        cells = []
        for count, most in ((100_000, 1000), (1_000_000, 100), (1_000_000, 1000)):
            scores, corners = RANDOM.permutation(count).astype(np.float32), normal(1, count, 2, scale=10)
            inputs = [scores] if text == top_k else [np.concatenate([corners, corners + 1], 2), scores[None, None]]
            model = written(folder, text, most=np.array([most]), overlap=np.array([0.3], np.float32))
            work = Work(model, [inputs] * 4, tolerance=0)
            timing = time_nnrt(args.program, "opencl", work)
            check(work, timing, time_onnxruntime(work))
            cells.append(f"{min(timing.call_ms):.2f}")
        yield f"| {title} | {' | '.join(cells)} |"


def gpu_rows(args: argparse.Namespace, folder: Path) -> Iterator[str]:
    yield f"| {importlib.import_module('torch').cuda.get_device_name()} | nnrt, ms | against, ms | ratio |"
    yield "|---|--:|--:|--:|"
    yield gpu_sentences(args, folder)
    for batch in (1, 32):
        yield gpu_lstm(args, folder, batch)
    yield from ranking_rows(args, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=lambda name: Path(name).resolve(), help="build/benchmarks/changing_shapes")
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--backend", default="cpu", help="for the work that is raced against ONNX Runtime")
    parser.add_argument("--only", default="*", metavar="GLOB", help="of that work")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        for row in (gpu_rows if args.gpu else cpu_rows)(args, Path(name)):
            print(row, flush=True)


if __name__ == "__main__":
    main()
