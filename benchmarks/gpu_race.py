#!/usr/bin/env python3
"""Race nnrt against PyTorch with cuDNN on one NVIDIA card, and print the table.

Both sides have their inputs on the device, and are timed by the median wall-clock time of one run and the wait for it.
PyTorch's time is the best of eager, a CUDA graph, and frozen torch.compile replayed as a CUDA graph. All cells compile
at once; they are then measured one at a time, with the card otherwise idle.
"""

from __future__ import annotations

import argparse
import json
import multiprocessing
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

import networks
import numpy as np
import torch
import torch._inductor.config

RACE = [f"{name}:{batch}" for name in ("resnet50", "mobilenet_v2", "vit_b_16", "bert") for batch in (1, 32)]
# Networks of eight other kinds.
OTHERS = [f"{name}:8" for name in ("regnet_y_1_6gf", "convnext_tiny", "swin_t")] + [
    f"{name}:1" for name in ("deeplabv3_resnet50", "whisper", "image_decoder", "token_decoder", "lstm")
]
# In "tf32" PyTorch may round the factors of products and convolutions to 10 bits of fraction, while nnrt stays in fp32.
PRECISIONS = ["fp32", "tf32", "fp16"]


@dataclass(frozen=True)
class Cell:
    name: str
    batch: int
    precision: str
    work: Path

    @property
    def folder(self) -> Path:
        return self.work / f"{self.name}_{self.batch}"


@dataclass
class Result:
    milliseconds: float
    error: float
    how: str


def relative_error(got: np.ndarray, cell: Cell) -> float:
    exact = np.load(cell.folder / "exact.npy")
    return float(np.linalg.norm(got.astype(np.float64) - exact) / np.linalg.norm(exact))


def median_ms(run: Callable[[], object]) -> float:
    times: list[float] = []
    start = time.perf_counter()
    while len(times) < 20 or time.perf_counter() - start < 0.5:
        before = time.perf_counter()
        run()
        torch.cuda.synchronize()
        times.append(1000 * (time.perf_counter() - before))
    return statistics.median(times[len(times) // 5 :])


def as_graph(run: Callable[[], object]) -> Callable[[], None]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            run()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph):
        run()
    return graph.replay


class Peer:
    """PyTorch's side of one cell. Each lives in a process of its own."""

    current: Peer

    def __init__(self, cell: Cell) -> None:
        torch.set_num_threads(1)
        torch._inductor.config.freezing = True  # as an option of torch.compile it would come too late for the tracer
        torch._inductor.config.compile_threads = 1  # every core has a cell already
        torch.backends.cudnn.allow_tf32 = cell.precision == "tf32"
        torch.backends.cuda.matmul.allow_tf32 = cell.precision == "tf32"
        model, inputs = networks.build(cell.name, cell.batch)

        def move(dtype: torch.dtype) -> None:
            layout = torch.channels_last if dtype == torch.half else torch.contiguous_format
            self.model = model.to("cuda", dtype, memory_format=layout)  # type: ignore[call-overload]
            moved = [x.to("cuda", dtype) if x.is_floating_point() else x.cuda() for x in inputs]
            self.inputs = [x.contiguous(memory_format=layout) if x.ndim == 4 else x for x in moved]

        with torch.no_grad():
            move(torch.double)
            self.exact = self.model(*self.inputs).cpu().numpy()
            move(torch.half if cell.precision == "fp16" else torch.float)
            self.compiled = torch.compile(self.model)
            self.compiled(*self.inputs)
        self.cell = cell
        Peer.current = self

    @torch.no_grad()
    def measure(self) -> Result:
        def eager() -> torch.Tensor:
            result: torch.Tensor = self.model(*self.inputs)
            return result

        np.save(self.cell.folder / "exact.npy", self.exact)
        error = relative_error(eager().cpu().numpy(), self.cell)
        ways = {"eager": eager, "graph": as_graph(eager), "compiled": as_graph(lambda: self.compiled(*self.inputs))}
        milliseconds, how = min((median_ms(run), how) for how, run in ways.items())  # type: ignore[arg-type]
        return Result(milliseconds, error, how)


def prepare_peer(cell: Cell) -> None:
    Peer(cell)


def measure_peer() -> Result:
    # cuDNN's choices are cached by thread. A new one makes them by timing, now that nothing else is using the card.
    torch.backends.cudnn.benchmark = True
    with ThreadPoolExecutor(1) as fresh:
        return fresh.submit(Peer.current.measure).result()


def call_nnrt(nnrt: str, command: str, cell: Cell, *words: str) -> str:
    inputs = [f"--input={path}" for path in sorted(cell.folder.glob("input_*.npy"))]
    precision = "fp16" if cell.precision == "fp16" else "fp32"
    options = ["--backend=opencl", f"--precision={precision}", *inputs, *words]
    return subprocess.check_output([nnrt, command, str(cell.folder / "model.onnx"), *options], text=True)


def answer_of(nnrt: str, cell: Cell) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        call_nnrt(nnrt, "run", cell, f"--output-dir={folder}")
        answer: np.ndarray = np.load(Path(folder) / "output_0.npy")
        return answer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("nnrt", help="the nnrt command")
    parser.add_argument("cases", nargs="*", default=RACE, metavar="NAME:BATCH", help=", ".join(networks.TITLES))
    parser.add_argument("--others", action="store_true", help="race the eight networks of other kinds instead")
    parser.add_argument("--precision", nargs="+", choices=PRECISIONS, default=PRECISIONS)
    parser.add_argument("--work", type=Path, default=Path("build/race"), help="where the exports are kept")
    parser.add_argument("--export-only", action="store_true")
    parser.add_argument("--json", type=Path, help="also write the results here")
    args = parser.parse_intermixed_args()

    cases = [
        (name, int(batch)) for name, batch in (case.split(":") for case in (OTHERS if args.others else args.cases))
    ]
    cells = [Cell(name, batch, precision, args.work) for name, batch in cases for precision in args.precision]
    spawn = multiprocessing.get_context("spawn")
    peers = [] if args.export_only else [ProcessPoolExecutor(1, spawn) for _ in cells]
    compiling = [peer.submit(prepare_peer, cell) for peer, cell in zip(peers, cells, strict=False)]
    with ProcessPoolExecutor(mp_context=spawn, initializer=torch.set_num_threads, initargs=(2,)) as pool:
        for job in [pool.submit(networks.export, *case, Cell(*case, "", args.work).folder) for case in cases]:
            job.result()
    if args.export_only:
        return
    with ThreadPoolExecutor() as threads:
        answers = list(threads.map(lambda cell: answer_of(args.nnrt, cell), cells))
    for job in compiling:
        job.result()

    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}\n")
    print("| network | precision | batch | PyTorch, ms | nnrt, ms | ratio | nnrt's error | PyTorch's error |")
    print("|---|---|---|---|---|---|---|---|")
    rows = []
    for peer, cell, answer in zip(peers, cells, answers, strict=True):
        theirs = peer.submit(measure_peer).result()
        report = json.loads(call_nnrt(args.nnrt, "bench", cell, "--json"))
        ours = Result(report["resident_ms"], relative_error(answer, cell), report["device"])
        right = ours.error <= (3 * theirs.error if cell.precision == "fp16" else 1e-4)
        ratio = f"{theirs.milliseconds / ours.milliseconds:.2f}" if right else "WRONG"
        print(
            f"| {networks.TITLES[cell.name]} | {cell.precision} | {cell.batch} | {theirs.milliseconds:.3f} "
            f"({theirs.how}) | {ours.milliseconds:.3f} | {ratio} | {ours.error:.1e} | {theirs.error:.1e} |",
            flush=True,
        )
        rows.append({**asdict(cell), "work": None, "pytorch": asdict(theirs), "nnrt": asdict(ours)})
        if args.json:
            args.json.write_text(json.dumps(rows, indent=1))
    for peer in peers:
        peer.shutdown()


if __name__ == "__main__":
    main()
