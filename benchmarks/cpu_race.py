#!/usr/bin/env python3
"""Race the CPU backend against ONNX Runtime (.onnx) and LiteRT with XNNPACK (.tflite), and print a Markdown table.

A model is a file, or a folder with model.onnx or model.tflite and its inputs as input_0.npy, input_1.npy ...
With --standard, ResNet-50 (exported from torchvision) and all-MiniLM-L6-v2 (downloaded; 128 tokens) are added.
The two sides take turns on one thread, and each side's time is the least of all its runs.
"""

from __future__ import annotations

import argparse
import importlib
import json
import math
import multiprocessing
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

LEAST_PEER_MS = 0.5  # below this the peers' times are mostly Python's


@dataclass(frozen=True)
class Case:
    name: str
    model: Path
    inputs: list[Path]

    @staticmethod
    def at(path: Path) -> Case:
        if path.is_file():
            return Case(path.stem, path, [])
        inputs = [path / f"input_{i}.npy" for i in range(len(list(path.glob("input_*.npy"))))]
        return Case(path.name, next(file for file in path.iterdir() if file.suffix in (".onnx", ".tflite")), inputs)

    @property
    def eight_bit(self) -> bool:
        return any(word in self.name for word in ("int8", "qdq", "quant"))


def onnx_runtime(case: Case) -> Callable[[], object]:
    ort = importlib.import_module("onnxruntime")
    options = ort.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    session = ort.InferenceSession(case.model, options, providers=["CPUExecutionProvider"])
    ports = session.get_inputs()
    arrays = [np.load(path) for path in case.inputs] or [np.ones(port.shape, np.float32) for port in ports]
    feeds = {port.name: array for port, array in zip(ports, arrays, strict=True)}
    return lambda: session.run(None, feeds)


def litert(case: Case) -> Callable[[], object]:
    interpreter = importlib.import_module("ai_edge_litert.interpreter").Interpreter(str(case.model), num_threads=1)
    inputs = [
        (port["index"], np.load(path)) for port, path in zip(interpreter.get_input_details(), case.inputs, strict=True)
    ]
    for index, array in inputs:
        interpreter.resize_tensor_input(index, array.shape)
    interpreter.allocate_tensors()
    for index, array in inputs:
        interpreter.set_tensor(index, array)
    return lambda: interpreter.invoke()


def least_ms(run: Callable[[], object], seconds: float = 0.5) -> float:
    best = math.inf
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end:
        run()
        best = min(best, time.perf_counter() - start)
    return best * 1000


def bench_command(nnrt: str, case: Case, threads: int) -> list[str]:
    inputs = [word for path in case.inputs for word in ("--input", str(path))]
    return [nnrt, "bench", str(case.model), "--backend", "cpu", "--threads", str(threads), "--json", *inputs]


def bench(nnrt: str, case: Case, threads: int = 1) -> dict[str, Any]:
    return dict(json.loads(subprocess.check_output(bench_command(nnrt, case, threads))))


def race(nnrt: str, case: Case, rounds: int) -> tuple[float, float] | None:
    """The peer's time and nnrt's; nothing if the model is too small to count, or the peer cannot load it."""
    try:
        peer = (onnx_runtime if case.model.suffix == ".onnx" else litert)(case)
    except (ValueError, RuntimeError) as error:
        print(f"{case.name} is left out, since the peer refuses it: {str(error)[:80]}", file=sys.stderr)
        return None
    if least_ms(peer, 0.2) < LEAST_PEER_MS:
        return None
    times = [(least_ms(peer), bench(nnrt, case)["resident_min_ms"]) for _ in range(rounds)]
    theirs, ours = map(min, zip(*times, strict=True))
    return (theirs, ours) if theirs >= LEAST_PEER_MS else None


def export_resnet(folder: Path) -> None:
    torch = importlib.import_module("torch")
    torch.manual_seed(0)
    network = importlib.import_module("torchvision").models.resnet50()
    image = torch.randn(1, 3, 224, 224)
    network(torch.randn(2, 3, 224, 224))  # gives batch normalisation its statistics
    np.save(folder / "input_0.npy", image.numpy())
    torch.onnx.export(network.eval(), (image,), folder / "model.onnx", dynamo=False)


def fetch_minilm(folder: Path) -> None:
    ids = np.random.default_rng(0).integers(1000, 30000, (1, 128), np.int64)
    for i, array in enumerate([ids, np.ones_like(ids), np.zeros_like(ids)]):
        np.save(folder / f"input_{i}.npy", array)
    hub = importlib.import_module("huggingface_hub")
    shutil.copyfile(hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), folder / "model.onnx")


def standard_case(folder: Path, make: Callable[[Path], None]) -> Case:
    if not (folder / "model.onnx").exists():
        folder.mkdir(parents=True, exist_ok=True)
        make(folder)
    return Case.at(folder)


def peer_peak_mib(case: Case) -> float:
    """What loading and running adds to the peak of a process that has imported ONNX Runtime already."""
    importlib.import_module("onnxruntime")
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    least_ms(onnx_runtime(case))
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def nnrt_peak_mib(nnrt: str, case: Case) -> float:
    """The peak of the whole process."""
    with subprocess.Popen(bench_command(nnrt, case, 1), stdout=subprocess.DEVNULL) as process:
        return os.wait4(process.pid, 0)[2].ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("nnrt", help="the nnrt command")
    parser.add_argument("models", nargs="*", type=Path, metavar="MODEL")
    parser.add_argument("--standard", action="store_true")
    parser.add_argument(
        "--keep",
        type=Path,
        default=Path(tempfile.gettempdir()) / "nnrt-cpu-race",
        metavar="DIR",
        help="where the standard models are kept",
    )
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_intermixed_args()

    # A child inherits its parent's peak memory, so these are started while this process is still small.
    with multiprocessing.get_context("spawn").Pool(1) as ours, multiprocessing.get_context("spawn").Pool(1) as theirs:
        cases = [Case.at(path) for path in args.models]
        if args.standard:
            resnet = standard_case(args.keep / "resnet50", export_resnet)
            cases += [resnet, standard_case(args.keep / "all-MiniLM-L6-v2", fetch_minilm)]
            peaks = ours.apply(nnrt_peak_mib, (args.nnrt, resnet)), theirs.apply(peer_peak_mib, (resnet,))

    ratios: dict[str, list[float]] = {"float": [], "8-bit": []}
    print("| model | kind | peer | peer, ms | nnrt, ms | peer / nnrt |\n|---|---|---|--:|--:|--:|")
    for case in cases:
        if times := race(args.nnrt, case, args.rounds):
            kind = "8-bit" if case.eight_bit else "float"
            peer = "ONNX Runtime" if case.model.suffix == ".onnx" else "LiteRT"
            ratios[kind].append(times[0] / times[1])
            print(
                f"| {case.name} | {kind} | {peer} | {times[0]:.2f} | {times[1]:.2f} | {ratios[kind][-1]:.2f} |",
                flush=True,
            )
    print()
    for kind, values in ratios.items():
        if values:
            print(f"{kind}: geometric mean {statistics.geometric_mean(values):.2f}, least {min(values):.2f}")
    if args.standard:
        runs = [[bench(args.nnrt, resnet, threads) for threads in (1, 2)] for _ in range(args.rounds)]
        one, two = (min(run[i]["resident_min_ms"] for run in runs) for i in (0, 1))
        print(f"ResNet-50: {one:.1f} ms on one thread, {two:.1f} ms on two: {one / two:.2f} times as fast")
        print(f"ResNet-50, peak memory: nnrt {peaks[0]:.0f} MiB, ONNX Runtime {peaks[1]:.0f} MiB")
        print(runs[0][0]["device"])


if __name__ == "__main__":
    main()
