#!/usr/bin/env python3
"""Race the CPU backend against ONNX Runtime (.onnx) and LiteRT with XNNPACK (.tflite), and print a Markdown table.

A model is a file, or a folder with model.onnx or model.tflite and its inputs as input_0.npy, input_1.npy ...
With --standard, these are added: ResNet-50, ShuffleNetV2 and an 8-bit detector with SiLU (exported from PyTorch), and
MediaPipe's face landmarks and all-MiniLM-L6-v2 on 128 tokens (downloaded).
The two sides take turns on one thread, and each side's time is the least of all its runs. A ratio in brackets is of a
model so small that it is left out of the means.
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
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

LEAST_PEER_MS = 0.5  # below this Python adds too much to a peer's time for the model to count in a mean
TURN_SECONDS = 0.2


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
    ports = interpreter.get_input_details()
    arrays = [np.load(path) for path in case.inputs] or [np.ones(port["shape"], port["dtype"]) for port in ports]
    inputs = [(port["index"], array) for port, array in zip(ports, arrays, strict=True)]
    for index, array in inputs:
        interpreter.resize_tensor_input(index, array.shape)
    interpreter.allocate_tensors()
    for index, array in inputs:
        interpreter.set_tensor(index, array)
    return lambda: interpreter.invoke()


def least_ms(run: Callable[[], object]) -> float:
    best = math.inf
    end = time.perf_counter() + TURN_SECONDS
    while (start := time.perf_counter()) < end:
        run()
        best = min(best, time.perf_counter() - start)
    return best * 1000


def bench_command(nnrt: str, case: Case, threads: int) -> list[str]:
    inputs = [word for path in case.inputs for word in ("--input", str(path))]
    return [nnrt, "bench", str(case.model), "--backend", "cpu", "--threads", str(threads), "--json", *inputs]


def bench(nnrt: str, case: Case, threads: int = 1, runs: int = 20) -> dict[str, Any]:
    return dict(json.loads(subprocess.check_output([*bench_command(nnrt, case, threads), "--runs", str(runs)])))


def race(nnrt: str, case: Case, rounds: int) -> tuple[float, float] | None:
    """The peer's time and nnrt's; nothing if the peer cannot load the model."""
    try:
        peer = (onnx_runtime if case.model.suffix == ".onnx" else litert)(case)
    except (ValueError, RuntimeError) as error:
        print(f"{case.name} is left out, since the peer refuses it: {str(error)[:80]}", file=sys.stderr)
        return None
    runs = math.ceil(TURN_SECONDS * 1000 / least_ms(peer))
    times = [(least_ms(peer), bench(nnrt, case, runs=runs)["resident_min_ms"]) for _ in range(rounds)]
    theirs, ours = map(min, zip(*times, strict=True))
    return theirs, ours


def export(folder: Path) -> None:
    """The detector, or else the network of networks.py that the folder is named for."""
    name = folder.name.removesuffix("_int8")
    if name == "detector":
        network, inputs = importlib.import_module("detector").build()
    else:
        network, inputs = importlib.import_module("networks").build(name, 1)
    np.save(folder / "input_0.npy", inputs[0].numpy())
    importlib.import_module("torch").onnx.export(network, inputs, folder / "model.onnx", dynamo=False)


def export_in_8_bits(folder: Path) -> None:
    """Quantises as ONNX Runtime is quickest on x86: unsigned activations, and signed weights by channel."""
    export(folder)
    tools = importlib.import_module("onnxruntime.quantization")
    model = folder / "model.onnx"
    samples = iter([{importlib.import_module("onnx").load(model).graph.input[0].name: np.load(folder / "input_0.npy")}])
    reader = SimpleNamespace(get_next=lambda: next(samples, None))
    tools.quantize_static(model, model, reader, per_channel=True, activation_type=tools.QuantType.QUInt8)


def fetch_face_landmarks(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as wheels:
        download = ["pip", "download", "--quiet", "--no-deps", "--dest", wheels, "mediapipe==0.10.14"]
        subprocess.check_call([sys.executable, "-m", *download])
        with zipfile.ZipFile(next(Path(wheels).iterdir())) as wheel:
            (folder / "model.tflite").write_bytes(wheel.read("mediapipe/modules/face_landmark/face_landmark.tflite"))


def fetch_minilm(folder: Path) -> None:
    ids = np.random.default_rng(0).integers(1000, 30000, (1, 128), np.int64)
    for i, array in enumerate([ids, np.ones_like(ids), np.zeros_like(ids)]):
        np.save(folder / f"input_{i}.npy", array)
    hub = importlib.import_module("huggingface_hub")
    shutil.copyfile(hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), folder / "model.onnx")


STANDARD = {
    "face_landmarks": fetch_face_landmarks,
    "shufflenet_v2_x1_0": export,
    "detector_int8": export_in_8_bits,
    "resnet50": export,
    "all-MiniLM-L6-v2": fetch_minilm,
}


def standard_case(folder: Path) -> Case:
    if not any(folder.glob("model.*")):
        folder.mkdir(parents=True, exist_ok=True)
        STANDARD[folder.name](folder)
    return Case.at(folder)


def has_more_than_avx2() -> bool:
    return any(word in Path("/proc/cpuinfo").read_text() for word in ("avx512", "vnni", "amx"))


def restart_with_only_avx2(folder: Path) -> None:
    """Runs this script again with only_avx2.c preloaded, unless it is already. nnrt inherits that."""
    library = folder / "only_avx2.so"
    if os.environ.get("LD_PRELOAD") != str(library):
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.check_call(["cc", "-O2", "-shared", "-fPIC", Path(__file__).with_name("only_avx2.c"), "-o", library])
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | {"LD_PRELOAD": str(library)})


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
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--avx2", action="store_true", help="hide every later instruction set from both sides")
    args = parser.parse_intermixed_args()
    if args.avx2 and has_more_than_avx2():
        restart_with_only_avx2(args.keep.resolve())

    # A child inherits its parent's peak memory, so these are started while this process is still small.
    with multiprocessing.get_context("spawn").Pool(1) as ours, multiprocessing.get_context("spawn").Pool(1) as theirs:
        cases = [Case.at(path) for path in args.models]
        if args.standard:
            cases += [standard_case(args.keep / name) for name in STANDARD]
            resnet = standard_case(args.keep / "resnet50")
            peaks = ours.apply(nnrt_peak_mib, (args.nnrt, resnet)), theirs.apply(peer_peak_mib, (resnet,))

    ratios: dict[str, list[float]] = {"float": [], "8-bit": []}
    print("| model | kind | peer | peer, ms | nnrt, ms | peer / nnrt |\n|---|---|---|--:|--:|--:|")
    for case in cases:
        if times := race(args.nnrt, case, args.rounds):
            kind = "8-bit" if case.eight_bit else "float"
            peer = "ONNX Runtime" if case.model.suffix == ".onnx" else "LiteRT"
            ratio = f"{times[0] / times[1]:.2f}"
            if times[0] >= LEAST_PEER_MS:
                ratios[kind].append(times[0] / times[1])
            else:
                ratio = f"({ratio})"
            print(f"| {case.name} | {kind} | {peer} | {times[0]:.3f} | {times[1]:.3f} | {ratio} |", flush=True)
    print()
    for kind, values in ratios.items():
        if values:
            print(f"{kind}: geometric mean {statistics.geometric_mean(values):.2f}, least {min(values):.2f}")
    if args.standard:
        runs = [[bench(args.nnrt, resnet, threads) for threads in (1, 2)] for _ in range(args.rounds)]
        one, two = (min(run[i]["resident_min_ms"] for run in runs) for i in (0, 1))
        print(f"ResNet-50: {one:.1f} ms on one thread, {two:.1f} ms on two: {one / two:.2f} times as fast")
        print(f"ResNet-50, peak memory: nnrt {peaks[0]:.0f} MiB, ONNX Runtime {peaks[1]:.0f} MiB")
    print(bench(args.nnrt, cases[-1], runs=1)["device"])


if __name__ == "__main__":
    main()
